"""Sparse weights, a list for each label, and the same turned into a list for each column."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class SparseWeights(NamedTuple):
    """List i is `values[starts[i] : starts[i + 1]]`, for those ids."""

    starts: NDArray[np.int64]
    ids: NDArray[np.uint32]
    values: NDArray[np.float32]


def end_to_end(lists: list[Any]) -> SparseWeights:
    ids, values = zip(*lists, strict=True)
    return SparseWeights(np.cumsum([0, *map(len, ids)]), np.concatenate(ids), np.concatenate(values))


def by_column(by_label: list[Any], count: int) -> SparseWeights:
    sizes = np.zeros(count + 1, np.int64)
    for columns, _ in by_label:
        sizes[columns + 1] += 1
    starts = np.cumsum(sizes)
    turned, free = (
        SparseWeights(starts, np.zeros(starts[-1], np.uint32), np.zeros(starts[-1], np.float32)),
        starts.copy(),
    )
    for label, (columns, values) in enumerate(by_label):
        turned.ids[free[columns]], turned.values[free[columns]] = label, values
        free[columns] += 1
    return turned


def largest(values: NDArray[Any], count: int) -> NDArray[np.int64]:
    """Their places, in no order."""
    return np.argpartition(-values, count)[:count] if len(values) > count else np.arange(len(values))
