"""Passes over the training rows: counting, scoring, and the SVM's dual coordinate descent.

A row's vector holds `sqrt(energy) / norm` for each occurrence of a feature. The weights are kept multiplied
by `sqrt(energy)`, so that scoring only adds rows up.
"""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_float
from cython.cimports.libc.math import sqrtf
from cython.cimports.libc.stdint import int32_t, int64_t, uint32_t
from cython.cimports.libc.string import memcpy
from cython.cimports.textclf_cli.machine import prefetch

BIAS_ENERGY = cython.declare(cython.float, 0.25)


@cython.final
@cython.cclass
class RowReader:
    """Reads a corpus's rows as lists of columns. It has scratch space, so each thread needs its own."""

    starts: int64_t[::1]
    entries: uint32_t[::1]
    word_starts: int64_t[::1]
    word_columns: uint32_t[::1]
    columns: Py_ssize_t
    scratch: uint32_t[::1]
    tally: int32_t[::1]
    totals: cython.float[::1]
    current: cython.pointer[uint32_t]

    def __init__(self, corpus: Any) -> None:
        self.starts, self.entries = corpus.rows
        self.word_starts, self.word_columns = corpus.words
        self.columns = len(corpus.keys)
        self.scratch = np.empty(corpus.longest_row + 1, np.uint32)
        self.tally = np.zeros(self.columns, np.int32)
        self.totals = np.zeros(self.columns, np.float32)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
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

    def count(self, rows: int64_t[::1], weights: cython.float[::1]) -> tuple[Any, Any]:
        """The columns that occur in some rows, and for each the total weight of the rows that hold it."""
        found = np.empty(self.columns + 1, np.uint32)
        found_view: uint32_t[::1] = found
        size: Py_ssize_t = 0
        index: Py_ssize_t
        at: Py_ssize_t
        with cython.nogil:
            for index in range(rows.shape[0]):
                weight: cython.float = weights[rows[index]]
                for at in range(self.read(rows[index])):
                    column: uint32_t = self.current[at]
                    found_view[size] = column
                    size += self.tally[column] == 0
                    self.totals[column] += weight * (self.tally[column] != index + 1)
                    self.tally[column] = index + 1
        found = found[:size].copy()
        totals = np.asarray(self.totals)[found]
        np.asarray(self.totals)[found] = np.asarray(self.tally)[found] = 0
        return found, totals

    def measure(self, rows: int64_t[::1], energies: cython.float[::1], lengths: cython.float[:, ::1]) -> None:
        """Fills in each row's inverse norm, and its true squared length, in which repeats add up first."""
        index: Py_ssize_t
        at: Py_ssize_t
        with cython.nogil:
            for index in range(rows.shape[0]):
                count: Py_ssize_t = self.read(rows[index])
                energy: cython.float = 0
                repeats: cython.float = 0
                for at in range(count):
                    energy += energies[self.current[at]]
                if self.word_starts.shape[0] > 1:  # only character n-grams repeat
                    for at in range(count):
                        repeats += 2 * self.tally[self.current[at]] * energies[self.current[at]]
                        self.tally[self.current[at]] += 1
                    for at in range(count):
                        self.tally[self.current[at]] = 0
                if energy > 0:
                    lengths[rows[index], 0], lengths[rows[index], 1] = 1 / sqrtf(energy), 1 + repeats / energy

    def add_up(self, rows: int64_t[::1], weights: cython.float[:, ::1]) -> Any:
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
def gather(
    weights: cython.float[:, ::1], columns: cython.pointer[uint32_t], count: Py_ssize_t, sums: p_float
) -> cython.void:
    width: Py_ssize_t = weights.shape[1]
    table: p_float = cython.address(weights[0, 0])
    at: Py_ssize_t
    label: Py_ssize_t
    if width == 1:
        total: cython.float = 0
        for at in range(count):
            total += table[columns[at]]
        sums[0] = total
    elif width == 4:
        four: cython.float[4] = [0, 0, 0, 0]
        for at in range(count):
            for label in range(4):
                four[label] += table[columns[at] * width + label]
        memcpy(sums, four, 16)
    else:
        for label in range(width):
            sums[label] = 0
        for at in range(count):
            prefetch(table + columns[min(at + 4, count - 1)] * width)
            for label in range(width):
                sums[label] += table[columns[at] * width + label]


@cython.final
@cython.cclass
class Solver:
    """One-against-rest SVMs with the squared hinge loss, all in one pass (Hsieh et al. 2008)."""

    reader: RowReader
    weights: cython.float[:, ::1]
    bias: cython.float[::1]
    energies: cython.float[::1]
    lengths: cython.float[:, ::1]
    label_starts: int64_t[::1]
    label_ids: int32_t[::1]
    costs: cython.float[::1]
    duals: cython.float[:, ::1]

    def __init__(
        self, reader: RowReader, labels: Any, costs: Any, energies: Any, lengths: Any, weights: Any, bias: Any
    ) -> None:
        self.reader, self.costs, self.energies, self.lengths = reader, costs, energies, lengths
        self.label_starts, self.label_ids = labels
        self.weights, self.bias = weights, bias
        self.duals = np.zeros((len(costs), len(bias)), np.float32)

    def visit(self, rows: int64_t[::1]) -> None:
        steps: cython.float[::1] = np.empty(self.weights.shape[1], np.float32)
        moved: int32_t[::1] = np.empty(self.weights.shape[1], np.int32)
        table: p_float = cython.address(self.weights[0, 0])
        width: Py_ssize_t = self.weights.shape[1]
        index: Py_ssize_t
        at: Py_ssize_t
        label: Py_ssize_t
        with cython.nogil:
            for index in range(rows.shape[0]):
                count: Py_ssize_t = self.reader.read(rows[index])
                columns: cython.pointer[uint32_t] = self.reader.current
                gather(self.weights, columns, count, cython.address(steps[0]))
                changes: Py_ssize_t = self._step(rows[index], cython.address(steps[0]), cython.address(moved[0]))
                for at in range(count if changes else 0):
                    energy: cython.float = self.energies[columns[at]]
                    for label in range(changes):
                        table[columns[at] * width + moved[label]] += energy * steps[label]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _step(self, row: Py_ssize_t, values: p_float, moved: cython.pointer[int32_t]) -> Py_ssize_t:
        """Turns the row's weight sums in `values` into steps for the labels that it lists in `moved`."""
        inverse_norm: cython.float = self.lengths[row, 0]
        curvature: cython.float = self.lengths[row, 1] + BIAS_ENERGY
        ridge: cython.float = 0.5 / self.costs[row]
        next_label: Py_ssize_t = self.label_starts[row]
        changes: Py_ssize_t = 0
        label: Py_ssize_t
        for label in range(self.bias.shape[0]):
            positive: Py_ssize_t = next_label < self.label_starts[row + 1] and self.label_ids[next_label] == label
            next_label += positive
            sign: cython.float = 2 * positive - 1
            slack: cython.float = 1 - sign * (values[label] * inverse_norm + self.bias[label])
            dual: cython.float = self.duals[row, label]
            if slack > 0 or dual > 0:
                change: cython.float = max((slack - ridge * dual) / (curvature + ridge), -dual)
                self.duals[row, label] = dual + change
                self.bias[label] += sign * change * BIAS_ENERGY
                values[changes], moved[changes] = sign * change * inverse_norm, label
                changes += 1
        return changes
