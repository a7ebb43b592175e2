"""Makes a model, with its summary, of labelled records."""

import time
from collections.abc import Iterable
from dataclasses import replace

import msgspec

from textclf_cli.core.runtime import Runtime
from textclf_cli.data.labels import LabelSet
from textclf_cli.errors import quote
from textclf_cli.evaluation.signals import measure, summarise
from textclf_cli.io.batch import Batch
from textclf_cli.io.decoding import Record
from textclf_cli.io.label_values import Label
from textclf_cli.io.reading import RecordSource
from textclf_cli.io.rejects import Rejects
from textclf_cli.models import file
from textclf_cli.models.answers import answers
from textclf_cli.models.model import Model
from textclf_cli.training.fitting import Fitted, fit
from textclf_cli.training.naive_bayes_baseline import naive_bayes_figures
from textclf_cli.training.never_given import labels_never_given
from textclf_cli.training.numeric_figures import numeric_figures
from textclf_cli.training.options import AUTO, Invocation, TrainOptions
from textclf_cli.training.plan import TrainingPlan, read_plan
from textclf_cli.training.reading import fast_schema
from textclf_cli.training.unlabelled import learns_from_names, may_learn_from_names, report_names_without_rows
from textclf_cli.training.validation import held_out_figures, profile, thin_labels


def train(
    source: RecordSource,
    options: TrainOptions,
    rejects: Rejects,
    runtime: Runtime,
    dev: RecordSource | None = None,
    invocation: Invocation | None = None,
) -> Model:
    """Learns a model from labelled records. It is calibrated and scored on `dev`, or else on rows held out.

    `invocation` completes the command that a search reports for its winner.
    """
    batches = source.batches(fast_schema(options))
    dev_batches = None if dev is None else dev.batches(fast_schema(options.for_dev()))
    started = time.monotonic()
    found: Record = {}  # by a search
    from_names = None
    if options.arch == AUTO:
        from textclf_cli.training.search import search  # it is slow to import

        plan, fitted, found = search(batches, dev_batches, options, rejects, runtime, invocation or Invocation())
    else:
        plan, fitted, from_names = _read_and_fit(batches, dev_batches, options, rejects, runtime)
    model = _assemble(plan, fitted, runtime, from_names)
    timed = {"rejected": rejects.count, "seconds": round(time.monotonic() - started, 2)}
    return replace(model, summary=(model.summary or {}) | timed | found)


def _read_and_fit(
    batches: Iterable[Batch],
    dev_batches: Iterable[Batch] | None,
    options: TrainOptions,
    rejects: Rejects,
    runtime: Runtime,
) -> tuple[TrainingPlan, Fitted, Record | None]:
    """Fits the one architecture that the options name. The record is what `fit_from_names` found, if it ran."""
    with_pool = may_learn_from_names(options)
    plan, raw = read_plan(batches, dev_batches, options, rejects, runtime, with_pool=with_pool)
    if learns_from_names(raw, options):
        from textclf_cli.training.from_names import fit_from_names  # it is slow to import

        return fit_from_names(plan, raw, runtime)
    if with_pool:
        report_names_without_rows(raw, options, runtime.notify)
    del raw  # the fit needs the memory
    return plan, fit(plan, runtime), None


def _assemble(plan: TrainingPlan, fitted: Fitted, runtime: Runtime, from_names: Record | None = None) -> Model:
    """Puts the fitted weights, their header and the summary together. `from_names` is what `fit_from_names` found."""
    options = plan.options
    data = plan.data
    labels = plan.data.label_names
    if options.numeric:
        answered, figures = numeric_figures(fitted)
    else:
        answered = answers(fitted.scores, fitted.calibration, labels, none_label=fitted.none_label)
        figures = held_out_figures(fitted.held_out, answered, data, plan.label_set, fitted.none_label)
    if from_names and "not_scored" in from_names:  # the held-out rows have only the teacher's labels
        figures = dict.fromkeys(figures)
    if not (from_names or options.numeric or fitted.cross_validates) and figures["held_out"]:
        figures["naive_bayes"] = naive_bayes_figures(plan, fitted)

    signals = summarise(measure(fitted.unknown_fractions, fitted.scores.tokens, answered))
    promise = options.like.header.promise if options.like else None
    described = profile(data, figures["held_out"], signals)
    if from_names:
        described["pseudo_labelled"] = from_names["pseudo_labelled"]
    header = file.Header(
        arch=options.arch,
        labels=labels,
        multi_label=data.task.multi_label,
        text_fields=list(options.text),
        label_field=options.label if isinstance(options.label, str) else list(options.label),
        label_case=options.label_case,
        feature_fields=list(options.feature_fields),
        tokenizer=data.task.tokenizer.settings,
        settings=fitted.scorer.settings(),
        calibration=fitted.calibration,
        promise=msgspec.structs.replace(promise, thresholds=None) if promise else None,
        none_label=fitted.none_label,
        numeric=options.numeric,
        training=options.recorded(),
        profile=described,
    )
    summary: Record = {
        "arch": options.arch,
        "rows": len(data.inputs),
        "labels": labels,
        "multi_label": data.task.multi_label,
    }
    summary |= plan.counts | {"thin_labels": [] if from_names else thin_labels(data)}
    if options.like and not options.numeric:
        summary |= _label_changes(labels, options.like.labels, runtime)
    if not options.numeric:
        summary |= _label_facts(fitted, runtime, from_names)
    summary |= fitted.facts | figures | (from_names or {})
    if promise:
        runtime.notify(
            f"the model has a precision target of {promise.precision:g}; run `textclf calibrate` before using it"
        )
    return Model(header, data.task.tokenizer, fitted.scorer, fitted.words, fitted.sketch, summary=summary)


def _label_facts(fitted: Fitted, runtime: Runtime, from_names: Record | None) -> Record:
    """The summary's fields for the none label and for labels that are never given, with their notices."""
    if from_names and "not_scored" in from_names:
        never = [one["label"] for one in from_names["label_shares"] if not one["share"]]
        finding = "no text was given {}"
    else:
        never = labels_never_given(fitted)
        finding = "the model never gave {} when it was scored"
    if never:
        which = "this label" if len(never) == 1 else f"these {len(never):,} labels"
        runtime.notify(f"{finding.format(which)}: {quote(never, 300)}")
    if fitted.none_label is None:
        return {"labels_never_given": never}
    if LabelSet(fitted.job.data.label_names).find(fitted.none_label) is None:
        runtime.notify(f"no training row has the none label {quote(fitted.none_label)}, so it is not learned")
    return {"labels_never_given": never, "none_label": fitted.none_label}


def _label_changes(labels: list[Label], old_labels: list[Label], runtime: Runtime) -> Record:
    """The summary's fields for the labels that are new or gone since the old model, with their notices."""
    changes = {}
    for name, these, those in (("new", labels, old_labels), ("gone", old_labels, labels)):
        others = LabelSet(those)
        missing = [label for label in these if others.find(label) is None]
        changes[f"{name}_labels"] = missing
        if missing:
            runtime.notify(f"these labels are {name} since the old model: {quote(missing, 300)}")
    return changes
