# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""A linear model's rows of 8-bit weights, laid out for look-up by feature key. See the .pxd file."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_float
from cython.cimports.libc.stdint import int8_t, int32_t, uint8_t, uint16_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.textclf_cli.machine import prefetch, unlikely, wide_void
from cython.cimports.textclf_cli.models.linear.table_kernel import Row

HUGE_PAGE = 1 << 21
TO_TOP_BYTE = cython.declare(uint32_t[4], [1 << 24, 1 << 16, 1 << 8, 1])  # factors for each byte of a uint32


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def from_bits(bits: uint32_t) -> cython.float:
    value: cython.float = 0
    memcpy(cython.address(value), cython.address(bits), 4)
    return value


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def quantization_scale(row: cython.pointer[Row]) -> cython.float:
    return from_bits(row.factors >> 16 << 16)


def squared_scale(row: cython.pointer[Row]) -> cython.float:
    return from_bits(row.factors << 16)


def _zeroed_memory(size: int) -> Any:
    """A large block starts on a huge page, which spares each look-up a walk through the page tables."""
    if size <= HUGE_PAGE // 2:
        return np.zeros(size, np.uint8)
    memory = np.zeros(size + 2 * HUGE_PAGE, np.uint8)  # NumPy asks for huge pages from 4 MB up
    start = -memory.ctypes.data % HUGE_PAGE
    return memory[start : start + size]


@cython.final
@cython.auto_pickle(False)
@cython.cclass
class Table:
    """A LinearScorer's weights, laid out for look-up by key.

    The rows are sorted, and keys are uniform, so a directory of their leading bits points at or just before each row.
    """

    def __init__(self, scorer: Any) -> None:
        self.size = len(scorer.keys)
        self.bias = scorer.bias
        self.normalised = scorer.normalised
        self.outputs = len(scorer.bias)
        self.sparse = scorer.sizes is not None
        if self.sparse:
            self.sparse_labels, self.sparse_weights = scorer.labels, scorer.weights
            ends = np.cumsum(scorer.sizes, dtype=np.uint32)
            payloads = np.stack([ends - scorer.sizes, ends], axis=1).view(np.int8)
        else:
            payloads = scorer.weights
        padded_payload = (payloads.shape[1] + 3) // 4 * 4
        self.width = self.outputs if self.sparse else padded_payload

        row_bytes = (self.size + 1) * (8 + padded_payload)
        memory = _zeroed_memory(row_bytes + 8 * (self.size + 1))
        self.rows = memory[:row_bytes].reshape(self.size + 1, -1)
        self.directory = memory[row_bytes:].view(np.uint32)
        self._fill(scorer.keys, scorer.quantization_scales, scorer.squared_scales, payloads)

    def _fill(
        self,
        keys: cython.const[uint32_t][::1],
        quantization_scales: cython.const[uint16_t][::1],
        squared_scales: cython.const[uint16_t][::1],
        weights: cython.const[int8_t][:, ::1],
    ) -> None:
        directory: cython.pointer[uint32_t] = cython.address(self.directory[0])
        at: Py_ssize_t
        column: Py_ssize_t
        with cython.nogil:
            for at in range(self.size):
                row: cython.pointer[uint8_t] = cython.address(self.rows[at, 0])
                as_row(row).key = keys[at]
                as_row(row).factors = cython.cast(uint32_t, quantization_scales[at]) << 16 | squared_scales[at]
                for column in range(weights.shape[1]):
                    row[8 + column] = weights[at, column]
                directory[bucket(keys[at], 2 * self.size + 1) + 1] = at + 1
            as_row(cython.address(self.rows[self.size, 0])).key = 0xFFFFFFFF  # ends every search
            highest: uint32_t = 0
            for at in range(self.directory.shape[0]):
                directory[at] = highest = max(highest, directory[at])

    def find(
        self, keys: cython.pointer[uint32_t], count: Py_ssize_t, found: cython.pointer[cython.pointer[Row]]
    ) -> cython.void:
        """Points at each key's row, or at the next one. Separate passes let the cache misses overlap."""
        directory: cython.pointer[uint32_t] = cython.address(self.directory[0])
        buckets: uint64_t = 2 * self.size + 1
        rows: cython.pointer[uint8_t] = cython.address(self.rows[0, 0])
        stride: Py_ssize_t = self.rows.shape[1]
        at: Py_ssize_t
        for at in range(count):
            found[at] = as_row(rows + directory[bucket(keys[at], buckets)] * stride)
            prefetch(found[at])
        for at in range(count):
            row: cython.pointer[uint8_t] = cython.cast(cython.pointer[uint8_t], found[at])
            row += stride * (as_row(row).key < keys[at])
            row += stride * (as_row(row).key < keys[at])
            while unlikely(as_row(row).key < keys[at]):
                row += stride
            found[at] = as_row(row)

    def add(
        self,
        keys: cython.pointer[uint32_t],
        count: Py_ssize_t,
        rows: cython.pointer[cython.pointer[Row]],
        sums: p_float,
        squared_norm: p_float,
    ) -> Py_ssize_t:
        """Adds the rows of the keys that were found, and counts them. Overwrites `rows`."""
        hits: Py_ssize_t = 0
        at: Py_ssize_t
        for at in range(count):
            row: cython.pointer[Row] = rows[at]
            rows[hits] = row
            hits += row.key == keys[at]
        add_rows(self, rows, hits, sums, squared_norm)
        return hits

    def weight(self, row: cython.pointer[Row], output: Py_ssize_t) -> cython.float:
        """One weight of a dense row."""
        return quantization_scale(row) * weights_of(row)[output]


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def add_rows(
    table: Table, rows: cython.pointer[cython.pointer[Row]], count: Py_ssize_t, sums: p_float, squared_norm: p_float
) -> wide_void:
    """Adds the weights of some rows to `sums`, and their squared scales to `squared_norm`."""
    total: cython.float = 0
    at: Py_ssize_t
    column: Py_ssize_t
    if table.sparse:
        for at in range(count):
            span: cython.pointer[uint32_t] = cython.cast(cython.pointer[uint32_t], weights_of(rows[at]))
            scale: cython.float = quantization_scale(rows[at])
            for column in range(span[0], span[1]):
                sums[table.sparse_labels[column]] += scale * table.sparse_weights[column]
            total += squared_scale(rows[at])
    elif table.outputs == 1:  # so few sums stay in a register
        one: cython.float = 0
        for at in range(count):
            total += add_row(rows[at], cython.address(one), 1)
        sums[0] += one
    elif table.width == 4:
        four: cython.float[4] = [0, 0, 0, 0]
        for at in range(count):
            total += add_row_of_four(rows[at], four)
        for column in range(4):
            sums[column] += four[column]
    else:
        for at in range(count):
            for column in range(64, table.width + 8, 64):
                prefetch(cython.cast(cython.p_char, rows[at]) + column)
        for at in range(0, count - 3, 4):
            total += add_four_rows(rows + at, sums, table.width)
        for at in range(count - count % 4, count):
            total += add_row(rows[at], sums, table.width)
    squared_norm[0] += total


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def bucket(key: uint64_t, buckets: uint64_t) -> Py_ssize_t:
    return key * buckets >> 32


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def as_row(address: cython.pointer[uint8_t]) -> cython.pointer[Row]:
    return cython.cast(cython.pointer[Row], address)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def weights_of(row: cython.pointer[Row]) -> cython.pointer[int8_t]:
    return cython.cast(cython.pointer[int8_t], row) + 8


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def add_row(row: cython.pointer[Row], sums: p_float, width: Py_ssize_t) -> cython.float:
    """Adds a dense row's weights to `sums`, and returns its squared scale."""
    scale: cython.float = quantization_scale(row)
    weights: cython.pointer[int8_t] = weights_of(row)
    column: Py_ssize_t
    for column in range(width):
        sums[column] += scale * weights[column]
    return squared_scale(row)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def add_row_of_four(row: cython.pointer[Row], sums: p_float) -> cython.float:
    """As `add_row`, for a width of 4. Compilers would convert so few bytes one by one, but vectorise this."""
    scale: cython.float = quantization_scale(row)
    packed: uint32_t = 0
    memcpy(cython.address(packed), weights_of(row), 4)
    column: Py_ssize_t
    for column in range(4):
        sums[column] += scale * (cython.cast(int32_t, packed * TO_TOP_BYTE[column]) >> 24)
    return squared_scale(row)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def add_four_rows(rows: cython.pointer[cython.pointer[Row]], sums: p_float, width: Py_ssize_t) -> cython.float:
    """As `add_row`, with a quarter of the loads and stores of `sums`."""
    scales = cython.declare(cython.float[4])
    weights = cython.declare(cython.pointer[int8_t][4])
    squared_norm: cython.float = 0
    at: Py_ssize_t
    for at in range(4):
        scales[at] = quantization_scale(rows[at])
        weights[at] = weights_of(rows[at])
        squared_norm += squared_scale(rows[at])
    for at in range(width):
        first: cython.float = scales[0] * weights[0][at] + scales[1] * weights[1][at]
        sums[at] += first + (scales[2] * weights[2][at] + scales[3] * weights[3][at])
    return squared_norm
