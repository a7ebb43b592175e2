"""Proves a precision for a model, or for a model and its fallback, or says what could be proved."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import msgspec
import numpy as np
from numpy.typing import NDArray

from textclf_cli.abstention.decisions import MarkedAnswers, StoredScores, mark_answers
from textclf_cli.abstention.sample import TrafficSample, ids_among
from textclf_cli.abstention.thresholds import (
    ALWAYS,
    NEVER,
    Decisions,
    Thresholds,
    best_provable,
    least_rows,
    thresholds_for,
)
from textclf_cli.core.runtime import Notify
from textclf_cli.errors import DataError
from textclf_cli.io.decoding import Record
from textclf_cli.io.field_sets import ANSWERED_BY
from textclf_cli.io.label_values import Label
from textclf_cli.models.cascade import Cascade
from textclf_cli.models.file import FallbackTarget, PrecisionTarget
from textclf_cli.models.model import Model

ENOUGH = 5  # times the fewest answers that could prove a precision


@dataclass(frozen=True)
class Prover:
    """Finds and checks the thresholds for a precision target, on one sample of traffic."""

    traffic: TrafficSample
    scores: StoredScores  # the first model's, for the traffic
    notify: Notify

    def answers_of(self, model: Model) -> MarkedAnswers:
        """Marks right or wrong what this model answers, given the stored scores."""
        answers = ((rows, model.answers(scores)) for rows, scores in self.scores)
        return mark_answers(answers, model.labels, self.traffic)

    def coverage(self, marked: MarkedAnswers, passing: Decisions) -> Record:
        """The fraction answered of the new rows in scope, and of those out of scope."""
        out_of_scope, new = self.traffic.out_of_scope, ~self.traffic.learned
        labelled = np.isin(np.flatnonzero(out_of_scope & new), passing.rows)
        return {
            "coverage": _mean(marked.answered(passing)[~out_of_scope & new]),
            "out_of_scope_answered": _mean(labelled),
        }

    def alone(self, model: Model, promise: PrecisionTarget) -> tuple[PrecisionTarget, Record]:
        """The promise with thresholds for a model that has none yet, and the figures to expect."""
        marked = self.answers_of(model)
        decisions, needed = marked.decisions, least_rows(promise)
        wanted = f"a precision of {promise.precision:g}"
        if decisions.distinct < needed:
            copies = ", counting the copies of one text once" if decisions.distinct < len(decisions.rows) else ""
            raise DataError(
                f"too few rows: {wanted} takes at least {needed} answers to prove, and these give "
                f"{decisions.distinct}{copies}; {self._advice(marked, promise)}"
            )
        thresholds = thresholds_for(range(len(model.labels)), decisions, promise)
        if thresholds.overall == NEVER:
            raise DataError(f"no threshold proves {wanted} on these rows; {self._advice(marked, promise)}")
        passing = decisions.where(decisions.confidences >= np.array(thresholds.of_labels)[decisions.labels])
        if not len(passing.rows):
            raise DataError(
                f"no label by itself has a threshold that proves {wanted}; give more rows, or pass --overall"
            )
        if decisions.distinct < ENOUGH * needed:
            self.notify(f"these are few rows for {wanted}; {ENOUGH * needed:,} or more would let the model answer more")

        listed = _label_lists(model, thresholds)
        thin, never = map(len, listed.values())
        if thin or never:
            self.notify(f"{thin} labels have too few rows and use the overall threshold; {never} will never be given")
        facts: Record = {"precision": promise.precision, "assurance": promise.assurance}
        facts |= {"threshold": thresholds.overall, "answered_precision": _mean(passing.right)}
        facts |= listed | self.coverage(marked, passing)
        return msgspec.structs.replace(promise, thresholds=thresholds.of_labels), facts

    def with_fallback(self, cascade: Cascade, promise: PrecisionTarget) -> tuple[FallbackTarget, Record]:
        """Thresholds for a fallback that has none, such that the two models' answers together keep the promise.

        The first model has its own thresholds by now, so its answers stand whatever the fallback's are.
        """
        cascade = replace(cascade, names=("first", "fallback"))
        by_fallback = np.zeros(len(self.traffic), bool)

        def answers() -> Iterator[tuple[slice, list[Record]]]:
            for rows, scores in self.scores:
                part = cascade.answers(scores, self.traffic.fallback_inputs[rows])
                by_fallback[rows] = [answer[ANSWERED_BY] == "fallback" for answer in part]
                yield rows, part

        marked = mark_answers(answers(), [*cascade.first.labels, *cascade.fallback.labels], self.traffic)
        decisions = marked.decisions
        decisions = decisions._replace(confidences=np.where(by_fallback[decisions.rows], decisions.confidences, ALWAYS))
        ids = ids_among(self.traffic.label_set, [*cascade.first.labels, *cascade.fallback.labels])
        ids = ids[len(cascade.first.labels) :]
        thresholds = thresholds_for(ids.tolist(), decisions, promise)
        if thresholds.overall == NEVER:
            raise DataError(
                f"no threshold proves a precision of {promise.precision:g} for the pair, though the model proves it "
                "alone; pass --fallback-below 0, which sends on only the rows that it abstains on"
            )
        floors = [min(threshold, NEVER) for threshold in thresholds.of_labels]
        if min(floors) == NEVER:
            self.notify("the fallback will answer nothing: it is wrong too often on the rows that it gets")

        floor_of = np.full(max(len(self.traffic.label_set.labels), ids.max() + 1), NEVER)
        floor_of[ids] = floors
        passing = decisions.where(decisions.confidences >= floor_of[decisions.labels])
        facts: Record = {"below": cascade.threshold, "threshold": min(thresholds.overall, NEVER)}
        facts |= {"passed_on": _mean(by_fallback[~self.traffic.learned]), "answered_precision": _mean(passing.right)}
        proved = FallbackTarget(cascade.fallback.facts["sha256"], cascade.threshold, floors)
        return proved, facts | self.coverage(marked, passing)

    def _advice(self, marked: MarkedAnswers, promise: PrecisionTarget) -> str:
        decisions = marked.decisions
        best = best_provable(decisions, promise)
        if best is None:
            return "nor do they prove a lower one, so give more rows, or train a better model"
        precision, threshold = best
        coverage = self.coverage(marked, decisions.where(decisions.confidences >= threshold))["coverage"]
        return (
            f"the best that they prove is {precision:g}, with a coverage of {coverage:.1%}; "
            f"pass --precision {precision:g}, or give more rows"
        )


def _label_lists(model: Model, thresholds: Thresholds) -> dict[str, list[Label]]:
    """The none label is in neither list, as it is never an answer."""
    labels = model.labels
    never = [id for id, threshold in enumerate(thresholds.of_labels) if threshold == NEVER]
    return {
        "labels_with_too_few_rows": [labels[id] for id in thresholds.thin if id != model.none_id],
        "labels_never_given": [labels[id] for id in never if id != model.none_id],
    }


def _mean(flags: NDArray[np.bool_]) -> float | None:
    return round(float(flags.mean()), 6) if len(flags) else None
