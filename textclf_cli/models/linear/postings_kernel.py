"""An inverted index of training rows, to find those that a label's weights would wrongly claim."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t, uint32_t
from cython.cimports.textclf_cli.models.linear.rows_kernel import RowReader


@cython.final
@cython.cclass
class Postings:
    """For each wanted column, the places in `rows` of those that have it."""

    starts: int64_t[::1]
    places: int32_t[::1]
    sums: cython.float[::1]  # zero between calls
    found: int32_t[::1]

    def __init__(self, reader: RowReader, rows: int64_t[::1], wanted: uint8_t[::1]) -> None:
        self.starts = np.zeros(wanted.shape[0] + 2, np.int64)
        self.sums, self.found = np.zeros(rows.shape[0], np.float32), np.zeros(rows.shape[0] + 1, np.int32)
        place: Py_ssize_t
        at: Py_ssize_t
        with cython.nogil:
            for place in range(rows.shape[0]):
                for at in range(reader.read(rows[place])):
                    self.starts[reader.current[at] + 2] += wanted[reader.current[at]]
        self.starts = np.cumsum(self.starts)
        self.places = np.empty(self.starts[wanted.shape[0] + 1], np.int32)
        with cython.nogil:  # filling a column moves its start, which is one slot late, to its end
            for place in range(rows.shape[0]):
                for at in range(reader.read(rows[place])):
                    column: uint32_t = reader.current[at]
                    if wanted[column]:
                        self.places[self.starts[column + 1]] = place
                        self.starts[column + 1] += 1

    def add_up(self, columns: uint32_t[::1], weights: cython.float[::1], most: Py_ssize_t) -> tuple[Any, Any]:
        """The places that have any of the columns, and their sums of these positive weights.

        A column that would take the work past `most` postings is passed over.
        """
        count: Py_ssize_t = 0
        index: Py_ssize_t
        at: Py_ssize_t
        with cython.nogil:
            for index in range(columns.shape[0]):
                start: Py_ssize_t = self.starts[columns[index]]
                end: Py_ssize_t = self.starts[columns[index] + 1]
                if end - start <= most and weights[index] > 0:
                    most -= end - start
                    for at in range(start, end):
                        self.found[count] = self.places[at]
                        count += self.sums[self.places[at]] == 0
                        self.sums[self.places[at]] += weights[index]
        found = np.asarray(self.found)[:count].astype(np.int64)
        sums = np.asarray(self.sums)[found]
        np.asarray(self.sums)[found] = 0
        return found, sums
