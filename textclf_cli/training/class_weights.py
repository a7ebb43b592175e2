"""Row weights for `--class-weight balanced`, and which labels are rare."""

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.csr import Csr

RARE_SOURCES = 300  # with fewer, a tenth of a label's rows is too few to place its boundary by
RARER = 10  # than the commonest label, or for multi-label data than the rows


def sources_by_label(labels: Csr, sources: NDArray[np.uint64]) -> NDArray[np.int64]:
    """How many different sources each label has. The rows of a source must be next to each other."""
    order = np.argsort(labels.ids, kind="stable")
    ids = labels.ids[order]
    owners = sources[labels.owners][order]
    is_first = np.ones(len(ids), bool)
    is_first[1:] = (ids[1:] != ids[:-1]) | (owners[1:] != owners[:-1])
    return np.bincount(ids[is_first])


def rare_labels(labels: Csr, sources: NDArray[np.uint64], multi_label: bool) -> NDArray[np.bool_]:
    """For each label, whether it has few sources, and far fewer than what it must be told from."""
    counts = sources_by_label(labels, sources)
    rest = len(np.unique(sources)) if multi_label else counts.max()
    return np.asarray((counts < RARE_SOURCES) & (counts * RARER <= rest))


def balanced_weights(weights: NDArray[np.float64], labels: Csr, sources: NDArray[np.uint64]) -> NDArray[np.float64]:
    """Scales the weights of single-label rows so that every label has the same total, within a limit.

    A label with n different texts is boosted at most n ** 3 times. Ten texts may thus outweigh 10,000, but
    two rows with a mistyped label do not get a third of all the weight, and with it other labels' texts.
    """
    totals = np.bincount(labels.ids, weights)
    rows = np.bincount(labels.ids)
    most_boost = sources_by_label(labels, sources).astype(float) ** 3
    fractions = np.minimum(most_boost * rows / rows.max(), 1)  # of the total that the commonest label gets
    return np.asarray(weights * (fractions / totals)[labels.ids])
