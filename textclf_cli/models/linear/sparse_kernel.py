# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""Products and transposes of CSR matrices, for training with many labels."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t
from cython.cimports.libc.stdint import int64_t, uint8_t, uint32_t
from cython.cimports.textclf_cli.models.linear.rows_kernel import RowReader

from textclf_cli.core.csr import Csr


@cython.final
@cython.auto_pickle(False)
@cython.cclass
class RowAdder:
    """Multiplies sparse vectors by a CSR matrix of `width` columns, with a sparse accumulator (Gustavson)."""

    starts: int64_t[::1]
    ids: uint32_t[::1]
    values: cython.float[::1]
    sums: cython.float[::1]  # zero between calls, as is `seen`
    seen: uint8_t[::1]
    found: uint32_t[::1]

    def __init__(self, matrix: Any, width: Py_ssize_t) -> None:
        self.starts, self.ids, self.values = matrix.starts, matrix.ids, matrix.values
        self.sums, self.seen = np.zeros(width, np.float32), np.zeros(width, np.uint8)
        self.found = np.zeros(width + 1, np.uint32)

    def weighted_sum(
        self, rows: uint32_t[::1], factors: cython.float[::1], budget: Py_ssize_t = 1 << 40
    ) -> tuple[Any, Any]:
        """The ids and values of a weighted sum of rows. A row that would pass the `budget` of entries is skipped."""
        count: Py_ssize_t = 0
        index: Py_ssize_t
        at: Py_ssize_t
        with cython.nogil:
            for index in range(rows.shape[0]):
                start: Py_ssize_t = self.starts[rows[index]]
                end: Py_ssize_t = self.starts[rows[index] + 1]
                if end - start <= budget:
                    budget -= end - start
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


def invert(reader: RowReader, rows: int64_t[::1], wanted: uint8_t[::1]) -> Any:
    """An inverted index, as a CSR matrix: for each wanted column, the positions in `rows` of those that have it."""
    starts: int64_t[::1] = np.zeros(wanted.shape[0] + 2, np.int64)
    position: Py_ssize_t
    at: Py_ssize_t
    with cython.nogil:
        for position in range(rows.shape[0]):
            for at in range(reader.read(rows[position])):
                starts[reader.current[at] + 2] += wanted[reader.current[at]]
    starts = np.cumsum(starts)
    postings: uint32_t[::1] = np.empty(starts[wanted.shape[0] + 1], np.uint32)
    with cython.nogil:  # filling a column moves its start, which is one slot late, to its end
        for position in range(rows.shape[0]):
            for at in range(reader.read(rows[position])):
                column: uint32_t = reader.current[at]
                if wanted[column]:
                    postings[starts[column + 1]] = position
                    starts[column + 1] += 1
    return Csr(np.asarray(starts)[: wanted.shape[0] + 1], np.asarray(postings))
