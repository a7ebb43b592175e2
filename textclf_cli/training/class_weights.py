"""Row weights for `--class-weight balanced`, in training and in calibration, and which labels are rare."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from textclf_cli.records.labels import LabelRows

RARE_SOURCES = 300  # with fewer, a tenth of a label's rows is too few to place its boundary by
RARER = 10  # than the commonest label, or for multi-label data than the rows
LEAST_STANDARD_ERRORS = 1.645  # a one-sided test at 5%


def sources_by_label(labels: LabelRows, sources: NDArray[np.uint64]) -> NDArray[np.int64]:
    """How many different sources each label has. The rows of a source must be next to each other."""
    order = np.argsort(labels.ids, kind="stable")
    ids, owners = labels.ids[order], sources[labels.owners][order]
    is_first = np.ones(len(ids), bool)
    is_first[1:] = (ids[1:] != ids[:-1]) | (owners[1:] != owners[:-1])
    return np.bincount(ids[is_first])


def rare_labels(labels: LabelRows, sources: NDArray[np.uint64], multi_label: bool) -> NDArray[np.bool_]:
    """For each label, whether it has few sources, and far fewer than what it must be told from."""
    counts = sources_by_label(labels, sources)
    rest = len(np.unique(sources)) if multi_label else counts.max()
    return np.asarray((counts < RARE_SOURCES) & (counts * RARER <= rest))


def balanced_weights(
    weights: NDArray[np.float64], labels: LabelRows, sources: NDArray[np.uint64]
) -> NDArray[np.float64]:
    """Scales the weights of single-label rows so that every label has the same total, within a limit.

    A label with n different texts is boosted at most n ** 3 times. Ten texts may thus outweigh 10,000, but
    two rows with a mistyped label do not get a third of all the weight, and with it other labels' texts.
    """
    totals, rows = np.bincount(labels.ids, weights), np.bincount(labels.ids)
    most_boost = sources_by_label(labels, sources).astype(float) ** 3
    shares = np.minimum(most_boost * rows / rows.max(), 1)  # of the total that the commonest label gets
    return np.asarray(weights * (shares / totals)[labels.ids])


def calibration_weights(
    weights: NDArray[np.float64], ids: NDArray[np.int32], scores: NDArray[np.float32], totals: NDArray[Any]
) -> NDArray[np.float64]:
    """Scales the weights of held-out rows, of the labels `ids`, to the `totals` that training gave each label.

    A rare label that the scores cannot tell from a common one, as with a recurring typo, is not favoured over it:
    that would only hand it a random share of the common label's texts.
    """
    rows = np.bincount(ids, minlength=len(totals))
    wanted = totals.astype(float)
    for label in np.flatnonzero((rows > 0) & (rows < RARE_SOURCES) & (rows * RARER <= rows.max())):
        own = scores[ids == label]
        rival = np.where(np.arange(len(totals)) == label, -np.inf, own.mean(axis=0)).argmax()
        if rows[label] * RARER > rows[rival]:
            continue
        others = scores[ids == rival]
        if not _tend_higher(own[:, label] - own[:, rival], others[:, label] - others[:, rival]):
            wanted[label] = totals[rival] * rows[label] / rows[rival]
    weights = weights * wanted[ids] / np.bincount(ids, weights)[ids]
    return np.asarray(weights / weights.mean())


def _tend_higher(these: NDArray[Any], those: NDArray[Any]) -> bool:
    """The Mann-Whitney U test of whether these values tend to be higher than those."""
    ascending = np.sort(those)
    wins = (np.searchsorted(ascending, these, "left") + np.searchsorted(ascending, these, "right")).sum() / 2
    pairs = len(these) * len(those)
    standard_error = np.sqrt(pairs * (len(these) + len(those) + 1) / 12)
    return bool(wins - pairs / 2 > LEAST_STANDARD_ERRORS * standard_error)
