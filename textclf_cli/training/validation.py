"""Calibrates and scores weights on held-out rows, and profiles the training data."""

from dataclasses import replace

import numpy as np

from textclf_cli.core.arrays import Rows
from textclf_cli.data.labelled_rows import LabelledRows, Task
from textclf_cli.data.labels import LabelSet
from textclf_cli.evaluation.metrics import Outcomes, score
from textclf_cli.io.decoding import Record
from textclf_cli.io.label_values import Label, Labelling
from textclf_cli.models.answers import id_of_none_label
from textclf_cli.models.architecture import Scores
from textclf_cli.models.calibration import (
    Calibration,
    fit_sigmoids,
    fit_softmax,
    fit_softmax_sparingly,
)
from textclf_cli.models.damping import with_damping
from textclf_cli.models.top_label import for_best_label
from textclf_cli.training.calibration_weights import calibration_weights
from textclf_cli.training.class_weights import sources_by_label
from textclf_cli.training.numeric_calibration import fit_expectation
from textclf_cli.training.plan import TrainingPlan

HEADLINE = ("rows", "accuracy", "macro_f1", "micro_f1", "ece", "mae", "rmse", "spearman")
THIN_ROWS = 10
MOST_CALIBRATED_SCORES = 1 << 23
LEAST_EXPECTED_ROWS = 7  # a fair sample lacks a label with so many expected rows once in a thousand times


def dev_lacks_a_label(plan: TrainingPlan, none_label: Label | None) -> bool:
    """Whether `--dev` has no row of a label that a fair sample would have, as the first rows of a sorted file do.

    Such rows must not shift or mix the labels, or the model would learn never to give that one.
    """
    data, dev = plan.data, plan.dev
    if dev is None:
        return False
    expected = np.bincount(data.labels.ids, minlength=data.task.labels) * len(dev) / len(data)
    missing = np.setdiff1d(np.flatnonzero(expected >= LEAST_EXPECTED_ROWS), dev.labels.ids)
    return any(label != id_of_none_label(none_label, data.label_names) for label in missing)


def calibrate_as_asked(
    plan: TrainingPlan, held_out: LabelledRows, scores: Scores, none_label: Label | None, may_shift: bool
) -> Calibration:
    """Fits a calibration that favours labels as `--class-weight` and `--none-label` ask."""
    task = plan.data.task
    balanced = plan.options.class_weight == "balanced"
    none_id = id_of_none_label(none_label, plan.data.label_names)
    rows = _calibrating_rows(held_out, scores, task)
    if held_out.numbers is not None:
        bins = np.array(plan.data.label_names, float)
        values = scores.values[rows].astype(float)
        return fit_expectation(values, held_out.numbers[rows], held_out.weights[rows].astype(float), bins)
    if dev_lacks_a_label(plan, none_label):
        return fit_calibration(held_out, scores, task, balanced, may_shift=False)
    if not task.multi_label and len(rows) and (balanced or none_id is not None):
        weights = np.zeros_like(held_out.weights)
        weights[rows] = calibration_weights(held_out.take(rows), scores.values[rows], plan, none_id)
        held_out = replace(held_out, weights=weights)
        return fit_calibration(held_out, scores, task, balanced, may_shift=True, to_favour=True)
    return fit_calibration(held_out, scores, task, balanced, may_shift)


def fit_calibration(
    held_out: LabelledRows, scores: Scores, task: Task, balanced: bool, may_shift: bool, to_favour: bool = False
) -> Calibration:
    """Fits a calibration to held-out scores. With `balanced`, each of several labels a row has its own threshold.

    Labels are shifted only as far as the rows prove, unless the rows were weighted `to_favour` some labels.
    """
    rows = _calibrating_rows(held_out, scores, task)
    labels = held_out.labels.take(rows)
    values = scores.values[rows]
    weights = held_out.weights[rows].astype(float)
    if task.multi_label:
        return fit_sigmoids(values, labels.dense(task.labels), weights, each_label=balanced)
    wanted = held_out.targets(rows)
    if may_shift and not to_favour:
        undamped = fit_softmax_sparingly(values, wanted, weights)
    else:
        undamped = fit_softmax(values, wanted, weights, may_shift)
    damped = with_damping(undamped, values, wanted, weights)
    return for_best_label(damped, values, wanted, weights)


def _calibrating_rows(held_out: LabelledRows, scores: Scores, task: Task) -> Rows:
    """The rows that the model can read and could get right, thinned out if they are too many."""
    rows = np.flatnonzero(scores.known > 0)
    if not task.multi_label:
        rows = rows[held_out.labels.ids[rows] < task.labels]
    return rows[:: len(rows) * task.labels // MOST_CALIBRATED_SCORES + 1]


def held_out_figures(
    held_out: LabelledRows, answered: list[Record], data: LabelledRows, label_set: LabelSet, none_label: Label | None
) -> Record:
    """The model's figures on the held-out rows, and those of always answering the commonest label."""
    if not held_out:
        return {"held_out": None, "baseline": None}
    names = [label_set.labels[id] for id in held_out.labels.ids.tolist()]
    commonest = label_set.labels[np.bincount(data.labels.ids).argmax()]
    gold: list[Labelling] = list(names)
    guess: Labelling = commonest
    if data.task.multi_label:
        bounds = held_out.labels.starts.tolist()
        gold = [names[part] for part in map(slice, bounds, bounds[1:])]
        guess = [commonest]
    outcomes = Outcomes()
    outcomes.add(gold, answered)
    baseline = score(Outcomes(gold, [guess] * len(gold), [None] * len(gold)), label_set, none_label)
    figures = {name: baseline[name] for name in ("accuracy", "macro_f1", "micro_f1")}
    return {"held_out": score(outcomes, label_set, none_label), "baseline": {"label": commonest} | figures}


def profile(data: LabelledRows, held_out: Record | None, signals: Record | None) -> Record:
    """The header's description of the training data, which `inspect` shows and `drift` compares with."""
    quantiles = np.sort(data.lengths)[np.array([5, 25, 50, 75, 95]) * len(data.lengths) // 100].tolist()
    return {
        "rows": len(data.inputs),
        "label_rows": np.bincount(data.labels.ids, minlength=data.task.labels).tolist(),
        "tokens": dict(zip(("p5", "p25", "p50", "p75", "p95"), quantiles, strict=True)),
        "held_out": {name: held_out[name] for name in HEADLINE if name in held_out} if held_out else None,
        "signals": signals,
    }


def thin_labels(data: LabelledRows) -> list[Label]:
    """The labels with too few different texts to learn well. Copies and near-duplicates count once."""
    if data.numbers is not None:  # a bin learns from its neighbours' rows too
        return []
    counts = sources_by_label(data.labels, data.sources)
    return [label for label, count in zip(data.label_names, counts, strict=True) if count < THIN_ROWS]
