"""Sets each explained record beside its texts and its gold label, for a person to review."""

from typing import NamedTuple

import numpy as np

from textclf_cli.data.label_reading.cells import as_number
from textclf_cli.data.label_reading.reader import LabelReader
from textclf_cli.data.labels import LabelSet
from textclf_cli.explanation.layout import Layout
from textclf_cli.io.batch import Batch
from textclf_cli.io.decoding import Record
from textclf_cli.io.label_values import Label, Labelling
from textclf_cli.models.model import Model

FAR_OFF = 0.25  # of the range of a numeric model's labels


class Passage(NamedTuple):
    """One explained record, with all that a terminal or a page shows of it."""

    result: Record
    texts: list[tuple[str, str]]  # each field's name and text
    gold: Labelling
    mistake: bool


def make_passages(
    batch: Batch, results: list[Record], layout: Layout, reader: LabelReader, model: Model
) -> list[Passage]:
    """A passage for each good row of an explained batch."""
    gold_values = reader.read_settled(batch.head(batch.size))  # a copy, since a bad label is no reason to reject a row
    label_set = LabelSet(model.labels)
    width = len(layout.fields)
    passages = []
    for row in batch.good_rows():
        texts = list(zip(layout.fields, layout.parts[row * width : (row + 1) * width], strict=True))
        gold = gold_values[row]
        prediction = results[row]["prediction"]
        mistake = (
            _is_far_off(gold, prediction, model) if model.header.numeric else _is_mistake(gold, prediction, label_set)
        )
        passages.append(Passage(results[row], texts, gold, mistake))
    return passages


def _is_mistake(gold: Labelling, prediction: Labelling, label_set: LabelSet) -> bool:
    """Whether there is a gold label, and the model abstained or gave another."""
    if gold is None:
        return False
    if prediction is None:
        return True
    return _label_ids(gold, label_set) != _label_ids(prediction, label_set)


def _is_far_off(gold: Labelling, prediction: float | None, model: Model) -> bool:
    """`_is_mistake`, for a numeric model."""
    truth = as_number(gold)
    if truth is None:
        return False
    return prediction is None or abs(prediction - truth) > FAR_OFF * float(np.ptp(model.bin_values))


def _label_ids(labelling: Label | list[Label], label_set: LabelSet) -> set[int | None]:
    labels = labelling if isinstance(labelling, list) else [labelling]
    return {label_set.find(label) for label in labels}
