"""Marks numbered predictions right or wrong, and gives the scores that follow from the marks."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Mask
from textclf_cli.core.csr import Csr

Counts = NDArray[np.int64]


class LabelCounts(NamedTuple):
    """Numbers of rows, for each label."""

    hits: Counts  # it was predicted, and rightly
    support: Counts  # it is gold
    chosen: Counts  # it was predicted

    @property
    def f1(self) -> NDArray[np.float64]:
        return np.asarray(2 * self.hits / np.maximum(self.support + self.chosen, 1))

    @property
    def present(self) -> NDArray[np.int64]:
        """The labels that are gold or predicted."""
        return np.flatnonzero(self.support + self.chosen)


@dataclass(frozen=True)
class Marks:
    """Gold labels and predictions for the same rows. Make one with `mark`.

    The none label is in neither: a row that is out of scope has no gold labels, and a refusal predicts none.
    """

    gold: Csr
    predicted: Csr
    answered: Mask
    out_of_scope: Mask
    labels: int
    none_id: int | None

    @cached_property
    def hit(self) -> Mask:
        """For each predicted label, whether it is gold."""
        return np.isin(pairs(self.predicted, self.labels), pairs(self.gold, self.labels))

    @cached_property
    def row_hits(self) -> Counts:
        """For each row, how many of its predicted labels are gold."""
        return np.bincount(self.predicted.owners[self.hit], minlength=len(self.answered))

    @cached_property
    def rightly_refused(self) -> Mask:
        return self.out_of_scope & ~self.answered

    @cached_property
    def right(self) -> Mask:
        """For each row, whether it got exactly its labels, or the refusal that it called for."""
        exact = (self.row_hits == self.gold.sizes) & (self.row_hits == self.predicted.sizes)
        return np.asarray((self.answered & exact) | self.rightly_refused)

    @cached_property
    def counts(self) -> LabelCounts:
        """Each label's counts. If some rows are out of scope, the none label counts too, and a refusal predicts it."""
        counts = LabelCounts(
            hits=np.bincount(self.predicted.ids[self.hit], minlength=self.labels),
            support=np.bincount(self.gold.ids, minlength=self.labels),
            chosen=np.bincount(self.predicted.ids, minlength=self.labels),
        )
        if self.out_of_scope.any():
            counts.hits[self.none_id] = self.rightly_refused.sum()
            counts.support[self.none_id] = self.out_of_scope.sum()
            counts.chosen[self.none_id] = (~self.answered).sum()
        return counts

    def take(self, kept: Mask) -> "Marks":
        rows = np.flatnonzero(kept)
        return replace(
            self,
            gold=self.gold.take(rows),
            predicted=self.predicted.take(rows),
            answered=self.answered[rows],
            out_of_scope=self.out_of_scope[rows],
        )

    def scores(self, rejected: int = 0) -> dict[str, float]:
        """Accuracy, macro F1 and micro F1. `rejected` more rows could not be read, and count as errors."""
        scored, counts = len(self.answered), self.counts
        rows = scored + rejected
        # A refusal counts as an attempt, so refusing a row that is in scope never raises micro F1.
        attempts = counts.support.sum() + len(self.predicted.ids) + (~self.answered).sum() + 2 * rejected
        return {
            "accuracy": fraction(self.right.sum(), rows),
            "macro_f1": fraction(counts.f1.sum() * scored, len(counts.present) * rows),
            "micro_f1": fraction(2 * counts.hits.sum(), attempts),
        }


def mark(gold: Csr, predicted: Csr, answered: Mask, labels: int, none_id: int | None = None) -> Marks:
    """Marks predictions among so many `labels`, of which number `none_id` stands for out of scope.

    A row is out of scope if that is its only gold label. Predicting only that label is a refusal, and so is
    predicting an empty list for such a row.
    """
    if none_id is None:
        return Marks(gold, predicted, answered, np.zeros(len(answered), bool), labels, None)
    real_gold, real_predicted = _without(gold, none_id), _without(predicted, none_id)
    out_of_scope = (gold.sizes > 0) & (real_gold.sizes == 0)
    refused = (real_predicted.sizes == 0) & ((predicted.sizes > 0) | out_of_scope)
    return Marks(real_gold, real_predicted, answered & ~refused, out_of_scope, labels, none_id)


def _without(rows: Csr, id: int) -> Csr:
    kept = rows.ids != id
    return Csr.from_sizes(np.bincount(rows.owners[kept], minlength=len(rows.sizes)), rows.ids[kept])


def pairs(rows: Csr, labels: int) -> NDArray[np.int64]:
    """Each pair of a row and one of its labels as one number, so that sets of pairs can be compared."""
    return np.asarray(rows.owners * labels + rows.ids)


def fraction(above: Any, below: Any) -> float:
    """The ratio to six decimals, or 0 if the denominator is 0."""
    return round(float(above / below), 6) if below else 0.0
