"""Makes a model, with its summary, of labelled records."""

import time
from collections.abc import Iterable
from dataclasses import replace

import msgspec

from textclf_cli.errors import quote
from textclf_cli.evaluation.signals import measure, summarise
from textclf_cli.models import file
from textclf_cli.models.answers import answers
from textclf_cli.models.architecture import Job, Runtime, TrainingSet, architecture, ignore
from textclf_cli.models.model import Model
from textclf_cli.records.batch import Batch
from textclf_cli.records.decoding import Record
from textclf_cli.records.labels import Label, LabelSet
from textclf_cli.records.rejects import Rejects
from textclf_cli.text.tokenizer import WORDS
from textclf_cli.training.dataset import Dataset, load_dataset
from textclf_cli.training.fitting import Fitted, fit
from textclf_cli.training.judging import HEADLINE, fit_calibration, held_out_figures, label_totals, profile, thin_labels
from textclf_cli.training.options import AUTO, Invocation, TrainOptions


def train_model(
    batches: Iterable[Batch],
    dev_batches: Iterable[Batch] | None,
    options: TrainOptions,
    rejects: Rejects,
    runtime: Runtime,
    invocation: Invocation,
) -> Model:
    started = time.monotonic()
    if options.arch == AUTO:
        from textclf_cli.training.search import search  # it is slow to import

        dataset, fitted, found = search(batches, dev_batches, options, rejects, runtime, invocation)
    else:
        dataset = load_dataset(batches, dev_batches, options, rejects, runtime)[0]
        fitted, found = fit(dataset, runtime), {}
    model = _assemble(dataset, fitted, runtime)
    timed = {"rejected": rejects.count, "seconds": round(time.monotonic() - started, 2)}
    return replace(model, summary=(model.summary or {}) | timed | found)


def _assemble(dataset: Dataset, fitted: Fitted, runtime: Runtime) -> Model:
    options, data, labels = dataset.options, dataset.data, dataset.data.label_names
    answered = answers(fitted.scores, fitted.calibration, labels, none_label=fitted.none_label)
    figures = held_out_figures(fitted.held_out, answered, data, dataset.label_set, fitted.none_label)
    if not fitted.cheap and figures["held_out"]:
        figures["naive_bayes"] = _naive_bayes(dataset, fitted)

    promise = options.like and options.like.header.promise
    header = file.Header(
        arch=options.arch,
        labels=labels,
        multi_label=data.task.multi_label,
        text_fields=list(options.text),
        label_field=options.label,
        label_case=options.label_case,
        feature_fields=list(options.feature_fields),
        tokenizer=data.task.tokenizer.settings,
        settings=fitted.scorer.settings(),
        calibration=fitted.calibration,
        promise=msgspec.structs.replace(promise, thresholds=None) if promise else None,
        none_label=fitted.none_label,
        training=options.recorded(),
        profile=profile(
            data, figures["held_out"], summarise(measure(fitted.unknown_shares, fitted.scores.tokens, answered))
        ),
    )
    summary = {"arch": options.arch, "rows": len(data.inputs), "labels": labels, "multi_label": data.task.multi_label}
    summary |= dataset.counts | _label_changes(data, labels, options.like, runtime) | fitted.facts | figures
    if fitted.none_label is not None:
        summary["none_label"] = fitted.none_label
        if LabelSet(labels).find(fitted.none_label) is None:
            runtime.notify(f"no training row has the label {quote(fitted.none_label)}, so it is not learned")
    if promise:
        runtime.notify(
            f"the model promises a precision of {promise.precision:g}; run `textclf calibrate` before using it"
        )
    return Model(header, data.task.tokenizer, fitted.scorer, fitted.words, fitted.sketch, summary=summary)


def _naive_bayes(dataset: Dataset, fitted: Fitted) -> Record:
    """What a second's work scores on the same rows, on words whatever the model's tokenizer."""
    job, held_out, nb = fitted.job, fitted.held_out, architecture("nb")
    data = replace(job.data, task=job.data.task._replace(tokenizer=WORDS))
    runtime = Runtime(job.runtime.jobs, memory=job.runtime.memory // 3)  # the network has the rest
    learner = nb.learner(Job(data, job.seed, None, runtime), nb.settings())
    scores = learner.fit(fitted.rows, held_out, ignore).scores(held_out.inputs)
    calibration = fit_calibration(
        held_out, scores, data.task, dataset.options.class_weight == "balanced", False, label_totals(data)
    )
    label_set = dataset.label_set
    figures = held_out_figures(
        held_out, answers(scores, calibration, data.label_names), data, label_set, fitted.none_label
    )
    return {name: figures["held_out"][name] for name in HEADLINE}


def _label_changes(data: TrainingSet, labels: list[Label], old: Model | None, runtime: Runtime) -> Record:
    changes = {"thin_labels": thin_labels(data, labels)}
    for name, these, those in (("new", labels, old.labels), ("gone", old.labels, labels)) if old else ():
        others = LabelSet(those)
        changes[f"{name}_labels"] = missing = [label for label in these if others.find(label) is None]
        if missing:
            runtime.notify(f"these labels are {name} since the old model: {quote(missing, 300)}")
    return changes
