"""Calibrates and scores weights on held-out rows, and profiles the training data."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from textclf_cli.evaluation.metrics import Outcomes, score
from textclf_cli.models.architecture import HeldOut, Scores, Task, TrainingSet
from textclf_cli.models.calibration import Calibration, fit_sigmoids, fit_softmax
from textclf_cli.models.damping import with_damping
from textclf_cli.models.targets import targets
from textclf_cli.records.decoding import Record
from textclf_cli.records.labels import Label, Labelling, LabelSet
from textclf_cli.training.class_weights import calibration_weights

HEADLINE = ("rows", "accuracy", "macro_f1", "micro_f1", "ece")
THIN_ROWS = 10
MOST_CALIBRATED_SCORES = 1 << 23


def label_totals(data: TrainingSet) -> NDArray[Any]:
    """The weight that training gives to each label."""
    return np.bincount(data.labels.ids, data.weights[data.labels.owners], data.task.labels)


def fit_calibration(
    held_out: HeldOut, scores: Scores, task: Task, balanced: bool, may_shift: bool, totals: NDArray[Any] | None = None
) -> Calibration:
    """Fits a calibration to held-out scores. With `balanced`, the labels count in the proportions of `totals`."""
    rows = np.flatnonzero(scores.known > 0)
    if not task.multi_label:
        rows = rows[held_out.labels.ids[rows] < task.labels]
    rows = rows[:: len(rows) * task.labels // MOST_CALIBRATED_SCORES + 1]
    labels, values, weights = held_out.labels.take(rows), scores.values[rows], held_out.weights[rows].astype(float)
    truth = labels.dense(task.labels)
    if task.multi_label:
        return fit_sigmoids(values, truth, weights, each_label=balanced)
    if balanced and totals is not None and len(weights):
        weights = calibration_weights(weights, labels.ids, values, totals)
    wanted = targets(labels, held_out.soft and held_out.soft.take(rows), task.labels, False)
    calibration = fit_softmax(values, wanted, weights, shift=may_shift or balanced)
    return with_damping(calibration, values, wanted, weights)


def held_out_figures(
    held_out: HeldOut, answered: list[Record], data: TrainingSet, label_set: LabelSet, none_label: Label | None
) -> Record:
    """The model's figures on the held-out rows, and those of always answering the commonest label."""
    if not len(held_out.weights):
        return {"held_out": None, "baseline": None}
    names = [label_set.labels[id] for id in held_out.labels.ids.tolist()]
    commonest = label_set.labels[np.bincount(data.labels.ids).argmax()]
    gold: list[Labelling] = list(names)
    guess: Labelling = commonest
    if data.task.multi_label:
        bounds = held_out.labels.starts.tolist()
        gold, guess = [names[part] for part in map(slice, bounds, bounds[1:])], [commonest]
    outcomes = Outcomes()
    outcomes.add(gold, answered)
    baseline = score(Outcomes(gold, [guess] * len(gold), [None] * len(gold)), label_set, none_label)
    figures = {name: baseline[name] for name in ("accuracy", "macro_f1", "micro_f1")}
    return {"held_out": score(outcomes, label_set, none_label), "baseline": {"label": commonest} | figures}


def profile(data: TrainingSet, held_out: Record | None, signals: Record | None) -> Record:
    quantiles = np.sort(data.lengths)[np.array([5, 25, 50, 75, 95]) * len(data.lengths) // 100].tolist()
    return {
        "rows": len(data.inputs),
        "label_rows": np.bincount(data.labels.ids, minlength=data.task.labels).tolist(),
        "tokens": dict(zip(("p5", "p25", "p50", "p75", "p95"), quantiles, strict=True)),
        "held_out": held_out and {name: held_out[name] for name in HEADLINE},
        "signals": signals,
    }


def thin_labels(data: TrainingSet, labels: list[Label]) -> list[Label]:
    """Those with too few rows to learn well. Copies do not count."""
    counted = data.originals[data.labels.owners] if data.originals.any() else None
    counts = np.bincount(data.labels.ids, counted, len(labels))
    return [label for label, count in zip(labels, counts, strict=True) if count < THIN_ROWS]
