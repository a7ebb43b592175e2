"""Scores predictions against gold labels. docs/eval.md defines each figure."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textclf_cli.errors import DataError
from textclf_cli.records.batch import Place
from textclf_cli.records.decoding import Record
from textclf_cli.records.labels import Label, Labelling, LabelRows, LabelSet

CALIBRATION_BINS = 15
CURVE_POINTS = 20
Array = NDArray[Any]


@dataclass
class Outcomes:
    """Labelled rows and what was predicted for them, in the form of `predict`'s fields."""

    gold: list[Labelling] = field(default_factory=list)
    predictions: list[Labelling] = field(default_factory=list)  # None where the model abstained
    confidences: list[Any] = field(default_factory=list)
    guesses: list[Labelling] = field(default_factory=list)  # the best label even so, if there is one
    places: list[Place] = field(default_factory=list)  # only on request
    unlabelled: int = 0
    rejected: int = 0

    def add(self, gold: Sequence[Labelling], answers: Sequence[Record]) -> None:
        for labelling, answer in zip(gold, answers, strict=True):
            if labelling is None:
                self.unlabelled += 1
            else:
                self.gold.append(labelling)
                self.predictions.append(answer["prediction"])
                self.confidences.append(answer["confidence"])
                self.guesses.append(answer.get("guess", answer["prediction"]))


def score(outcomes: Outcomes, label_set: LabelSet) -> Record:
    """`eval`'s record. `label_set` holds every label of the outcomes."""
    scored = len(outcomes.gold)
    if not scored:
        raise DataError("there are no labelled rows to score")
    rows, labels = scored + outcomes.rejected, label_set.labels
    multi_label = list in {*map(type, outcomes.gold), *map(type, outcomes.predictions)}
    gold, predicted = label_set.number(outcomes.gold), label_set.number(outcomes.predictions)
    answered = np.array([prediction is not None for prediction in outcomes.predictions])
    gold_pairs = gold.owners * len(labels) + gold.ids
    hit = np.isin(predicted.owners * len(labels) + predicted.ids, gold_pairs)

    row_hits = np.bincount(predicted.owners[hit], minlength=scored)
    right = int((answered & (row_hits == gold.sizes) & (row_hits == predicted.sizes)).sum())
    hits, support, chosen = (
        np.bincount(ids, minlength=len(labels)) for ids in (predicted.ids[hit], gold.ids, predicted.ids)
    )
    f1 = _ratio(2 * hits, support + chosen)
    present = np.flatnonzero(support + chosen)
    # A row without an answer counts as one with a wrong label, so abstaining never raises a score.
    attempts = support.sum() + chosen.sum() + (scored - answered.sum()) + 2 * outcomes.rejected
    decisions = _decisions(outcomes, label_set, gold_pairs)
    ece, reliability = _reliability(*decisions[1:])
    report: Record = {
        "rows": rows,
        "accuracy": _fraction(right, rows),
        "macro_f1": _fraction(f1[present].sum() * scored, len(present) * rows),
        "micro_f1": _fraction(2 * hits.sum(), attempts),
        "ece": ece,
        "coverage": _fraction(answered.sum(), rows),
        "answered_precision": _fraction(hit.sum(), len(hit)) if len(hit) else None,
        "abstained": int(scored - answered.sum()),
        "rejected": outcomes.rejected,
        "unlabelled": outcomes.unlabelled,
        "multi_label": multi_label,
    }
    per_label = [
        {
            "label": labels[id],
            "precision": _fraction(hits[id], chosen[id]),
            "recall": _fraction(hits[id], support[id]),
            "f1": round(float(f1[id]), 6),
            "support": int(support[id]),
        }
        for id in present.tolist()
    ]
    report |= {"labels": per_label, "confusions": _confusions(gold, predicted, hit, answered, labels)}
    return report | {"reliability": reliability, "curve": _curve(*decisions, rows)}


def _ratio(above: Array, below: Array) -> Array:
    return np.asarray(above / np.maximum(below, 1))


def _fraction(above: Any, below: Any) -> float:
    return round(float(above / below), 6) if below else 0.0


def _decisions(outcomes: Outcomes, label_set: LabelSet, gold_pairs: Array) -> tuple[Array, Array, Array]:
    """The row and confidence of every label that was predicted or guessed with one, and whether it is right."""
    rows, labels, confidences = [], [], []
    for row, (guess, confidence) in enumerate(zip(outcomes.guesses, outcomes.confidences, strict=False)):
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
    owners = np.array(rows, np.int64)
    hit = np.isin(owners * len(label_set.labels) + label_set.number(labels).ids, gold_pairs)
    return owners, np.array(confidences, float), hit


def _reliability(confidences: Array, hit: Array) -> tuple[float | None, list[Record]]:
    """The calibration error, and its bins."""
    bins = np.maximum(np.ceil(confidences * CALIBRATION_BINS).astype(int) - 1, 0)
    sizes, claimed, right = (np.bincount(bins, weights) for weights in (None, confidences, hit))
    table = [
        {
            "confidence": _fraction(claimed[at], sizes[at]),
            "precision": _fraction(right[at], sizes[at]),
            "rows": int(sizes[at]),
        }
        for at in np.flatnonzero(sizes)
    ]
    return _fraction(np.abs(right - claimed).sum(), len(bins)) if table else None, table


def _curve(owners: Array, confidences: Array, hit: Array, rows: int) -> list[Record]:
    """What each of some thresholds would give."""
    thresholds = np.unique(np.sort(confidences)[:: max(-(-len(hit) // CURVE_POINTS), 1)])
    return [
        {
            "threshold": float(threshold),
            "coverage": _fraction(np.count_nonzero(np.diff(owners[kept], prepend=-1)), rows),
            "precision": _fraction(hit[kept].sum(), kept.sum()),
        }
        for threshold in thresholds
        for kept in [confidences >= threshold]
    ]


def _confusions(
    gold: LabelRows, predicted: LabelRows, hit: Array, answered: Array, labels: list[Label]
) -> list[Record]:
    """Each missed label against each wrong one of its row, or against null if the model abstained."""
    names, width = [*labels, None], len(labels) + 1
    missed = ~np.isin(gold.owners * width + gold.ids, predicted.owners * width + predicted.ids)
    rows, ids = gold.owners[missed], gold.ids[missed].astype(np.int64)
    wrong = LabelRows.of(np.bincount(predicted.owners[~hit], minlength=len(answered)), predicted.ids[~hit])
    instead = wrong.take(rows)
    pairs = np.concatenate([ids[instead.owners] * width + instead.ids, ids[~answered[rows]] * width + len(labels)])
    pairs, counts = np.unique(pairs, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    return [
        {"label": names[pair // width], "prediction": names[pair % width], "rows": count}
        for pair, count in zip(pairs[order].tolist(), counts[order].tolist(), strict=True)
    ]
