"""Fits, calibrates and scores a model of any architecture."""

import json
import time
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec
import numpy as np

from textclf_cli.errors import DataError, quote
from textclf_cli.evaluation.signals import Unknowns, measure, summarise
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
from textclf_cli.models.model import Model
from textclf_cli.records.batch import Batch
from textclf_cli.records.decoding import Record
from textclf_cli.records.labels import Label, LabelSet
from textclf_cli.records.parallel import ordered_map
from textclf_cli.records.rejects import Rejects
from textclf_cli.text.sources import sketch_of
from textclf_cli.text.stamps import Stamps
from textclf_cli.text.tokenizer import WORDS
from textclf_cli.training.dataset import load_training_set
from textclf_cli.training.examples import as_held_out, read_examples
from textclf_cli.training.holdout import folds
from textclf_cli.training.judging import HEADLINE, fit_calibration, held_out_figures, profile, thin_labels
from textclf_cli.training.options import TrainOptions
from textclf_cli.training.words import common_words

NO_ROWS = np.zeros(0, np.int64)


class Fitted(NamedTuple):
    scorer: Scorer
    rows: Rows  # that it learned from
    held_out: HeldOut
    scores: Scores  # of those, by weights that had not seen them
    unknown_shares: Any


def train_model(
    batches: Iterable[Batch],
    dev_batches: Iterable[Batch] | None,
    options: TrainOptions,
    rejects: Rejects,
    runtime: Runtime,
) -> Model:
    started = time.perf_counter()
    options, examples, data, label_set = load_training_set(batches, options, rejects, runtime)
    labels, tokenizer, balanced = list(label_set.labels), data.task.tokenizer, options.class_weight == "balanced"
    dev = None if dev_batches is None else _read_dev(dev_batches, data, label_set, options, rejects, runtime)

    words, sketch = common_words(data, options.max_size), sketch_of(data.sources, options.max_size)
    overhead = _most_header_bytes(labels, options) + len(tokenizer.learned) + len(words) + len(sketch)
    job = Job(data, options.seed, None if options.max_size is None else options.max_size - overhead, runtime)
    learner = architecture(options.arch).learner(job, options.settings)
    fitted = _fit(learner, data, dev, runtime)
    calibration = fit_calibration(fitted.held_out, fitted.scores, data.task, balanced, learner.may_shift)
    answered = answers(fitted.scores, calibration, labels)
    figures = held_out_figures(fitted.held_out, answered, data, label_set)
    if not learner.cheap and figures["held_out"]:
        figures["naive_bayes"] = _naive_bayes(job, fitted, balanced, label_set)

    promise = options.like and options.like.header.promise
    header = file.Header(
        arch=options.arch,
        labels=labels,
        multi_label=data.task.multi_label,
        text_fields=list(options.text),
        label_field=options.label,
        label_case=options.label_case,
        feature_fields=list(options.feature_fields),
        tokenizer=tokenizer.settings,
        settings=fitted.scorer.settings(),
        calibration=calibration,
        promise=msgspec.structs.replace(promise, thresholds=None) if promise else None,
        training=_recorded(options),
        profile=profile(
            data, figures["held_out"], summarise(measure(fitted.unknown_shares, fitted.scores.tokens, answered))
        ),
    )
    summary = {"arch": options.arch, "rows": len(data.inputs), "labels": labels, "multi_label": data.task.multi_label}
    summary |= {cause: examples.left_out[cause] for cause in ("unlabelled", "empty", "superseded")}
    summary |= {"rejected": rejects.count, "seconds": round(time.perf_counter() - started, 2)}
    summary |= _label_changes(data, labels, options.like, runtime) | learner.facts | figures
    if promise:
        runtime.notify(
            f"the model promises a precision of {promise.precision:g}; run `textclf calibrate` before using it"
        )
    return Model(header, tokenizer, fitted.scorer, words, sketch, summary=summary)


def _read_dev(
    batches: Iterable[Batch],
    data: TrainingSet,
    label_set: LabelSet,
    options: TrainOptions,
    rejects: Rejects,
    runtime: Runtime,
) -> HeldOut:
    about_dev = replace(runtime, notify=lambda message: runtime.notify(f"--dev: {message}"))
    try:
        dev = read_examples(
            batches, replace(options, weight=None, id=None), Stamps(data.task.tokenizer), rejects, about_dev
        )
        held_out = as_held_out(dev, data.task, label_set, options, about_dev)
    except DataError as error:
        raise DataError(f"{error} (in --dev)") from None
    if shared := int(np.isin(dev.lineage.hashes, data.sources).sum()):
        about_dev.notify(f"{shared:,} of {len(dev.labels):,} texts are in the training rows too")
    return held_out


def _fit(learner: Learner, data: TrainingSet, dev: HeldOut | None, runtime: Runtime) -> Fitted:
    def take(rows: Rows) -> HeldOut:
        return HeldOut(data.inputs.take(rows), data.labels.take(rows), data.weights[rows])

    splits = [] if dev else folds(data, several=learner.cheap)
    fits = [(rows, take(held)) for rows, held in splits]
    if learner.cheap or not fits:
        fits.insert(0, (np.arange(len(data.inputs)), dev or take(NO_ROWS)))

    def fit(index: int) -> tuple[Scorer | None, tuple[Any, ...]]:
        scorer = learner.fit(*fits[index], lambda share: runtime.progress("Learning", share / len(fits)))
        inputs = fits[index][1].inputs
        unknowns = Unknowns.of(data.task.tokenizer, scorer.keys, inputs.texts)
        return None if index else scorer, (*scorer.scores(inputs), unknowns.shares)

    scorers, parts = zip(*ordered_map(fit, range(len(fits)), runtime.jobs if learner.cheap else 1), strict=True)
    *scores, unknown_shares = map(np.concatenate, zip(*parts, strict=True))
    held_out = dev or take(np.concatenate([NO_ROWS, *(held for _, held in splits)]))
    return Fitted(scorers[0], fits[0][0], held_out, Scores(*scores), unknown_shares)


def _naive_bayes(job: Job, fitted: Fitted, balanced: bool, label_set: LabelSet) -> Record:
    """What a second's work scores on the same rows, on words whatever the model's tokenizer."""
    data, nb = replace(job.data, task=job.data.task._replace(tokenizer=WORDS)), architecture("nb")
    learner = nb.learner(Job(data, job.seed, None, Runtime(job.runtime.jobs)), nb.settings())
    scores = learner.fit(fitted.rows, fitted.held_out, ignore).scores(fitted.held_out.inputs)
    calibration = fit_calibration(fitted.held_out, scores, data.task, balanced, may_shift=False)
    figures = held_out_figures(fitted.held_out, answers(scores, calibration, label_set.labels), data, label_set)
    return {name: figures["held_out"][name] for name in HEADLINE}


def _label_changes(data: TrainingSet, labels: list[Label], old: Model | None, runtime: Runtime) -> Record:
    changes = {"thin_labels": thin_labels(data, labels)}
    for name, these, those in (("new", labels, old.labels), ("gone", old.labels, labels)) if old else ():
        others = LabelSet(those)
        changes[f"{name}_labels"] = missing = [label for label in these if others.find(label) is None]
        if missing:
            runtime.notify(f"these labels are {name} since the old model: {quote(missing, 300)}")
    return changes


def _recorded(options: TrainOptions) -> Record:
    """The options as they were given, with true in place of a path."""
    values = {name: getattr(options.settings, name) for name in sorted(options.given)}
    values |= {name: True for name in PATH_SETTINGS if values.get(name) not in (None, "english")}
    common = {name: getattr(options, name) for name in ("seed", "weight", "id", "class_weight", "max_size")}
    return common | {"options": values}


def _most_header_bytes(labels: list[Label], options: TrainOptions) -> int:
    """The names are JSON within JSON. Each label also has a count and four short numbers."""
    names = json.dumps([labels, options.text, options.label, options.feature_fields, _recorded(options)])
    return 2200 + 55 * len(labels) + len(json.dumps(names))
