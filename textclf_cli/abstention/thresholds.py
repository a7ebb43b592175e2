"""Finds the confidence thresholds that prove a precision, by the exact binomial (Clopper-Pearson) bound."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from textclf_cli.evaluation.statistics import binomial_cdf
from textclf_cli.models.file import PrecisionTarget

NEVER = 1.0  # a threshold that no confidence reaches
ALWAYS = 2.0  # a confidence that no threshold stops
CANDIDATES = 300  # thresholds tried, at most
ROUNDING = 1e-6  # of a sum of weights
PRECISIONS = [percent / 100 for percent in range(1, 100)] + [0.995, 0.998, 0.999]


class Decisions(NamedTuple):
    """An entry for each label that a model gave to some row."""

    rows: NDArray[np.int64]
    labels: NDArray[np.int64]
    confidences: NDArray[np.float64]
    right: NDArray[np.bool_]
    weights: NDArray[np.float64]  # the copies of one text share a weight of 1

    def where(self, mask: NDArray[np.bool_]) -> "Decisions":
        return Decisions(
            self.rows[mask], self.labels[mask], self.confidences[mask], self.right[mask], self.weights[mask]
        )

    @property
    def distinct(self) -> int:
        """How many there are, if the copies of one text count once."""
        return math.floor(float(self.weights.sum()) + ROUNDING)


class Thresholds(NamedTuple):
    """The least confidence at which a label is given, over all labels and for each."""

    overall: float
    of_labels: list[float]
    thin: list[int]  # the places in `of_labels` that have the overall one, for want of rows


def least_rows(promise: PrecisionTarget) -> int:
    """The fewest answers that can prove the precision, which they do only if all are right."""
    return math.ceil(math.log(_risk(promise)) / math.log(promise.precision))


def _risk(promise: PrecisionTarget) -> float:
    """Half of what is allowed, to pay for picking the best of many thresholds."""
    return (1 - promise.assurance) / 2


def lowest_threshold(decisions: Decisions, promise: PrecisionTarget) -> float:
    """The lowest confidence from which up the precision's lower bound meets the promise, or NEVER.

    The bound must hold over the rows, since a text that often comes and is answered wrongly spoils real traffic.
    It must also hold over the distinct texts, since copies of one right answer prove nothing about other texts.
    """
    order = np.argsort(-decisions.confidences, kind="stable")
    ranked, wrong, weights = decisions.confidences[order], ~decisions.right[order], decisions.weights[order]
    mistakes = np.cumsum(wrong)
    distinct = np.floor(np.cumsum(weights) + ROUNDING)
    distinct_mistakes = np.ceil(np.cumsum(weights * wrong) - ROUNDING)
    allowed = 1 - promise.precision

    def proves(end: int) -> bool:
        over_rows = binomial_cdf(int(mistakes[end]), end + 1, allowed)
        over_texts = binomial_cdf(int(distinct_mistakes[end]), int(distinct[end]), allowed)
        return max(over_rows, over_texts) <= _risk(promise)

    ends = np.flatnonzero(np.diff(ranked, append=-1))  # equal confidences go together
    ends = ends[np.diff(mistakes[ends], append=-1) != 0]  # it is best to stop just before a mistake
    ends = ends[(mistakes[ends] <= (ends + 1) * allowed) & (distinct_mistakes[ends] <= distinct[ends] * allowed)]
    step = len(ends) // CANDIDATES + 1
    for end in ends[::-step].tolist():
        if proves(end):
            return float(ranked[end])
    return NEVER


def thresholds_for(labels: Sequence[int], decisions: Decisions, promise: PrecisionTarget) -> Thresholds:
    """A threshold for each of these labels: the overall one or, if the promise is per label, its own."""
    overall = lowest_threshold(decisions, promise)
    of_labels, thin = [overall] * len(labels), []
    if promise.per_label:
        for place, label in enumerate(labels):
            own = decisions.where(decisions.labels == label)
            if own.distinct < least_rows(promise):
                thin.append(place)
            else:
                of_labels[place] = lowest_threshold(own, promise)
    return Thresholds(overall, of_labels, thin)


def best_provable(decisions: Decisions, promise: PrecisionTarget) -> tuple[float, float] | None:
    """The highest round precision under the promised one that some threshold proves, and that threshold."""

    def threshold_at(precision: float) -> float:
        return lowest_threshold(decisions, msgspec.structs.replace(promise, precision=precision))

    lower = [precision for precision in PRECISIONS if precision < promise.precision]
    provable = bisect_left(lower, True, key=lambda precision: threshold_at(precision) == NEVER)
    return (lower[provable - 1], threshold_at(lower[provable - 1])) if provable else None
