"""Fits, calibrates and scores a model of any architecture."""

import json
import time
from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.errors import DataError
from textclf_cli.evaluation.metrics import Outcomes, score
from textclf_cli.models import file
from textclf_cli.models.answers import answers
from textclf_cli.models.architecture import Learner, Rows, Runtime, Scorer, Scores, TrainingSet, architecture
from textclf_cli.models.calibration import Calibration, fit_sigmoids, fit_softmax
from textclf_cli.models.model import Model
from textclf_cli.records.batch import Batch
from textclf_cli.records.decoding import Record
from textclf_cli.records.labels import Label, Labelling, LabelRows, LabelSet, count_spellings
from textclf_cli.records.parallel import ordered_map
from textclf_cli.records.rejects import Rejects
from textclf_cli.text.tokenizer import Tokenizer
from textclf_cli.training.examples import Examples, read_examples, training_set
from textclf_cli.training.holdout import folds
from textclf_cli.training.options import TrainOptions

NO_ROWS = np.zeros(0, np.int64)
HEADLINE = ("rows", "accuracy", "macro_f1", "micro_f1", "ece")


class HeldOut(NamedTuple):
    """Scores of rows by weights that did not learn from them."""

    scores: Scores
    labels: LabelRows
    weights: NDArray[np.float32]


def train_model(
    batches: Iterable[Batch],
    dev_batches: Iterable[Batch] | None,
    options: TrainOptions,
    rejects: Rejects,
    runtime: Runtime,
) -> Model:
    started = time.perf_counter()
    tokenizer = Tokenizer()
    examples = read_examples(batches, options, tokenizer, rejects, runtime)
    data, label_set = training_set(examples, options, tokenizer, runtime)
    labels = list(label_set.labels)
    dev = None if dev_batches is None else _read_dev(dev_batches, data, label_set, options, rejects, runtime)

    max_bytes = None if options.max_size is None else options.max_size - _most_header_bytes(labels, options)
    learner = architecture(options.arch).learner(data, options.seed, max_bytes, runtime)
    scorer, held_out = (
        _fit(learner, data, runtime) if dev is None else _fit_with_dev(learner, data, dev, runtime)
    )
    calibration = _calibrate(held_out, data, options)
    scores = _score(held_out, calibration, data, label_set)

    header = file.Header(
        arch=options.arch,
        labels=labels,
        multi_label=data.task.multi_label,
        text_fields=list(options.text),
        label_field=options.label,
        label_case=options.label_case,
        tokenizer=tokenizer,
        settings=scorer.settings(),
        calibration=calibration,
        training={name: getattr(options, name) for name in ("seed", "weight", "class_weight", "max_size")},
        profile=_profile(data, scores["held_out"]),
    )
    model = Model(header, scorer)
    model.summary = {
        "arch": options.arch,
        "rows": len(data.texts),
        "labels": labels,
        "multi_label": data.task.multi_label,
        "unlabelled": examples.unlabelled,
        "empty": examples.empty,
        "rejected": rejects.count,
        "seconds": round(time.perf_counter() - started, 2),
    } | scores
    return model


def _read_dev(
    batches: Iterable[Batch],
    data: TrainingSet,
    label_set: LabelSet,
    options: TrainOptions,
    rejects: Rejects,
    runtime: Runtime,
) -> tuple[Examples, LabelRows]:
    """Adds labels that only these rows have to `label_set`, where they count as errors."""
    about_dev = replace(runtime, notify=lambda message: runtime.notify(f"--dev: {message}"))
    try:
        dev = read_examples(batches, replace(options, weight=None), data.task.tokenizer, rejects, about_dev)
        label_set.add(count_spellings(dev.labels), options.label_case, about_dev.notify)
    except DataError as error:
        raise DataError(f"{error} (in --dev)") from None
    labels = label_set.number(dev.labels)
    if not data.task.multi_label and (labels.sizes != 1).any():
        raise DataError("--dev has lists of labels, but the training rows have one label each")
    if len(labels.ids) and labels.ids.min() >= data.task.labels:
        raise DataError("--dev has none of the labels of the training rows")
    if shared := int(np.isin(np.concatenate(dev.hashes), data.sources).sum()):
        about_dev.notify(f"{shared:,} of {len(dev.texts):,} texts are in the training rows too")
    return dev, labels


def _fit(learner: Learner, data: TrainingSet, runtime: Runtime) -> tuple[Scorer, HeldOut]:
    fits = folds(data, several=learner.cheap)
    if learner.cheap or not fits:
        fits.insert(0, (np.arange(len(data.texts)), NO_ROWS))

    def fit(index: int) -> tuple[Scorer | None, Scores]:
        scorer = learner.fit(*fits[index], lambda share: runtime.progress("Learning", share / len(fits)))
        return None if index else scorer, scorer.scores([data.texts[row] for row in fits[index][1].tolist()])

    scorers, parts = zip(
        *ordered_map(fit, range(len(fits)), runtime.jobs if learner.cheap else 1), strict=True
    )
    rows = np.concatenate([held for _, held in fits])
    scores = Scores(*map(np.concatenate, zip(*parts, strict=True)))
    return scorers[0], HeldOut(scores, data.labels.take(rows), data.weights[rows])


def _fit_with_dev(
    learner: Learner, data: TrainingSet, dev: tuple[Examples, LabelRows], runtime: Runtime
) -> tuple[Scorer, HeldOut]:
    examples, labels = dev
    scorer = learner.fit(
        np.arange(len(data.texts)), NO_ROWS, lambda share: runtime.progress("Learning", share)
    )
    return scorer, HeldOut(scorer.scores(examples.texts), labels, np.ones(len(examples.texts), np.float32))


def _calibrate(held_out: HeldOut, data: TrainingSet, options: TrainOptions) -> Calibration:
    balanced = options.class_weight == "balanced"
    truth = held_out.labels.dense(max(data.task.labels, held_out.labels.ids.max(initial=0) + 1))
    truth = truth[:, : data.task.labels]
    usable = (held_out.scores.known > 0) & (data.task.multi_label or truth.any(axis=1))
    scores, truth, weights = (
        held_out.scores.values[usable],
        truth[usable],
        held_out.weights[usable].astype(float),
    )
    if data.task.multi_label:
        return fit_sigmoids(scores, truth, weights, each_label=balanced)
    if balanced and len(weights):
        ids = truth.argmax(axis=1)
        weights /= np.bincount(ids, weights)[ids]
        weights /= weights.mean()
    return fit_softmax(scores, truth, weights)


def _score(held_out: HeldOut, calibration: Calibration, data: TrainingSet, label_set: LabelSet) -> Record:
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
    outcomes.add(gold, answers(held_out.scores, calibration, label_set.labels))
    baseline = score(Outcomes(gold, [guess] * len(gold), [None] * len(gold)), label_set)
    figures = {name: baseline[name] for name in ("accuracy", "macro_f1", "micro_f1")}
    return {"held_out": score(outcomes, label_set), "baseline": {"label": commonest} | figures}


def _profile(data: TrainingSet, held_out: Record | None) -> Record:
    quantiles = np.sort(data.lengths)[np.array([5, 25, 50, 75, 95]) * len(data.lengths) // 100].tolist()
    return {
        "rows": len(data.texts),
        "label_rows": np.bincount(data.labels.ids, minlength=data.task.labels).tolist(),
        "tokens": dict(zip(("p5", "p25", "p50", "p75", "p95"), quantiles, strict=True)),
        "held_out": held_out and {name: held_out[name] for name in HEADLINE},
    }


def _most_header_bytes(labels: list[Label], options: TrainOptions) -> int:
    """The names are JSON within JSON. Each label also has a count and three short numbers."""
    return 1500 + 45 * len(labels) + len(json.dumps(json.dumps([labels, asdict(options)])))
