# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""Sparse matrices as lists of ids and values, for training with many labels."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t
from cython.cimports.libc.stdint import int64_t, uint8_t, uint32_t
from cython.cimports.textclf_cli.models.linear.rows_kernel import RowReader


@cython.final
@cython.cclass
class Adder:
    """Adds lists up. List i is `ids[starts[i] : starts[i + 1]]`, all under `width`. Without values, each counts 1."""

    starts: int64_t[::1]
    ids: uint32_t[::1]
    values: cython.float[::1]
    sums: cython.float[::1]  # zero between calls, as is `seen`
    seen: uint8_t[::1]
    found: uint32_t[::1]

    def __init__(self, starts: Any, ids: Any, values: Any, width: Py_ssize_t) -> None:
        self.starts, self.ids, self.values = starts, ids, values
        self.sums, self.seen = np.zeros(width, np.float32), np.zeros(width, np.uint8)
        self.found = np.zeros(width + 1, np.uint32)

    def add_up(self, lists: uint32_t[::1], factors: cython.float[::1], most: Py_ssize_t = 1 << 40) -> tuple[Any, Any]:
        """The ids that occur, and their sums. A list that would take the work past `most` ids is passed over."""
        count: Py_ssize_t = 0
        index: Py_ssize_t
        at: Py_ssize_t
        with cython.nogil:
            for index in range(lists.shape[0]):
                start: Py_ssize_t = self.starts[lists[index]]
                end: Py_ssize_t = self.starts[lists[index] + 1]
                if end - start <= most:
                    most -= end - start
                    for at in range(start, end):
                        id: uint32_t = self.ids[at]
                        self.found[count] = id
                        count += not self.seen[id]
                        self.seen[id] = True
                        self.sums[id] += factors[index] * (1 if self.values is None else self.values[at])
        found = np.array(self.found[:count])
        sums = np.asarray(self.sums)[found]
        np.asarray(self.sums)[found] = np.asarray(self.seen)[found] = 0
        return found, sums


def inverted(reader: RowReader, rows: int64_t[::1], wanted: uint8_t[::1]) -> Adder:
    """For each wanted column, the list of the places in `rows` of those that have it."""
    starts: int64_t[::1] = np.zeros(wanted.shape[0] + 2, np.int64)
    place: Py_ssize_t
    at: Py_ssize_t
    with cython.nogil:
        for place in range(rows.shape[0]):
            for at in range(reader.read(rows[place])):
                starts[reader.current[at] + 2] += wanted[reader.current[at]]
    starts = np.cumsum(starts)
    places: uint32_t[::1] = np.empty(starts[wanted.shape[0] + 1], np.uint32)
    with cython.nogil:  # filling a column moves its start, which is one slot late, to its end
        for place in range(rows.shape[0]):
            for at in range(reader.read(rows[place])):
                column: uint32_t = reader.current[at]
                if wanted[column]:
                    places[starts[column + 1]] = place
                    starts[column + 1] += 1
    return Adder(starts, places, None, rows.shape[0])
