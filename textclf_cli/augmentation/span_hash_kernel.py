# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""Hashes parts of a string without making a string of each."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t
from cython.cimports.libc.stdint import int64_t, uint64_t

SPREAD = cython.declare(uint64_t, 0x9E3779B97F4A7C15)


def span_hashes(text: str, starts: cython.const[int64_t][::1], ends: cython.const[int64_t][::1]) -> Any:
    """The spans must lie within the text. The high bits of a hash are its best."""
    result = np.empty(starts.shape[0], np.uint64)
    hashes: uint64_t[::1] = result
    span: Py_ssize_t
    at: Py_ssize_t
    for span in range(starts.shape[0]):
        state: uint64_t = 1
        for at in range(starts[span], ends[span]):
            state = ((state << 23 | state >> 41) ^ ord(text[at])) * SPREAD
        hashes[span] = state
    return result
