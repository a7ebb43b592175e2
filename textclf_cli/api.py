"""`train`, `evaluate` and `explanations` for Python programs. The commands run the same code on files."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from textclf_cli.core.runtime import Runtime, check_device
from textclf_cli.core.threads import cores_for
from textclf_cli.core.units import parse_memory
from textclf_cli.data.labels import LabelCase
from textclf_cli.explanation.explainer import Explainer
from textclf_cli.io.decoding import Record
from textclf_cli.io.frames import open_data, raise_first_fault
from textclf_cli.io.label_values import Label
from textclf_cli.io.rejects import Rejects
from textclf_cli.models.model import Model
from textclf_cli.operations import train as training
from textclf_cli.operations.evaluate import Assessment
from textclf_cli.training.keywords import options_from_keywords

Records = Iterable[Mapping[str, Any]]
_notify = logging.getLogger("textclf").warning


def train(
    records: Any,
    *,
    dev: Any = None,
    memory: str | int | None = None,
    jobs: int | None = None,
    device: str = "auto",
    **options: Any,
) -> Model:
    """Trains on labelled records. Keywords are the options of `textclf train`, with _ for -."""
    chosen = options_from_keywords(options)
    runtime = Runtime(cores_for(jobs), check_device(device), _notify, memory=parse_memory(memory))
    model = training.train(open_data(records), chosen, Rejects(), runtime, None if dev is None else open_data(dev))
    return replace(model, device=device)


def evaluate(
    model: Model,
    records: Records,
    *,
    label: str | None = None,
    label_case: LabelCase | None = None,
    none_label: Label | None = None,
    min_confidence: float = 0,
) -> Record:
    """The record that `textclf eval -m MODEL` writes."""
    assessment = Assessment(
        model, label=label, label_case=label_case, none_label=none_label, min_confidence=min_confidence
    )
    return assessment.run(open_data(records).batches(), Rejects(), Runtime(notify=_notify))


def explanations(model: Model, texts: Iterable[Any], **options: Any) -> list[Record]:
    """The fields that `textclf explain` would add. Keywords are its options; `label` stands for `--for`."""
    explainer = Explainer(model, model.header.text_fields, **options)
    results: list[Record] = []
    for batch in open_data(texts, model.header.text_fields[0]).batches():
        results += explainer.explain(batch)[0]
        raise_first_fault(batch)
    return results
