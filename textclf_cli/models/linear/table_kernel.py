# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""A linear model's rows of 8-bit weights, laid out for look-up by feature key. See the .pxd file."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_float
from cython.cimports.libc.stdint import int8_t, int64_t, uint16_t, uint32_t
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.textclf_cli.machine import prefetch, unlikely, wide_void
from cython.cimports.textclf_cli.models.linear.perfect_hash_kernel import Hashing, PerfectHash, bucket_of, slot_of
from cython.cimports.textclf_cli.models.linear.table_kernel import KNOWN, Found, Row, rest_of
from cython.cimports.textclf_cli.simd import (
    first_lanes,
    floats8,
    floats8_at,
    floats8_of,
    floats8_with_bits,
    ints8,
    ints8_at,
    ints8_of_bytes,
    whole_vectors,
)

HUGE_PAGE = 1 << 21
ROW = np.dtype([("key", np.uint32), ("factors", np.uint32), ("payload", np.uint32)])
CHUNK = cython.declare(
    Py_ssize_t, 512
)  # keys at a time, so that scratch space stays small and a long text's sums precise
AHEAD = cython.declare(Py_ssize_t, 12)  # wide rows that are on their way from memory while others are added


def zeroed_memory(size: int) -> Any:
    """A large block starts on a huge page, which spares each look-up a walk through the page tables."""
    if size <= HUGE_PAGE // 2:
        return np.zeros(size, np.int8)
    memory = np.zeros(size + 2 * HUGE_PAGE, np.int8)  # NumPy asks for huge pages from 4 MB up
    start = -memory.ctypes.data % HUGE_PAGE
    return memory[start : start + size]


def _padded(weights: Any, width: int) -> Any:
    """A row of zeros, and then the rows of `weights`, each padded to `width`."""
    padded = zeroed_memory((len(weights) + 1) * width)
    padded.reshape(-1, width)[1:, : weights.shape[1]] = weights
    return padded


@cython.final
@cython.auto_pickle(False)
@cython.cclass
class Table:
    """A LinearScorer's weights, laid out for look-up by key. A perfect hash leads straight to each key's row."""

    def __init__(self, scorer: Any) -> None:
        self.bias = scorer.bias
        self.normalised = scorer.normalised
        self.outputs = self.width = len(scorer.bias)
        self.sparse = scorer.sizes is not None
        self.narrow = not self.sparse and self.outputs <= 4
        self.spare_caches = []  # type: ignore[var-annotated]
        payloads = np.arange(1, len(scorer.keys) + 1, dtype=np.uint32)
        if self.sparse:
            self.labels, self.weights = scorer.labels, scorer.weights
            self.starts = np.cumsum(np.pad(scorer.sizes, (2, 0)), dtype=np.uint32)
        elif self.narrow:
            self.width = 4
            payloads = _padded(scorer.weights, 4).view(np.uint32)[1:]
        else:
            self.width = whole_vectors(self.outputs)
            self.weights = _padded(scorer.weights, self.width)
        self.hash = PerfectHash(scorer.keys)
        self.rows = zeroed_memory(self.hash.slots * ROW.itemsize).view(ROW)
        self._fill(scorer.keys, scorer.quantization_scales, scorer.squared_scales, payloads)

    def _fill(
        self,
        keys: cython.const[uint32_t][::1],
        quantization_scales: cython.const[uint16_t][::1],
        squared_scales: cython.const[uint16_t][::1],
        payloads: cython.const[uint32_t][::1],
    ) -> None:
        at: Py_ssize_t
        with cython.nogil:
            for at in range(keys.shape[0]):
                pilot: uint16_t = self.hash.pilots[bucket_of(self.hash.hashing, keys[at])]
                factors: uint32_t = cython.cast(uint32_t, quantization_scales[at]) << 16 | squared_scales[at] | KNOWN
                self.rows[slot_of(self.hash.hashing, keys[at], pilot)] = Row(keys[at], factors, payloads[at])

    def find(self, keys: cython.pointer[uint32_t], count: Py_ssize_t, found: Found) -> cython.void:
        """Copies the row of each key to `found`."""
        while unlikely(count > CHUNK):
            find_rows(self, keys, CHUNK, found)
            keys, count, found = keys + CHUNK, count - CHUNK, rest_of(found, CHUNK)
        find_rows(self, keys, count, found)

    def add(self, found: Found, count: Py_ssize_t, sums: p_float) -> cython.void:
        """Adds the weights of some rows to `sums`."""
        while unlikely(count > CHUNK):
            add_rows(self, found, CHUNK, sums)
            count, found = count - CHUNK, rest_of(found, CHUNK)
        add_rows(self, found, count, sums)

    def squared_norm(self, found: Found, count: Py_ssize_t) -> cython.float:
        """The sum of the squared scales of some rows."""
        total: cython.float = 0
        while unlikely(count > CHUNK):
            add_squared_scales(found.factors, CHUNK, cython.address(total))
            count, found = count - CHUNK, rest_of(found, CHUNK)
        add_squared_scales(found.factors, count, cython.address(total))
        return total

    def weigh(
        self, found: Found, count: Py_ssize_t, outputs: cython.pointer[int64_t], signs: p_float, weights: p_float
    ) -> cython.void:
        """Writes for each row the signed sum of its weights for two outputs."""
        at: Py_ssize_t
        for at in range(count):
            payload: uint32_t = found.payloads[at]
            steps: cython.float = signs[0] * self._weight(payload, outputs[0])
            steps += signs[1] * self._weight(payload, outputs[1])
            weights[at] = quantization_scale(found.factors[at]) * steps

    def _weight(self, payload: uint32_t, output: Py_ssize_t) -> cython.int:
        if self.narrow:
            return cython.cast(int8_t, payload >> 8 * output)
        if not self.sparse:
            return self.weights[payload * self.width + output]
        weight: cython.int = 0
        place: Py_ssize_t
        for place in range(self.starts[payload], self.starts[payload + 1]):
            weight += self.weights[place] * (self.labels[place] == output)
        return weight


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def find_rows(table: Table, keys: cython.pointer[uint32_t], count: Py_ssize_t, found: Found) -> wide_void:
    """`find`, for at most CHUNK keys.

    Each step has a loop of its own. Those with arithmetic are vectorised, and those that read the table are so short
    that many cache misses overlap.
    """
    hashing: Hashing = table.hash.hashing
    pilots: cython.pointer[uint16_t] = cython.address(table.hash.pilots[0])
    rows: cython.pointer[Row] = cython.address(table.rows[0])
    values = cython.declare(uint32_t[512])  # buckets, then pilots, then slots, then the keys in those slots
    count = whole_vectors(count)
    at: Py_ssize_t
    for at in range(count):
        values[at] = bucket_of(hashing, keys[at])
    for at in range(count):
        values[at] = pilots[values[at]]
    for at in range(count):
        values[at] = slot_of(hashing, keys[at], values[at])
    for at in range(count):
        prefetch(rows + values[at])
    for at in range(count):
        row: Row = rows[values[at]]
        values[at], found.factors[at], found.payloads[at] = row.key, row.factors, row.payload
    for at in range(count):
        found.factors[at] *= values[at] == keys[at]


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def add_rows(table: Table, found: Found, count: Py_ssize_t, sums: p_float) -> wide_void:
    """`add`, for at most CHUNK rows."""
    if table.sparse:
        add_sparse_rows(table, found, count, sums)
    elif table.outputs == 1:  # a constant keeps the sums in registers
        add_narrow_rows(found, count, sums, 1)
    elif table.narrow:
        add_narrow_rows(found, count, sums, 4)
    else:
        add_wide_rows(table, found, count, sums)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def add_squared_scales(factors: cython.pointer[uint32_t], count: Py_ssize_t, total: p_float) -> wide_void:
    lanes: cython.float[8] = [0, 0, 0, 0, 0, 0, 0, 0]
    at: Py_ssize_t
    for at in range(0, count, 8):
        floats8_at(lanes)[0] += floats8_with_bits((ints8_at(factors + at)[0] & first_lanes(count - at) & 0x7FFF) << 16)
    total[0] += sum_of_lanes(lanes)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def add_sparse_rows(table: Table, found: Found, count: Py_ssize_t, sums: p_float) -> cython.void:
    at: Py_ssize_t
    place: Py_ssize_t
    for at in range(count):
        if found.factors[at]:
            scale: cython.float = quantization_scale(found.factors[at])
            for place in range(table.starts[found.payloads[at]], table.starts[found.payloads[at] + 1]):
                sums[table.labels[place]] += scale * table.weights[place]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def add_narrow_rows(found: Found, count: Py_ssize_t, sums: p_float, outputs: cython.int) -> cython.void:
    """Adds rows whose weights are the bytes of their payloads, eight rows at a time."""
    lanes = cython.declare(cython.float[4 * 8])
    memset(lanes, 0, 4 * 8 * outputs)
    at: Py_ssize_t
    output: cython.int
    for at in range(0, count, 8):
        scales: floats8 = floats8_with_bits((ints8_at(found.factors + at)[0] & first_lanes(count - at)) >> 16 << 16)
        payloads: ints8 = ints8_at(found.payloads + at)[0]
        for output in range(outputs):
            floats8_at(lanes)[output] += scales * floats8_of(payloads << 24 - 8 * output >> 24)
    for output in range(outputs):
        sums[output] += sum_of_lanes(lanes + 8 * output)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def add_wide_rows(table: Table, found: Found, count: Py_ssize_t, sums: p_float) -> cython.void:
    """Adds dense rows four at a time, which takes a quarter of the loads and stores of `sums`."""
    weights = cython.declare(cython.pointer[cython.const[int8_t]][512 + 4 + 12])
    scales = cython.declare(cython.float[512 + 4])
    width: Py_ssize_t = table.width
    known: Py_ssize_t = 0
    column: Py_ssize_t
    at: Py_ssize_t
    for at in range(count):
        weights[known] = cython.address(table.weights[found.payloads[at] * width])
        scales[known] = quantization_scale(found.factors[at])
        known += found.factors[at] != 0
    for at in range(known, known + 4 + AHEAD):
        weights[at] = cython.address(table.weights[0])
    for at in range(known, known + 4):
        scales[at] = 0
    for at in range(min(known, AHEAD)):
        for column in range(0, width + 63, 64):
            prefetch(weights[at] + min(column, width - 1))
    for at in range(0, known, 4):
        add_four_rows(weights + at, scales + at, sums, width)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def add_four_rows(
    rows: cython.pointer[cython.pointer[cython.const[int8_t]]], row_scales: p_float, sums: p_float, width: Py_ssize_t
) -> cython.void:
    """Also prefetches four later rows, a cache line at each step, so that waiting and adding overlap."""
    later: cython.pointer[cython.pointer[cython.const[int8_t]]] = rows + AHEAD
    scales = cython.declare(cython.float[4])  # local copies stay in registers
    weights = cython.declare(cython.pointer[cython.const[int8_t]][4])
    row: Py_ssize_t
    column: Py_ssize_t
    for row in range(4):
        scales[row], weights[row] = row_scales[row], rows[row]
    for column in range(0, width, 8):
        prefetch(later[column >> 3 & 3] + min(2 * (column & -32), width - 1))
        total: floats8 = floats8_of(ints8_of_bytes(weights[0] + column)) * scales[0]
        for row in range(1, 4):
            total += floats8_of(ints8_of_bytes(weights[row] + column)) * scales[row]
        floats8_at(sums + column)[0] += total


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def sum_of_lanes(lanes: p_float) -> cython.float:
    return ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6])) + ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7]))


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
def quantization_scale(factors: uint32_t) -> cython.float:
    return from_bits(factors >> 16 << 16)


def squared_scale(factors: uint32_t) -> cython.float:
    return from_bits((factors & ~KNOWN) << 16)
