# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""Passes over the training rows: counting, measuring and scoring.

A row's vector holds `scale / norm` for each occurrence of a feature. The weights are kept multiplied by the
scale, so that scoring only adds them up.
"""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, bint, p_float
from cython.cimports.libc.math import sqrtf
from cython.cimports.libc.stdint import int32_t, int64_t, uint32_t
from cython.cimports.libc.string import memcpy
from cython.cimports.textclf_cli.machine import prefetch


@cython.final
@cython.cclass
class RowReader:
    """Reads a corpus's rows as lists of columns. It has scratch space, so each thread needs its own."""

    def __init__(self, corpus: Any) -> None:
        self.starts, self.entries = corpus.rows.starts, corpus.rows.ids
        self.word_starts, self.word_columns = corpus.words.starts, corpus.words.ids
        self.columns = len(corpus.keys)
        self.has_repeats = corpus.spec.counted or corpus.spec.sublinear
        self.scratch = np.empty(corpus.longest_row + 1, np.uint32)
        self.tally = np.zeros(self.columns + len(self.word_starts), np.int32)
        self.totals = np.zeros(self.columns)
        self.found = np.empty(len(self.tally), np.uint32)

    def read(self, row: Py_ssize_t) -> Py_ssize_t:
        """Points `current` at the row's columns and returns their number."""
        if self.word_starts.shape[0] == 1:
            self.current = cython.address(self.entries[0]) + self.starts[row]
            return self.starts[row + 1] - self.starts[row]
        self.current = cython.address(self.scratch[0])
        count: Py_ssize_t = 0
        at: Py_ssize_t
        for at in range(self.starts[row], self.starts[row + 1]):
            word: Py_ssize_t = self.entries[at] - self.columns
            if word < 0:
                self.current[count] = self.entries[at]
                count += 1
            else:
                size: Py_ssize_t = self.word_starts[word + 1] - self.word_starts[word]
                memcpy(
                    self.current + count,
                    cython.address(self.word_columns[0]) + self.word_starts[word],
                    size * 4,
                )
                count += size
        return count

    def count(self, rows: int64_t[::1], weights: cython.float[::1], once: bint, earlier: Any) -> tuple[Any, Any]:
        """The columns that occur in some rows, and each one's weighted count; with `once`, one a row.

        They are added to an `earlier` result.
        """
        found = np.asarray(self.found)
        found_view: uint32_t[::1] = found
        size: Py_ssize_t = len(earlier.ids)
        found[:size] = earlier.ids
        np.asarray(self.totals)[earlier.ids] = earlier.values
        np.asarray(self.tally)[earlier.ids] = -1  # otherwise the last row that had the column, from 1; 0 for none
        index: Py_ssize_t
        at: Py_ssize_t
        with cython.nogil:
            for index in range(rows.shape[0]):
                weight: cython.float = weights[rows[index]]
                for at in range(self.read(rows[index])):
                    column: uint32_t = self.current[at]
                    found_view[size] = column
                    size += self.tally[column] == 0
                    self.totals[column] += weight * (self.tally[column] != index + 1 or not once)
                    self.tally[column] = index + 1
        found = found[:size].copy()
        totals = np.asarray(self.totals)[found].astype(np.float32)
        np.asarray(self.totals)[found] = np.asarray(self.tally)[found] = 0
        return found, totals

    def distinct(self, rows: int64_t[::1]) -> Any:
        """The columns that occur in some rows. It is quicker than `count`, since each word is expanded only once."""
        seen: cython.pointer[int32_t] = cython.address(self.tally[0])
        found: cython.pointer[uint32_t] = cython.address(self.found[0])
        size: Py_ssize_t = 0
        index: Py_ssize_t
        with cython.nogil:
            for index in range(rows.shape[0]):
                start: Py_ssize_t = self.starts[rows[index]]
                entries: cython.pointer[uint32_t] = cython.address(self.entries[start])
                size = append_unseen(entries, self.starts[rows[index] + 1] - start, seen, found, size)
            for index in range(size):
                word: Py_ssize_t = found[index] - self.columns
                if word >= 0:
                    start = self.word_starts[word]
                    entries = cython.address(self.word_columns[start])
                    size = append_unseen(entries, self.word_starts[word + 1] - start, seen, found, size)
            kept: Py_ssize_t = 0
            for index in range(size):
                seen[found[index]] = 0
                found[kept] = found[index]
                kept += found[index] < self.columns
        return np.array(self.found[:kept])

    def measure(
        self, rows: int64_t[::1], squared_scales: cython.float[::1], normalised: bint, norms: cython.float[:, ::1]
    ) -> None:
        """Sets each row's inverse norm and then its squared length, from the squared scale of each column and word.

        The norm takes each word's subwords by themselves, as prediction must; the length is the true one.
        """
        index: Py_ssize_t
        with cython.nogil:
            for index in range(rows.shape[0]):
                row: Py_ssize_t = rows[index]
                entries: cython.pointer[uint32_t] = cython.address(self.entries[0]) + self.starts[row]
                squared_norm: cython.float = self._squared_norm(
                    entries, self.starts[row + 1] - self.starts[row], squared_scales, self.has_repeats
                )
                norms[row, 0] = 1 / sqrtf(squared_norm) if normalised and squared_norm > 0 else 1
                if self.word_starts.shape[0] > 1:
                    count: Py_ssize_t = self.read(row)
                    squared_norm = self._squared_norm(self.current, count, squared_scales, True)
                norms[row, 1] = squared_norm * norms[row, 0] * norms[row, 0]

    def _squared_norm(
        self, entries: cython.pointer[uint32_t], count: Py_ssize_t, squared_scales: cython.float[::1], repeats: bint
    ) -> cython.float:
        """With `repeats`, an entry's nth repeat adds 2n + 1 times its squared scale, which squares its count."""
        squared_norm: cython.float = 0
        at: Py_ssize_t
        for at in range(count):
            squared_norm += squared_scales[entries[at]] * (2 * self.tally[entries[at]] + 1 if repeats else 1)
            if repeats:
                self.tally[entries[at]] += 1
        if repeats:
            for at in range(count):
                self.tally[entries[at]] = 0
        return squared_norm

    def sum_weights(self, rows: int64_t[::1], weights: cython.float[:, ::1]) -> Any:
        """The sum of the weights of each row's columns."""
        result = np.empty((rows.shape[0], weights.shape[1]), np.float32)
        sums: cython.float[:, ::1] = result
        index: Py_ssize_t
        with cython.nogil:
            for index in range(rows.shape[0]):
                count: Py_ssize_t = self.read(rows[index])
                gather(weights, self.current, count, cython.address(sums[index, 0]))
        return result


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def append_unseen(
    ids: cython.pointer[uint32_t],
    count: Py_ssize_t,
    seen: cython.pointer[int32_t],
    found: cython.pointer[uint32_t],
    size: Py_ssize_t,
) -> Py_ssize_t:
    """Appends to the `size` ids in `found` those that are not `seen`, marks them, and returns the new size."""
    at: Py_ssize_t
    for at in range(count):
        found[size] = ids[at]
        size += not seen[ids[at]]
        seen[ids[at]] = 1
    return size


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def gather_one(table: p_float, columns: cython.pointer[uint32_t], count: Py_ssize_t) -> cython.float:
    """The sum of some single weights. It adds in four parts, so that an addition need not wait for the one before."""
    parts: cython.float[4] = [0, 0, 0, 0]
    at: Py_ssize_t
    part: Py_ssize_t
    for at in range(0, count - 3, 4):
        for part in range(4):
            parts[part] += table[columns[at + part]]
    for at in range(count - count % 4, count):
        parts[0] += table[columns[at]]
    return (parts[0] + parts[1]) + (parts[2] + parts[3])


def gather(
    weights: cython.float[:, ::1], columns: cython.pointer[uint32_t], count: Py_ssize_t, sums: p_float
) -> cython.void:
    """Sets `sums` to the sum of some rows of `weights`."""
    width: Py_ssize_t = weights.shape[1]
    table: p_float = cython.address(weights[0, 0])
    at: Py_ssize_t
    label: Py_ssize_t
    line: Py_ssize_t
    if width == 1:
        sums[0] = gather_one(table, columns, count)
    elif width == 4:
        four: cython.float[4] = [0, 0, 0, 0]
        for at in range(count):
            for label in range(4):
                four[label] += table[columns[at] * width + label]
        memcpy(sums, four, 16)
    else:
        for label in range(width):
            sums[label] = 0
        for at in range(0, count - 3, 4):  # four at a time keep more loads in flight
            a: p_float = table + columns[at] * width
            b: p_float = table + columns[at + 1] * width
            c: p_float = table + columns[at + 2] * width
            d: p_float = table + columns[at + 3] * width
            for label in range(at + 4, min(at + 8, count)):
                for line in range(0, width, 16):
                    prefetch(table + columns[label] * width + line)
            for label in range(width):
                sums[label] += (a[label] + b[label]) + (c[label] + d[label])
        for at in range(count - count % 4, count):
            for label in range(width):
                sums[label] += table[columns[at] * width + label]
