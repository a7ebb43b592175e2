"""A sparse matrix in compressed sparse row (CSR) form: rows of different lengths, stored end to end.

It holds the labels of many records, their features, and sparse weights. SciPy's takes too long to import.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


def offsets(sizes: NDArray[Any] | Sequence[int]) -> NDArray[np.int64]:
    """Where each run starts when runs of these sizes lie end to end, then their total: [2, 3] gives [0, 2, 5]."""
    result = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=result[1:])
    return result


def positions_in_rows(sizes: NDArray[Any]) -> NDArray[np.int64]:
    """Numbers the entries of each row from zero: [2, 3] gives [0, 1, 0, 1, 2]."""
    starts = offsets(sizes)
    return np.arange(starts[-1]) - np.repeat(starts[:-1], sizes)


def row_sums(values: NDArray[Any], starts: NDArray[np.int64]) -> NDArray[Any]:
    """The sum of `values[starts[i] : starts[i + 1]]` for each row i, in 64 bits. An empty row gives zero."""
    totals = np.zeros(len(values) + 1, np.float64 if values.dtype.kind == "f" else np.int64)
    np.cumsum(values, dtype=totals.dtype, out=totals[1:])
    return np.diff(totals[starts])


@dataclass(frozen=True, eq=False)
class Csr:
    """Row i has an entry in each of the columns `ids[starts[i] : starts[i + 1]]`."""

    starts: NDArray[np.int64]  # SciPy's `indptr`
    ids: NDArray[Any]  # SciPy's `indices`, in 32 bits: signed for labels, unsigned for features
    values: NDArray[np.float32] | None = None  # one for each id; None means that all are 1

    @classmethod
    def from_sizes(cls, sizes: NDArray[Any], ids: NDArray[Any], values: NDArray[np.float32] | None = None) -> "Csr":
        """From the number of entries in each row. Ids become int32, unless they are uint32."""
        if ids.dtype != np.uint32:
            ids = np.ascontiguousarray(ids, np.int32)
        return cls(offsets(sizes), ids, values)

    @property
    def row_count(self) -> int:
        return len(self.starts) - 1

    @property
    def sizes(self) -> NDArray[np.int64]:
        """The number of entries in each row."""
        return np.diff(self.starts)

    @property
    def owners(self) -> NDArray[np.int64]:
        """The row of each entry."""
        return np.repeat(np.arange(self.row_count), self.sizes)

    def values_or_ones(self) -> NDArray[np.float32]:
        return np.ones(len(self.ids), np.float32) if self.values is None else self.values

    def take(self, rows: NDArray[np.int64]) -> "Csr":
        """The matrix of these rows, in this order."""
        sizes = self.sizes[rows]
        starts = offsets(sizes)
        entries = np.repeat(self.starts[rows] - starts[:-1], sizes)
        entries += np.arange(len(entries))
        return Csr(starts, self.ids[entries], None if self.values is None else self.values[entries])

    def dense(self, columns: int) -> NDArray[np.bool_]:
        """A table of where the entries are, for the first so many columns."""
        table = np.zeros((self.row_count, columns), bool)
        shown = self.ids < columns
        table[self.owners[shown], self.ids[shown]] = True
        return table
