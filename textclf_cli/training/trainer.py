"""Fits, calibrates and scores a model of any architecture."""

import json
import time
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from textclf_cli.errors import DataError
from textclf_cli.evaluation.metrics import Outcomes, score
from textclf_cli.models import file
from textclf_cli.models.answers import answers
from textclf_cli.models.architecture import (
    PATH_SETTINGS,
    HeldOut,
    Job,
    Learner,
    Rows,
    Runtime,
    Scorer,
    Scores,
    TrainingSet,
    architecture,
    ignore,
)
from textclf_cli.models.calibration import Calibration, fit_sigmoids, fit_softmax
from textclf_cli.models.model import Model
from textclf_cli.records.batch import Batch
from textclf_cli.records.decoding import Record
from textclf_cli.records.labels import Label, Labelling, LabelSet, count_spellings
from textclf_cli.records.parallel import ordered_map
from textclf_cli.records.rejects import Rejects
from textclf_cli.text.sources import linked
from textclf_cli.text.stamps import Stamps
from textclf_cli.text.tokenizer import WORDS
from textclf_cli.training.dataset import settle_tokenizer, training_set
from textclf_cli.training.examples import read_examples, with_text_fields
from textclf_cli.training.holdout import folds
from textclf_cli.training.options import TrainOptions
from textclf_cli.training.words import common_words

NO_ROWS = np.zeros(0, np.int64)
HEADLINE = ("rows", "accuracy", "macro_f1", "micro_f1", "ece")


def train_model(
    batches: Iterable[Batch],
    dev_batches: Iterable[Batch] | None,
    options: TrainOptions,
    rejects: Rejects,
    runtime: Runtime,
) -> Model:
    started = time.perf_counter()
    named = None if options.tokenizer.must_learn else options.tokenizer.ready(architecture(options.arch).tokenizer)
    options, batches = with_text_fields(options, batches)
    examples = read_examples(batches, options, Stamps(named or WORDS), rejects, runtime)
    tokenizer = settle_tokenizer(examples, options, named)
    data, label_set = training_set(examples, options, tokenizer, runtime)
    labels = list(label_set.labels)
    dev = None if dev_batches is None else _read_dev(dev_batches, data, label_set, options, rejects, runtime)

    words = common_words(data, options.max_size)
    overhead = _most_header_bytes(labels, options) + len(tokenizer.learned) + len(words)
    max_bytes = None if options.max_size is None else options.max_size - overhead
    learner = architecture(options.arch).learner(Job(data, options.seed, max_bytes, runtime), options.settings)
    scorer, rows, held_out, held_scores = _fit(learner, data, dev, runtime)
    calibration = _calibrate(held_out, held_scores, data, options, learner.may_shift)
    scores = _score(held_out, answers(held_scores, calibration, labels), data, label_set)
    if not learner.cheap and scores["held_out"]:
        scores["naive_bayes"] = _naive_bayes(
            Job(data, options.seed, None, Runtime(runtime.jobs)), rows, held_out, options, label_set
        )

    header = file.Header(
        arch=options.arch,
        labels=labels,
        multi_label=data.task.multi_label,
        text_fields=list(options.text),
        label_field=options.label,
        label_case=options.label_case,
        tokenizer=tokenizer.settings,
        settings=scorer.settings(),
        calibration=calibration,
        training={name: getattr(options, name) for name in ("seed", "weight", "class_weight", "max_size")}
        | _recorded(options),
        feature_fields=list(options.feature_fields),
        profile=_profile(data, scores["held_out"]),
    )
    summary = {
        "arch": options.arch,
        "rows": len(data.inputs),
        "labels": labels,
        "multi_label": data.task.multi_label,
        "unlabelled": examples.unlabelled,
        "empty": examples.empty,
        "rejected": rejects.count,
        "seconds": round(time.perf_counter() - started, 2),
    }
    return Model(header, tokenizer, scorer, words, summary=summary | learner.facts | scores)


def _read_dev(
    batches: Iterable[Batch],
    data: TrainingSet,
    label_set: LabelSet,
    options: TrainOptions,
    rejects: Rejects,
    runtime: Runtime,
) -> HeldOut:
    """Adds labels that only these rows have to `label_set`, where they count as errors."""
    about_dev = replace(runtime, notify=lambda message: runtime.notify(f"--dev: {message}"))
    try:
        dev = read_examples(batches, replace(options, weight=None), Stamps(data.task.tokenizer), rejects, about_dev)
        label_set.add(count_spellings(dev.labels), options.label_case, about_dev.notify)
    except DataError as error:
        raise DataError(f"{error} (in --dev)") from None
    labels = label_set.number(dev.labels)
    if not data.task.multi_label and (labels.sizes != 1).any():
        raise DataError("--dev has lists of labels, but the training rows have one label each")
    if len(labels.ids) and labels.ids.min() >= data.task.labels:
        raise DataError("--dev has none of the labels of the training rows")
    if shared := int(np.isin(linked(dev.lineages).hashes, data.sources).sum()):
        about_dev.notify(f"{shared:,} of {len(dev.texts):,} texts are in the training rows too")
    return HeldOut(dev.inputs, labels, np.ones(len(dev.texts), np.float32))


def _fit(
    learner: Learner, data: TrainingSet, dev: HeldOut | None, runtime: Runtime
) -> tuple[Scorer, Rows, HeldOut, Scores]:
    """The model's weights and the rows that they learned from; other rows, scored by weights that had not seen them."""

    def take(rows: Rows) -> HeldOut:
        return HeldOut(data.inputs.take(rows), data.labels.take(rows), data.weights[rows])

    splits = [] if dev else folds(data, several=learner.cheap)
    fits = [(rows, take(held)) for rows, held in splits]
    if learner.cheap or not fits:
        fits.insert(0, (np.arange(len(data.inputs)), dev or take(NO_ROWS)))

    def fit(index: int) -> tuple[Scorer | None, Scores]:
        scorer = learner.fit(*fits[index], lambda share: runtime.progress("Learning", share / len(fits)))
        return None if index else scorer, scorer.scores(fits[index][1].inputs)

    scorers, parts = zip(*ordered_map(fit, range(len(fits)), runtime.jobs if learner.cheap else 1), strict=True)
    held_out = dev or take(np.concatenate([NO_ROWS, *(held for _, held in splits)]))
    return scorers[0], fits[0][0], held_out, Scores(*map(np.concatenate, zip(*parts, strict=True)))


def _calibrate(
    held_out: HeldOut, held_scores: Scores, data: TrainingSet, options: TrainOptions, may_shift: bool
) -> Calibration:
    balanced = options.class_weight == "balanced"
    truth = held_out.labels.dense(data.task.labels)
    usable = (held_scores.known > 0) & (data.task.multi_label or truth.any(axis=1))
    scores, truth, weights = (
        held_scores.values[usable],
        truth[usable],
        held_out.weights[usable].astype(float),
    )
    if data.task.multi_label:
        return fit_sigmoids(scores, truth, weights, each_label=balanced)
    if balanced and len(weights):
        ids = truth.argmax(axis=1)
        weights /= np.bincount(ids, weights)[ids]
        weights /= weights.mean()
    return fit_softmax(scores, truth, weights, shift=may_shift or balanced)


def _score(held_out: HeldOut, answered: list[Record], data: TrainingSet, label_set: LabelSet) -> Record:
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
    baseline = score(Outcomes(gold, [guess] * len(gold), [None] * len(gold)), label_set)
    figures = {name: baseline[name] for name in ("accuracy", "macro_f1", "micro_f1")}
    return {"held_out": score(outcomes, label_set), "baseline": {"label": commonest} | figures}


def _naive_bayes(job: Job, rows: Rows, held_out: HeldOut, options: TrainOptions, label_set: LabelSet) -> Record:
    """What a second's work scores on the same rows, on words whatever the model's tokenizer."""
    data, nb = replace(job.data, task=job.data.task._replace(tokenizer=WORDS)), architecture("nb")
    scores = nb.learner(job._replace(data=data), nb.settings()).fit(rows, held_out, ignore).scores(held_out.inputs)
    answered = answers(scores, _calibrate(held_out, scores, data, options, False), label_set.labels)
    figures = _score(held_out, answered, data, label_set)["held_out"]
    return {name: figures[name] for name in HEADLINE}


def _recorded(options: TrainOptions) -> Record:
    """The architecture's options as they were given, with true in place of a path."""
    values = {name: getattr(options.settings, name) for name in sorted(options.given)}
    return {"options": values | {name: True for name in PATH_SETTINGS if values.get(name) not in (None, "english")}}


def _profile(data: TrainingSet, held_out: Record | None) -> Record:
    quantiles = np.sort(data.lengths)[np.array([5, 25, 50, 75, 95]) * len(data.lengths) // 100].tolist()
    return {
        "rows": len(data.inputs),
        "label_rows": np.bincount(data.labels.ids, minlength=data.task.labels).tolist(),
        "tokens": dict(zip(("p5", "p25", "p50", "p75", "p95"), quantiles, strict=True)),
        "held_out": held_out and {name: held_out[name] for name in HEADLINE},
    }


def _most_header_bytes(labels: list[Label], options: TrainOptions) -> int:
    """The names are JSON within JSON. Each label also has a count and three short numbers."""
    return (
        1900
        + 45 * len(labels)
        + len(
            json.dumps(
                json.dumps(
                    [labels, options.text, options.label, options.weight, options.feature_fields, _recorded(options)]
                )
            )
        )
    )
