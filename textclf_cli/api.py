"""`train`, `evaluate` and `explanations` for Python programs. The commands run the same code on files."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from textclf_cli.core.runtime import Runtime, check_device
from textclf_cli.core.threads import cores_for
from textclf_cli.core.units import parse_memory, parse_size
from textclf_cli.data.labels import LabelCase
from textclf_cli.explanation.explainer import Explainer
from textclf_cli.io.decoding import Record
from textclf_cli.io.frames import open_data, raise_first_fault
from textclf_cli.io.label_values import Label
from textclf_cli.io.rejects import Rejects
from textclf_cli.models.model import Model
from textclf_cli.operations.evaluate import Assessment
from textclf_cli.operations.train import train_model
from textclf_cli.training.options import Invocation
from textclf_cli.training.retraining import TOKENIZER_OPTIONS, options_like

Records = Iterable[Mapping[str, Any]]
_COMMON = ("arch", "label", "label_case", "none_label", "weight", "id", "soft_labels", "class_weight", "seed")
_notify = logging.getLogger("textclf").warning


def _plain(name: str, value: Any) -> Any:
    if name in ("feature", "directions") and isinstance(value, str):
        return [value]
    return (
        os.fspath(value) if isinstance(value, os.PathLike) else value.item() if isinstance(value, np.generic) else value
    )


def train(
    records: Records,
    *,
    text: str | Sequence[str] = (),
    dev: Records | None = None,
    like: Model | None = None,
    max_size: str | int | None = None,
    memory: str | int | None = None,
    jobs: int | None = None,
    device: str = "auto",
    **options: Any,
) -> Model:
    """Trains on labelled records. Keywords are the options of `textclf train`, with _ for -."""
    options = {name: _plain(name, value) for name, value in options.items()}
    fields = (text,) if isinstance(text, str) else tuple(text)
    asked = {name: options.pop(name) for name in _COMMON + TOKENIZER_OPTIONS if name in options}
    asked |= {"text": fields, "max_size": parse_size(max_size)}
    chosen = options_like(like, asked, options)
    runtime = Runtime(cores_for(jobs), check_device(device), _notify, memory=parse_memory(memory))
    dev_batches = None if dev is None else open_data(dev).batches()
    return train_model(open_data(records).batches(), dev_batches, chosen, Rejects(), runtime, Invocation())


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
