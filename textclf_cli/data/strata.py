"""How labels are spread over rows and sources, for stratified folds."""

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.csr import Csr
from textclf_cli.io.label_values import Labelling

QUANTILE_GROUPS = 10


def strata(labels: Csr) -> NDArray[np.int64]:
    """For each row, a number for its rarest label, lower the rarer that is."""
    counts = np.bincount(labels.ids)
    rarest = np.full(labels.row_count, np.iinfo(np.int64).max)
    np.minimum.at(rarest, labels.owners, counts[labels.ids] * len(counts) + labels.ids)
    return rarest


def quantile_groups(quantities: list[Labelling]) -> list[Labelling]:
    """In place of each number, the tenth of the numbers that it is in. None stays."""
    numbers = np.array(quantities, float)
    ordered = np.sort(numbers[~np.isnan(numbers)])
    groups = np.searchsorted(ordered, numbers) * QUANTILE_GROUPS // max(len(ordered), 1)
    return [None if number is None else group for number, group in zip(quantities, groups.tolist(), strict=True)]


def has_one_source(labels: Csr, sources: NDArray[np.uint64], label_count: int) -> NDArray[np.bool_]:
    """For each label, whether all its rows have the same source."""
    entry_sources = sources[labels.owners]
    some_source = np.zeros(label_count, np.uint64)
    some_source[labels.ids] = entry_sources
    from_others = np.bincount(labels.ids, some_source[labels.ids] != entry_sources, label_count)
    return np.asarray(from_others == 0)
