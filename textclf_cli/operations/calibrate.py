"""`calibrate`: refits a model's confidence on recent rows, and sets it to abstain for a precision."""

import shlex
from contextlib import closing
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from textclf_cli.abstention.decisions import StoredScores
from textclf_cli.abstention.proof import Prover
from textclf_cli.abstention.sample import SampleReader, TrafficSample, mark_learned
from textclf_cli.core.runtime import Runtime
from textclf_cli.data.label_options import LabelOptions
from textclf_cli.data.labels import LabelCase, LabelSet
from textclf_cli.errors import DataError, UsageError, quote
from textclf_cli.evaluation.signals import Unknowns, measure, summarise
from textclf_cli.evaluation.statistics import binomial_cdf
from textclf_cli.io.decoding import Record
from textclf_cli.io.label_values import Label, label_key
from textclf_cli.io.reading import RecordSource
from textclf_cli.io.rejects import Rejects
from textclf_cli.models.calibration import Calibration, recalibrated
from textclf_cli.models.cascade import USUAL_THRESHOLD, Cascade
from textclf_cli.models.file import PrecisionTarget
from textclf_cli.models.model import Model
from textclf_cli.training.retraining import options_for_reading

USUAL_ASSURANCE = 0.95
# The confidence is refitted with one or two numbers, so a sample of the rows does as well as all.
MOST_SCORES_TO_FIT = 1 << 21
SURPRISING = 0.001  # the chance under which a fall in the out-of-scope rows is not luck


@dataclass(frozen=True)
class CalibrateOptions(LabelOptions):
    """The options of the command. None asks for the model's own."""

    precision: float | None = None
    assurance: float | None = None
    per_label: bool | None = None
    none_label: Label | None = None
    forget_out_of_scope: bool = False
    fallback: Model | None = None
    fallback_below: float | None = None
    text: list[str] | None = None
    label_case: LabelCase | None = None

    def __post_init__(self) -> None:
        if not all(0 < value < 1 for value in (self.precision, self.assurance) if value is not None):
            raise UsageError("--precision and --assurance lie between 0 and 1, such as 0.95")
        if self.fallback_below is not None and not self.fallback:
            raise UsageError("--fallback-below needs --fallback MODEL")


def calibrate(
    model: Model,
    source: RecordSource,
    out_of_scope: RecordSource | None,
    options: CalibrateOptions,
    rejects: Rejects,
    runtime: Runtime,
) -> tuple[Model, Record]:
    """Returns the calibrated model and a summary. An answer to a record of `out_of_scope` counts as a mistake."""
    model.check_classifier("calibrate")
    fallback, old = options.fallback, model.header.promise
    promise = _target(model, options)
    if not promise and (options.assurance or options.per_label is not None or out_of_scope is not None or fallback):
        raise UsageError("--assurance, --per-label, --out-of-scope and --fallback need --precision")
    none_label = _none_label(model, options)
    cascade = _unproved_cascade(model, fallback, options.fallback_below) if fallback else None

    reading = options_for_reading(model, options.text, options, options.label_case, none_label)
    fallback_fields = options.text or (fallback.header.text_fields if fallback else [])
    reader = SampleReader(model, reading, none_label, fallback, fallback_fields)
    traffic = reader.read(source, out_of_scope, rejects, runtime)
    traffic, in_training = mark_learned(traffic, model, fallback, runtime.notify)
    new = traffic.take(np.flatnonzero(~traffic.learned))
    if new.out_of_scope.all():
        raise DataError("every one of these rows is out of scope; give rows with the model's labels too")
    if not options.forget_out_of_scope:
        _check_out_of_scope_kept(new, none_label, [model, fallback] if fallback else [model])
    summary: Record = {"rows": int((~new.out_of_scope).sum()), "out_of_scope": int(new.out_of_scope.sum())}
    # An imported model does not know its training texts, and 0 would claim that these are all new.
    knows_training = bool(model.sketch and (fallback is None or fallback.sketch))
    summary["distinct_texts"] = len(np.unique(new.sources))
    summary["in_training"] = round(in_training, 4) if knows_training else None
    if not knows_training:
        runtime.notify("an imported model does not know its training texts; the result holds only if these are new")

    with closing(StoredScores(model.scores_in_parts(traffic.inputs))) as scores:
        prover = Prover(traffic, scores, runtime.notify)
        model = replace(model, facts={}, summary=None).with_header(
            calibration=_refitted(model, traffic, scores),
            promise=None,
            none_label=_as_remembered(none_label, traffic),
        )
        if promise:
            promise = msgspec.structs.replace(promise, out_of_scope=float(new.out_of_scope.mean()))
            promise, facts = prover.alone(model, promise)
            model, summary = model.with_header(promise=promise), summary | facts
        else:
            marked = prover.answers_of(model)
            summary |= prover.coverage(marked, marked.decisions)
        if promise and cascade:
            proved, summary["with_fallback"] = prover.with_fallback(replace(cascade, first=model), promise)
            model = model.with_header(promise=msgspec.structs.replace(promise, fallback=proved))
        profile = model.header.profile | {"signals": _signals(model, traffic, scores)}
    if old and old.fallback and not fallback:
        runtime.notify("the precision now holds for this model alone; calibrate with --fallback to use one again")
    if not promise and model.none_id is None and traffic.out_of_scope.any():
        runtime.notify("without --precision, this model goes on answering the rows that are out of scope")
    return model.with_header(profile=profile), summary


def _target(model: Model, options: CalibrateOptions) -> PrecisionTarget | None:
    """The precision target that is asked for, filled in from the model's promise, or else the fallback's."""
    old = model.header.promise or (options.fallback.header.promise if options.fallback else None)
    if old is None:
        if options.precision is None:
            return None
        old = PrecisionTarget(options.precision, USUAL_ASSURANCE, per_label=False)
    per_label = old.per_label if options.per_label is None else options.per_label
    return PrecisionTarget(options.precision or old.precision, options.assurance or old.assurance, per_label)


def _none_label(model: Model, options: CalibrateOptions) -> Label | None:
    """The none label that is asked for, or else the model's, or else the fallback's."""
    asked, own = options.none_label, model.header.none_label
    if asked is None:
        return options.fallback.header.none_label if own is None and options.fallback else own
    if model.none_id is not None and LabelSet(model.labels).find(asked) != model.none_id:
        raise UsageError(f"the model learned {quote(own)} as its none label; give these rows that label too")
    return asked


def _as_remembered(none_label: Label | None, traffic: TrafficSample) -> Label | None:
    """The none label as the model or the rows spell it. It is dropped if neither has it."""
    id = None if none_label is None else traffic.label_set.find(none_label)
    return None if id is None else traffic.label_set.labels[id]


def _unproved_cascade(model: Model, fallback: Model, below: float | None) -> Cascade:
    """The pair to calibrate.

    The fallback's own thresholds are dropped: they were proved on all traffic, not on the hard rows that it gets.
    """
    promise = model.header.promise
    if below is None:
        below = promise.fallback.below if promise and promise.fallback else USUAL_THRESHOLD
    return Cascade(model, fallback.with_header(promise=None), ("", ""), below)


def _check_out_of_scope_kept(traffic: TrafficSample, none_label: Label | None, models: list[Model]) -> None:
    """Refuses a sample that lacks the out-of-scope rows of real traffic. It would prove a precision that is false."""
    before = max(model.header.promise.out_of_scope if model.header.promise else 0 for model in models)
    count, rows = int(traffic.out_of_scope.sum()), len(traffic)
    collapsed = count < rows * before / 2 and binomial_cdf(count, rows, before) < SURPRISING
    missing = count == 0 and (before > 0 or none_label is not None)
    if not (collapsed or missing):
        return
    if before:
        cause = (
            f"{before:.1%} of the rows were out of scope at the last calibration, but {count:,} of these {rows:,} are"
        )
    else:
        cause = f"none of these rows has the none label {quote(none_label)}"
    named = "--none-label LABEL" if none_label is None else f"the label {shlex.quote(label_key(none_label))}"
    raise DataError(
        f"{cause}; give such rows with {named} or in --out-of-scope FILE, "
        "or pass --forget-out-of-scope if real traffic no longer has them"
    )


def _refitted(model: Model, traffic: TrafficSample, scores: StoredScores) -> Calibration:
    """The calibration refitted on one row of each text, or on as many of those as there is room for."""
    labels = len(model.labels)
    room = MOST_SCORES_TO_FIT // labels
    usable = np.concatenate([part.known > 0 for _, part in scores]) & ~traffic.learned
    if not model.header.multi_label:
        usable &= traffic.labels.ids < labels
    candidates = np.flatnonzero(usable)
    _, firsts = np.unique(traffic.sources[candidates], return_index=True)  # in order of hash, so a fair sample
    sampled = np.zeros(len(traffic), bool)
    sampled[candidates[firsts[:room]]] = True
    values = np.concatenate([part.values[sampled[rows]] for rows, part in scores])
    return recalibrated(model.header.calibration, values, traffic.labels.take(np.flatnonzero(sampled)).dense(labels))


def _signals(model: Model, traffic: TrafficSample, scores: StoredScores) -> Record | None:
    """What `drift` compares later traffic with."""
    parts = []
    for rows, part in scores:
        unknowns = Unknowns.of(model.tokenizer, model.scorer.keys, traffic.inputs.texts[rows])
        parts.append(measure(unknowns.shares, unknowns.sizes, model.answers(part)))
    return summarise({name: np.concatenate([part[name] for part in parts])[~traffic.learned] for name in parts[0]})
