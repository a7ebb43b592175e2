"""The functions that make a model, or report on a model or on labelled records."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from textclf_cli.api.arguments import Data, make_options, make_runtime, open_fallback, open_texts
from textclf_cli.core.keywords import checks_keywords
from textclf_cli.core.runtime import Runtime
from textclf_cli.data.label_options import LabelOptions
from textclf_cli.data.labels import LabelCase
from textclf_cli.errors import UsageError
from textclf_cli.evaluation.gates import Gate
from textclf_cli.io.decoding import Record
from textclf_cli.io.frames import Fields, open_data
from textclf_cli.io.rejects import Rejects
from textclf_cli.io.writing import ListWriter
from textclf_cli.models.model import Model
from textclf_cli.operations import audit as auditing
from textclf_cli.operations import calibrate as calibrating
from textclf_cli.operations import drift as drifting
from textclf_cli.operations import evaluate as evaluating
from textclf_cli.operations import train as training
from textclf_cli.operations.checks import ModelOrPath, open_model
from textclf_cli.training.keywords import options_from_keywords


def train(
    records: Data,
    *,
    dev: Data = None,
    like: ModelOrPath | None = None,
    memory: str | int | None = None,
    jobs: int | None = None,
    device: str = "auto",
    **options: Any,
) -> Model:
    """Trains a model on labelled records. Keywords are the options of `textclf train`, with _ for -.

    With `label_names` (a list, a dict of descriptions, or a path) the records need no labels, and may be strings.
    """
    return train_with(make_runtime(jobs, device, memory), records, dev, options | {"like": like})


def train_with(runtime: Runtime, records: Data, dev: Data, options: dict[str, Any]) -> Model:
    """`train`, for a caller that has made its own runtime."""
    like = options.get("like")
    old = None if like is None else open_model(like, replace(runtime, device="cpu"))
    chosen = options_from_keywords(options | {"like": old})
    dev_source = None if dev is None else open_data(dev)
    source = open_texts(records, chosen.text or None) if chosen.label_names else open_data(records)
    model = training.train(source, chosen, Rejects(), runtime, dev_source)
    return replace(model, device=runtime.device)


def calibrate(
    model: ModelOrPath,
    records: Data,
    *,
    out_of_scope: Data = None,
    fallback: ModelOrPath | None = None,
    memory: str | int | None = None,
    jobs: int | None = None,
    **options: Any,
) -> Model:
    """A new model, refitted on recent labelled records. Its `summary` is the record that `textclf calibrate` writes."""
    runtime = make_runtime(jobs, memory=memory)
    model = open_model(model, runtime)
    if fallback is not None:
        options["fallback"] = open_fallback(fallback, runtime)
    chosen = make_options(calibrating.CalibrateOptions, options, calibrate)
    to_refuse = None if out_of_scope is None else open_texts(out_of_scope, chosen.text, model)
    calibrated, summary = calibrating.calibrate(model, open_data(records), to_refuse, chosen, Rejects(), runtime)
    return replace(calibrated, facts={}, summary=summary)  # the facts were about the old model's file


def evaluate(
    model: ModelOrPath | Sequence[ModelOrPath] | None,
    records: Data,
    *,
    against: ModelOrPath | None = None,
    allow_drop: bool = False,
    min: Mapping[str, float] | None = None,
    max: Mapping[str, float] | None = None,
    jobs: int | None = None,
    **options: Any,
) -> Record:
    """The record that `textclf eval` writes. With None for the model, it scores the predictions in the records.

    `min` and `max` are gates, such as {"accuracy": 0.9}. One that is not met, or a significant drop `against` an old
    model, raises a GateError whose `report` is the record. `nested` stands for `--from`.
    A list of models gives the record of several `-m`.
    """
    runtime = make_runtime(jobs)
    gates = _gates("min", min) + _gates("max", max)
    named = _named_models(model, runtime)
    new = named[0][1] if named else None
    old = None if against is None else open_model(against, runtime)
    chosen = make_options(evaluating.EvaluateOptions, options | {"against": old}, evaluate)
    if new is None and (chosen.text or chosen.min_confidence or old):
        raise UsageError("text, min_confidence and against need a model")
    if new is not None and chosen.nested is not None:
        raise UsageError("nested is for records that hold predictions; pass None for the model")
    if old is None and (chosen.alpha or allow_drop):
        raise UsageError("alpha and allow_drop need a model to compare with, in against")

    if isinstance(model, list | tuple):
        report = evaluating.evaluate_several(named, open_data(records), chosen, Rejects(), runtime)
    else:
        report = evaluating.evaluate(new, open_data(records), chosen, Rejects(), runtime)
    evaluating.check_verdicts(evaluating.judge(report, gates, new, old, allow_drop), report)
    return report


def _named_models(models: Any, runtime: Runtime) -> list[tuple[str, Model]]:
    """None, one model or a list of them, each with its name: its file, or else its place in the list."""
    if models is None:
        return []
    listed = models if isinstance(models, list | tuple) else [models]
    if not listed:
        raise UsageError("the list of models is empty; pass None to score the predictions in the records")
    opened = [open_model(one, runtime) for one in listed]
    names = [f"model {n}" if isinstance(one, Model) else str(one) for n, one in enumerate(listed, 1)]
    return list(zip(names, opened, strict=True))


def _gates(kind: str, bounds: Mapping[str, float] | None) -> list[Gate]:
    if not isinstance(bounds, Mapping | None):
        raise UsageError(f'{kind} takes a dict of metrics and their bounds, such as {{"accuracy": 0.9}}')
    return [Gate.parse(kind, f"{metric}={bound}") for metric, bound in (bounds or {}).items()]


def drift(model: ModelOrPath, texts: Data, *, baseline: Data = None, jobs: int | None = None, **options: Any) -> Record:
    """The record that `textclf drift` writes. Its field `drift` says whether the texts have changed."""
    runtime = make_runtime(jobs)
    model = open_model(model, runtime)
    chosen = make_options(drifting.DriftOptions, options, drift)
    earlier = None if baseline is None else open_texts(baseline, chosen.text, model)
    return drifting.drift(model, open_texts(texts, chosen.text, model), earlier, chosen, Rejects(), runtime)


def audit(
    records: Data,
    *,
    test: Data = None,
    text: Fields = None,
    label_case: LabelCase | None = None,
    id: str | None = None,
    into: str | None = None,
    overwrite: bool = False,
    seed: int = 0,
    memory: str | int | None = None,
    jobs: int | None = None,
    **label_options: Any,
) -> tuple[list[Record], Record]:
    """The records that `textclf audit` finds doubtful, and its report."""
    labels = make_options(LabelOptions, label_options, audit).given_label_options()
    chosen = options_from_keywords({"text": text, "label_case": label_case, "id": id, "seed": seed} | labels)
    runtime = make_runtime(jobs, memory=memory)
    held_back = None if test is None else open_texts(test, text)
    found = auditing.audit(
        open_data(records), chosen, Rejects(), runtime, test=held_back, into=into, overwrite=overwrite
    )
    output = ListWriter()
    output.write(found.records)
    return output.records, found.report


@checks_keywords
def inspect(model: ModelOrPath) -> Record:
    """The record that `textclf inspect` writes."""
    return open_model(model, make_runtime(device="cpu")).describe()
