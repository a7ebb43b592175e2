# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""The passes of compression.py over the weight matrix, which is too large to copy."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t
from cython.cimports.libc.math import fabsf
from cython.cimports.libc.stdint import int8_t, int32_t, int64_t, uint16_t, uint32_t
from cython.cimports.libc.string import memcpy


def fold_subwords(
    starts: int64_t[::1],
    columns: uint32_t[::1],
    keys: uint32_t[::1],
    weights: cython.float[:, ::1],
    squared_scales: cython.float[::1],
) -> None:
    """Adds each word's subwords into its own column, if it has one: the first of its row, with an odd key."""
    word: Py_ssize_t
    at: Py_ssize_t
    label: Py_ssize_t
    with cython.nogil:
        for word in range(starts.shape[0] - 1):
            own: uint32_t = columns[starts[word]]
            if starts[word] < starts[word + 1] and keys[own] & 1:
                for at in range(starts[word] + 1, starts[word + 1]):
                    squared_scales[own] += squared_scales[columns[at]]
                    for label in range(weights.shape[1]):
                        weights[own, label] += weights[columns[at], label]


def quantize(weights: cython.float[:, ::1], rows: int64_t[::1], labels: Py_ssize_t) -> tuple[Any, Any]:
    """Symmetric int8 quantization of some rows. Returns them, and each one's scale as a bfloat16."""
    rounded, scales = np.empty((rows.shape[0], labels), np.int8), np.empty(rows.shape[0], np.uint16)
    rounded_view: int8_t[:, ::1] = rounded
    scale_view: uint16_t[::1] = scales
    bits: uint32_t = 0
    at: Py_ssize_t
    label: Py_ssize_t
    with cython.nogil:
        for at in range(rows.shape[0]):
            row: cython.p_float = cython.address(weights[rows[at], 0])
            scale: cython.float = 1e-20
            for label in range(labels):
                scale = max(scale, fabsf(row[label]))
            scale /= 127
            memcpy(cython.address(bits), cython.address(scale), 4)
            bits = ((bits >> 16) + 1) << 16  # rounds up, so that no multiple passes 127
            memcpy(cython.address(scale), cython.address(bits), 4)
            scale_view[at] = bits >> 16
            shift: cython.float = 128.5  # a cast then rounds to nearest
            for label in range(labels):
                rounded_view[at, label] = cython.cast(int32_t, row[label] / scale + shift) - 128
    return rounded, scales
