"""Reads labels and ids from field values."""

import math
from typing import Any

import numpy as np

from textclf_cli.core.unicode import composed
from textclf_cli.errors import quote
from textclf_cli.io.decoding import BadRecord
from textclf_cli.io.fields import MISSING

Label = str | int | float | bool
Labelling = Label | list[Label] | None  # None is unlabelled; a list is multi-label


def as_labelling(value: Any) -> Labelling:
    """A field's value as a label or a list of labels. Null, NaN, a blank and a missing field are None."""
    if isinstance(value, list | tuple | np.ndarray):
        return [label for label in map(_as_label, value) if label is not None]
    return _as_label(value)


def as_label_list(labelling: Labelling) -> list[Label]:
    """A row's labels as a list, whether it has none, one or several."""
    if labelling is None:
        return []
    return labelling if isinstance(labelling, list) else [labelling]


def _as_label(value: Any) -> Label | None:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str):
        return str.strip(value) or None
    if value is None or value is MISSING or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    raise BadRecord(f"the label is {quote(value)}; give a string, a number, a boolean or a list of them")


def label_key(label: Label) -> str:
    """A label's canonical string: 1, 1.0 and "1" have the same one, as do the Unicode forms of a word."""
    if isinstance(label, str):
        return composed(label.strip())
    if isinstance(label, bool):
        return str(label).lower()
    return str(int(label) if label == int(label) else label)


def as_key(value: Any) -> str | None:
    """An id or a group, spelt as a label is."""
    if isinstance(value, list | dict):
        raise BadRecord(f"{quote(value)} cannot be an id or a group; give a string or a number")
    name = _as_label(value)
    return None if name is None else label_key(name)
