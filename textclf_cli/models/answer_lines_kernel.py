# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""Writes the usual answer, a label and its confidence, as JSON without making a Python object of it."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, double, p_char, p_const_char
from cython.cimports.libc.stdint import int64_t, uint8_t, uint32_t
from cython.cimports.libc.string import memcpy

MOST_AFTER_OPENING = len("999999}\n")


def join_lines(
    pieces: list[bytes],
    chosen: cython.const[int64_t][::1],
    confidences: cython.const[double][::1],
    openings: Py_ssize_t,
) -> Any:
    """For each row, its chosen piece. One of the first `openings` ends with "0.", and its confidence completes it.

    Confidences must be rounded to six decimals, and be between 0 and 1.
    """
    text = b"".join(pieces)
    source: p_const_char = text
    sizes = np.fromiter(map(len, pieces), np.int64, len(pieces))
    size_view: int64_t[::1] = sizes
    ends: int64_t[::1] = sizes.cumsum()
    buffer: uint8_t[::1] = np.empty(sizes[chosen].sum() + MOST_AFTER_OPENING * chosen.shape[0] + 1, np.uint8)
    start: p_char = cython.cast(p_char, cython.address(buffer[0]))
    out: p_char = start
    row: Py_ssize_t
    with cython.nogil:
        for row in range(chosen.shape[0]):
            size: Py_ssize_t = size_view[chosen[row]]
            memcpy(out, source + ends[chosen[row]] - size, size)
            out += size
            if chosen[row] < openings:
                out += write_decimals(confidences[row], out)
                out[0], out[1] = ord("}"), ord("\n")
                out += 2
    return start[: out - start]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def write_decimals(fraction: double, out: p_char) -> Py_ssize_t:
    """Writes six decimals, and returns how many of them are left without the zeros at their end."""
    millionths: uint32_t = cython.cast(uint32_t, fraction * 1e6 + 0.5)
    size: Py_ssize_t = 6
    at: Py_ssize_t
    for at in range(5, -1, -1):
        out[at] = ord("0") + millionths % 10
        millionths //= 10
    while size > 1 and out[size - 1] == ord("0"):
        size -= 1
    return size
