"""Sparse vectors, such as one label's counts or weights, and the CSR matrices that lists of them make."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Floats
from textclf_cli.core.csr import Csr, offsets


class SparseVector(NamedTuple):
    ids: NDArray[np.uint32]  # distinct, in no order
    values: Floats

    def take(self, entries: NDArray[np.int64]) -> "SparseVector":
        return SparseVector(self.ids[entries], self.values[entries])


EMPTY = SparseVector(np.zeros(0, np.uint32), np.zeros(0, np.float32))


def as_rows(vectors: Sequence[SparseVector]) -> Csr:
    """The matrix whose rows are these vectors."""
    ids, values = zip(*vectors, strict=True)
    return Csr(offsets([len(row) for row in ids]), np.concatenate(ids), np.concatenate(values))


def as_columns(vectors: Sequence[SparseVector], length: int) -> Csr:
    """The matrix whose columns are these vectors, which have ids below `length`."""
    sizes = np.zeros(length, np.int64)
    for vector in vectors:
        sizes[vector.ids] += 1
    starts = offsets(sizes)
    del sizes
    ids, values = np.zeros(starts[-1], np.uint32), np.zeros(starts[-1], np.float32)
    next_free = starts.copy()
    for column, vector in enumerate(vectors):
        entries = next_free[vector.ids]
        ids[entries] = column
        values[entries] = vector.values
        next_free[vector.ids] += 1
    return Csr(starts, ids, values)


def top_k(values: NDArray[Any], k: int) -> NDArray[np.int64]:
    """The indexes of the k largest values, in no order."""
    return np.argpartition(-values, k)[:k] if len(values) > k else np.arange(len(values))
