"""How labels are spread over rows and sources, for stratified folds."""

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.csr import Csr


def strata(labels: Csr) -> NDArray[np.int64]:
    """For each row, a number for its rarest label, lower the rarer that is."""
    counts = np.bincount(labels.ids)
    rarest = np.full(labels.row_count, np.iinfo(np.int64).max)
    np.minimum.at(rarest, labels.owners, counts[labels.ids] * len(counts) + labels.ids)
    return rarest


def has_one_source(labels: Csr, sources: NDArray[np.uint64], label_count: int) -> NDArray[np.bool_]:
    """For each label, whether all its rows have the same source."""
    entry_sources = sources[labels.owners]
    some_source = np.zeros(label_count, np.uint64)
    some_source[labels.ids] = entry_sources
    from_others = np.bincount(labels.ids, some_source[labels.ids] != entry_sources, label_count)
    return np.asarray(from_others == 0)
