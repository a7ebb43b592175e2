"""Tells whether an answer is a mistake."""

from typing import Any

from textclf_cli.data.labels import LabelSet
from textclf_cli.io.decoding import BadRecord, Record
from textclf_cli.io.label_values import Labelling, as_labelling


def review(gold_value: Any, answer: Record, label_set: LabelSet) -> tuple[Labelling, bool]:
    """The gold label, if the record has a usable one, and whether the answer differs from it."""
    try:
        gold = as_labelling(gold_value)
    except BadRecord:
        gold = None
    if gold is None or answer["prediction"] is None:
        return gold, gold is not None
    theirs, ours = (
        {label_set.find(label) for label in (one if isinstance(one, list) else [one])}
        for one in (gold, answer["prediction"])
    )
    return gold, theirs != ours
