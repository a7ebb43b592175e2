"""How much each held-out row counts in the calibration of a softmax, which decides which labels it favours."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from textclf_cli.data.labelled_rows import LabelledRows
from textclf_cli.training.class_weights import RARE_SOURCES, RARER
from textclf_cli.training.plan import TrainingPlan

LEAST_STANDARD_ERRORS = 1.645  # a one-sided test at 5%
MOST_NONE_BOOST = 3


def calibration_weights(
    held_out: LabelledRows, scores: NDArray[np.float32], plan: TrainingPlan, none_id: int | None
) -> NDArray[np.float64]:
    """The rows' own weights, adjusted for `--class-weight balanced` and `--none-label`. Each row has one label."""
    data = plan.data
    ids = held_out.labels.ids
    weights = held_out.weights.astype(float)
    natural = weights
    if plan.options.class_weight == "balanced":
        natural = np.ones(len(ids))
        weights = _balanced(weights, ids, scores, np.bincount(data.labels.ids, data.weights, data.task.labels))
    is_none = ids == none_id
    if is_none.any() and not is_none.all():
        # Out of scope is no label to be balanced, and about half of real traffic. A training file seldom has that
        # much of it, so its rows count for more, up to half of all. A --dev file is taken for a fair sample.
        odds = natural[is_none].sum() / natural[~is_none].sum()
        if plan.dev is None and odds < 1:
            odds = min(odds * MOST_NONE_BOOST, 1)
        weights[is_none] *= odds * weights[~is_none].sum() / weights[is_none].sum()
    return np.asarray(weights / weights.mean())


def _balanced(
    weights: NDArray[np.float64], ids: NDArray[np.int32], scores: NDArray[np.float32], totals: NDArray[Any]
) -> NDArray[np.float64]:
    """Scales the weights of held-out rows, of the labels `ids`, to the `totals` that training gave each label.

    A rare label that the scores cannot tell from a common one, as with a recurring typo, is not favoured over it:
    that would only hand it a random part of the common label's texts.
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
    return np.asarray(weights * wanted[ids] / np.bincount(ids, weights)[ids])


def _tend_higher(these: NDArray[Any], those: NDArray[Any]) -> bool:
    """The Mann-Whitney U test of whether these values tend to be higher than those."""
    ascending = np.sort(those)
    wins = (np.searchsorted(ascending, these, "left") + np.searchsorted(ascending, these, "right")).sum() / 2
    pairs = len(these) * len(those)
    standard_error = np.sqrt(pairs * (len(these) + len(those) + 1) / 12)
    return bool(wins - pairs / 2 > LEAST_STANDARD_ERRORS * standard_error)
