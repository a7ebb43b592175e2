"""The label numbers of many rows, as a sparse matrix."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class LabelRows(NamedTuple):
    """Each row's label numbers, ascending: those of row i are `ids[starts[i] : starts[i + 1]]`."""

    starts: NDArray[np.int64]
    ids: NDArray[np.int32]

    @classmethod
    def of(cls, sizes: NDArray[np.int64], ids: NDArray[Any]) -> "LabelRows":
        return cls(np.concatenate([[0], np.cumsum(sizes)]), ids.astype(np.int32))

    @property
    def sizes(self) -> NDArray[np.int64]:
        return np.diff(self.starts)

    @property
    def owners(self) -> NDArray[np.int64]:
        """The row of each id."""
        return np.repeat(np.arange(len(self.starts) - 1), self.sizes)

    def take(self, rows: NDArray[np.int64]) -> "LabelRows":
        sizes = self.sizes[rows]
        shifts = np.repeat(self.starts[rows] - (np.cumsum(sizes) - sizes), sizes)
        return LabelRows.of(sizes, self.ids[np.arange(len(shifts)) + shifts])

    def strata(self) -> NDArray[np.int64]:
        """For each row, a number for its rarest label, lower the rarer that is."""
        counts = np.bincount(self.ids)
        rarest = np.full(len(self.starts) - 1, np.iinfo(np.int64).max)
        np.minimum.at(rarest, self.owners, counts[self.ids] * len(counts) + self.ids)
        return rarest

    def has_one_source(self, sources: NDArray[np.uint64], labels: int) -> NDArray[np.bool_]:
        """For each label, whether all its rows have the same source."""
        one = np.zeros(labels, np.uint64)
        one[self.ids] = sources[self.owners]
        return np.asarray(np.bincount(self.ids, one[self.ids] != sources[self.owners], labels) == 0)

    def dense(self, labels: int) -> NDArray[np.bool_]:
        """Rows by the first so many labels."""
        table = np.zeros((len(self.starts) - 1, labels), bool)
        table[self.owners[self.ids < labels], self.ids[self.ids < labels]] = True
        return table
