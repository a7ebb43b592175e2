# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""Adds up chosen rows of a matrix, and finds the rows of the buckets that pruning kept."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_double, p_float
from cython.cimports.libc.stdint import uint32_t
from cython.cimports.textclf_cli.machine import prefetch


@cython.final
@cython.auto_pickle(False)
@cython.cclass
class BitVector:
    """A set of numbers that also gives each member's rank. It fits the cache where a hash table would not."""

    def __init__(self, members: Any, size: Py_ssize_t) -> None:
        """`members` are ascending, and below `size`."""
        bits, ranks = np.zeros((2, size // 32 + 1), np.uint32)
        groups, firsts = np.unique(members // 32, return_index=True)
        bits[groups] = np.add.reduceat(1 << (members % 32).astype(np.int64), firsts)
        ranks[groups] = firsts
        self.bits, self.ranks = bits, ranks

    def keep_ranks(
        self, numbers: cython.pointer[uint32_t], count: Py_ssize_t, scratch: cython.pointer[uint32_t]
    ) -> Py_ssize_t:
        """Replaces the numbers by the ranks of those that are members, and returns how many are."""
        bits: cython.pointer[uint32_t] = cython.address(self.bits[0])
        ranks: cython.pointer[uint32_t] = cython.address(self.ranks[0])
        members: Py_ssize_t = 0
        at: Py_ssize_t
        for at in range(count):
            scratch[at] = (bits[numbers[at] >> 5] >> (numbers[at] & 31)) & 1
        for at in range(count):  # with no branch, as hits are unpredictable
            numbers[members] = numbers[at]
            members += scratch[at]
        for at in range(members):
            earlier: uint32_t = (cython.cast(uint32_t, 1) << (numbers[at] & 31)) - 1
            numbers[at] = ranks[numbers[at] >> 5] + popcount(bits[numbers[at] >> 5] & earlier)
        return members


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def popcount(bits: uint32_t) -> uint32_t:
    """The number of set bits, added up in pairs, then fours, then bytes. Not every CPU has an instruction for it."""
    bits -= (bits >> 1) & 0x55555555
    bits = (bits & 0x33333333) + ((bits >> 2) & 0x33333333)
    bits = (bits + (bits >> 4)) & 0x0F0F0F0F
    bits *= 0x01010101
    return bits >> 24


def add_rows(
    rows: p_float, width: Py_ssize_t, numbers: cython.pointer[uint32_t], count: Py_ssize_t, sums: p_double
) -> cython.void:
    """Adds the rows that have these numbers to `sums`."""
    at: Py_ssize_t
    for at in range(count):
        prefetch(rows + numbers[at] * width)
    # Columns go in strips of a fixed width, whose sums the compiler keeps in registers.
    column: Py_ssize_t = 0
    while column + 16 <= width:
        add_strip(rows + column, width, numbers, count, sums + column, 16)
        column += 16
    while column + 4 <= width:
        add_strip(rows + column, width, numbers, count, sums + column, 4)
        column += 4
    while column < width:
        add_strip(rows + column, width, numbers, count, sums + column, 1)
        column += 1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def add_strip(
    rows: p_float,
    stride: Py_ssize_t,
    numbers: cython.pointer[uint32_t],
    count: Py_ssize_t,
    sums: p_double,
    columns: Py_ssize_t,
) -> cython.void:
    strip = cython.declare(cython.float[16])
    at: Py_ssize_t
    column: Py_ssize_t
    for column in range(columns):
        strip[column] = 0
    for at in range(count):
        row: p_float = rows + numbers[at] * stride
        for column in range(columns):
            strip[column] += row[column]
    for column in range(columns):
        sums[column] += strip[column]
