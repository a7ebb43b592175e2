"""Scores predictions against gold labels. docs/eval.md defines each figure."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from types import NoneType
from typing import Any, NamedTuple

import numpy as np

from textclf_cli.core.arrays import Array
from textclf_cli.core.csr import Csr
from textclf_cli.data.labels import LabelSet
from textclf_cli.errors import DataError
from textclf_cli.evaluation.answer_columns import AnswerColumns
from textclf_cli.evaluation.marking import Marks, fraction, mark, pairs
from textclf_cli.io.batch import Place
from textclf_cli.io.decoding import Record
from textclf_cli.io.label_values import Label, Labelling
from textclf_cli.models.answers import OUT_OF_SCOPE

CALIBRATION_BINS = 15
CURVE_POINTS = 20
MOST_RANKED = 5  # of a row's likeliest labels, for precision at k


@dataclass
class Outcomes:
    """Labelled rows and what was predicted for them, in the form of `predict`'s fields."""

    gold: list[Labelling] = field(default_factory=list)
    predictions: list[Labelling] = field(default_factory=list)  # None where the model abstained
    confidences: list[Any] = field(default_factory=list)
    guesses: list[Labelling] = field(default_factory=list)  # the best label even so, if there is one
    places: list[Place] = field(default_factory=list)  # only on request
    learned: list[float] = field(default_factory=list)  # the chance that the model learned from the row
    unlabelled: int = 0
    rejected: int = 0
    truncated: int = 0  # rows of which the model read only a part
    said_out_of_scope: set[int] = field(default_factory=set)  # the rows that the model refused for that reason
    table_rows: list[int] = field(default_factory=list)  # each row's number in a ScoreTable, or -1
    ranked: list[Sequence[Label]] = field(default_factory=list)  # the likeliest labels, if the records listed them

    def add(self, gold: Sequence[Labelling], answers: Sequence[Record]) -> None:
        """Takes some more rows. Those with no gold label are only counted."""
        if None in gold:
            self.unlabelled += gold.count(None)
            answers = [answer for labelling, answer in zip(gold, answers, strict=True) if labelling is not None]
            gold = [labelling for labelling in gold if labelling is not None]
        columns = AnswerColumns(answers)
        self.said_out_of_scope.update(len(self.gold) + row for row in columns.rows_with("abstained", OUT_OF_SCOPE))
        self.gold += gold
        self.predictions += columns.predictions
        self.confidences += columns.get("confidence")
        self.guesses += columns.guesses()
        self.learned += columns.get("learned", 0)
        self.table_rows += columns.get("table_row", -1)
        self.ranked += columns.get("ranked", ())
        self.truncated += sum(value is True for value in filter(None, columns.get("text_truncated")))

    def take(self, rows: Sequence[int]) -> "Outcomes":
        """Some of the rows, without the counts and the rankings."""
        return Outcomes(
            gold=[self.gold[row] for row in rows],
            predictions=[self.predictions[row] for row in rows],
            confidences=[self.confidences[row] for row in rows],
            guesses=[self.guesses[row] for row in rows],
            places=[self.places[row] for row in rows] if self.places else [],
            learned=[self.learned[row] for row in rows],
            said_out_of_scope={at for at, row in enumerate(rows) if row in self.said_out_of_scope},
        )

    @property
    def multi_label(self) -> bool:
        return list in {*map(type, self.gold), *map(type, self.predictions)}


def mark_labellings(
    gold: Sequence[Labelling], predictions: Sequence[Labelling], label_set: LabelSet, none_label: Label | None
) -> Marks:
    """Numbers the gold and the predicted labels, and marks each prediction right or wrong."""
    answered = np.array([prediction is not None for prediction in predictions], bool)
    none_id = None if none_label is None else label_set.find(none_label)
    return mark(label_set.number(gold), label_set.number(predictions), answered, len(label_set.labels), none_id)


def score(outcomes: Outcomes, label_set: LabelSet, none_label: Label | None = None) -> Record:
    """`eval`'s record. `label_set` holds every label of the outcomes.

    Rows whose gold label is `none_label` are out of scope: any refusal of one is right, and any answer wrong.
    """
    if not outcomes.gold:
        raise DataError("there are no labelled rows to score")
    rows = len(outcomes.gold) + outcomes.rejected
    marks = mark_labellings(outcomes.gold, outcomes.predictions, label_set, none_label)
    out_of_scope = int(marks.out_of_scope.sum())
    decisions = _decisions(outcomes, label_set, marks)
    ece, reliability = _reliability(decisions.confidences, decisions.hit)
    return {
        "rows": rows,
        **marks.scores(outcomes.rejected),
        "ece": ece,
        "coverage": fraction(marks.answered.sum(), rows),
        "answered_precision": _fraction_or_none(marks.hit.sum(), len(marks.hit)),
        "out_of_scope_refused": _fraction_or_none(marks.rightly_refused.sum(), out_of_scope),
        "in_scope_accuracy": (
            None
            if none_label is None
            else _fraction_or_none(marks.right[~marks.out_of_scope].sum(), rows - out_of_scope)
        ),
        "in_scope_coverage": (
            None
            if none_label is None
            else _fraction_or_none(marks.answered[~marks.out_of_scope].sum(), rows - out_of_scope)
        ),
        "out_of_scope": out_of_scope,
        "abstained": int((~marks.answered).sum()),
        "rejected": outcomes.rejected,
        "unlabelled": outcomes.unlabelled,
        "text_truncated": outcomes.truncated,
        "multi_label": outcomes.multi_label,
        "labels": _per_label(marks, label_set.labels),
        "confusions": _confusions(marks, label_set.labels),
        "reliability": reliability,
        "curve": _curve(decisions, rows),
    }


def _fraction_or_none(count: Any, total: int) -> float | None:
    return fraction(count, total) if total else None


def _per_label(marks: Marks, labels: list[Label]) -> list[Record]:
    counts, f1 = marks.counts, marks.counts.f1
    return [
        {
            "label": labels[id],
            "precision": fraction(counts.hits[id], counts.chosen[id]),
            "recall": fraction(counts.hits[id], counts.support[id]),
            "f1": round(float(f1[id]), 6),
            "support": int(counts.support[id]),
        }
        for id in counts.present.tolist()
    ]


class _Decisions(NamedTuple):
    """Every label that was predicted or guessed with a confidence."""

    rows: Array
    confidences: Array
    hit: Array
    is_refusal: Array  # the decision was that the row is out of scope


def _guessed(outcomes: Outcomes, none_label: Label | None) -> tuple[Sequence[int], Sequence[Labelling], list[float]]:
    """The row, the label and the confidence of each decision."""
    kinds = {*map(type, outcomes.guesses), *map(type, outcomes.confidences)}
    if kinds.isdisjoint({list, NoneType}) and len(outcomes.guesses) == len(outcomes.confidences):
        return range(len(outcomes.guesses)), outcomes.guesses, outcomes.confidences
    rows, labels, confidences = [], [], []
    for row, (guess, confidence) in enumerate(zip(outcomes.guesses, outcomes.confidences, strict=False)):
        if guess is None and row in outcomes.said_out_of_scope:
            guess = none_label
        if guess is None or confidence is None:
            continue
        if isinstance(guess, list):
            rows += [row] * len(guess)
            labels += guess
            confidences += confidence
        else:
            rows.append(row)
            labels.append(guess)
            confidences.append(confidence)
    return rows, labels, confidences


def _decisions(outcomes: Outcomes, label_set: LabelSet, marks: Marks) -> _Decisions:
    rows, labels, confidences = _guessed(outcomes, None if marks.none_id is None else label_set.labels[marks.none_id])
    owners, ids = np.array(rows, np.int64), label_set.number(labels).ids
    is_refusal = ids == (-1 if marks.none_id is None else marks.none_id)
    is_gold = np.isin(owners * marks.labels + ids, pairs(marks.gold, marks.labels))
    hit = np.where(is_refusal, marks.out_of_scope[owners], is_gold)
    return _Decisions(owners, np.array(confidences, float), hit, is_refusal)


def _reliability(confidences: Array, hit: Array) -> tuple[float | None, list[Record]]:
    """The calibration error, and its bins."""
    bins = np.maximum(np.ceil(confidences * CALIBRATION_BINS).astype(int) - 1, 0)
    sizes, claimed, right = (np.bincount(bins, weights) for weights in (None, confidences, hit))
    table = [
        {
            "confidence": fraction(claimed[at], sizes[at]),
            "precision": fraction(right[at], sizes[at]),
            "rows": int(sizes[at]),
        }
        for at in np.flatnonzero(sizes)
    ]
    return fraction(np.abs(right - claimed).sum(), len(bins)) if table else None, table


def _curve(decisions: _Decisions, rows: int) -> list[Record]:
    """The coverage and precision that each of some thresholds would give."""
    answers = ~decisions.is_refusal
    owners, confidences, hit = decisions.rows[answers], decisions.confidences[answers], decisions.hit[answers]
    step = max(math.ceil(len(hit) / CURVE_POINTS), 1)
    best = np.maximum.reduceat(confidences, np.flatnonzero(np.diff(owners, prepend=-1))) if len(owners) else confidences
    thresholds = np.unique(np.sort(confidences)[::step])

    def at_or_above(values: Array) -> Array:
        return len(values) - np.searchsorted(np.sort(values), thresholds)

    counts = zip(thresholds.tolist(), *map(at_or_above, (best, confidences[hit], confidences)), strict=True)
    return [
        {"threshold": threshold, "coverage": fraction(answered, rows), "precision": fraction(right, given)}
        for threshold, answered, right, given in counts
    ]


def _confusions(marks: Marks, labels: list[Label]) -> list[Record]:
    """Each missed label against each wrong one of its row, or against null if the model abstained."""
    gold, predicted = marks.gold, marks.predicted
    missed = ~np.isin(pairs(gold, marks.labels), pairs(predicted, marks.labels))
    not_refused = np.flatnonzero(marks.out_of_scope & marks.answered)  # these missed the none label
    rows = np.concatenate([gold.owners[missed], not_refused])
    ids = np.concatenate([gold.ids[missed], np.full(len(not_refused), marks.none_id or 0)]).astype(np.int64)

    wrong_sizes = np.bincount(predicted.owners[~marks.hit], minlength=len(marks.answered))
    instead = Csr.from_sizes(wrong_sizes, predicted.ids[~marks.hit]).take(rows)
    names, width = [*labels, None], len(labels) + 1
    mistaken = ids[instead.owners] * width + instead.ids
    abstained = ids[~marks.answered[rows]] * width + len(labels)
    cells, counts = np.unique(np.concatenate([mistaken, abstained]), return_counts=True)
    order = np.argsort(-counts, kind="stable")
    return [
        {"label": names[cell // width], "prediction": names[cell % width], "rows": count}
        for cell, count in zip(cells[order].tolist(), counts[order].tolist(), strict=True)
    ]
