"""The values of the options that say how to read labels, as a command, a Python program or a model file gives them."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec

from textclf_cli.data.label_names import LabelName, read_label_names
from textclf_cli.errors import ModelError, UsageError, quote
from textclf_cli.io.label_values import label_key

LabelFields = str | Sequence[str]  # several are yes-or-no columns


def as_label_fields(value: Any) -> LabelFields:
    """One field as a string, or several as a tuple."""
    fields = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
    if not fields or not all(isinstance(field, str) for field in fields):
        raise UsageError(f"--label takes the name of a field, or several, not {quote(value)}")
    fields = tuple(dict.fromkeys(fields))
    return fields[0] if len(fields) == 1 else fields


def each_field(fields: LabelFields) -> tuple[str, ...]:
    return (fields,) if isinstance(fields, str) else tuple(fields)


def as_label_names(value: Any) -> tuple[LabelName, ...]:
    """The labels in a file, in a list, or in a dict that gives each one's description."""
    if isinstance(value, str | os.PathLike):
        return tuple(read_label_names(os.fspath(value)))
    items = value.items() if isinstance(value, Mapping) else value
    try:
        pairs = [item if isinstance(item, tuple) else (item, "") for item in items]
        return tuple(LabelName(label_key(label), str(description or "")) for label, description in pairs)
    except (TypeError, ValueError):
        raise UsageError(f"label_names takes a path, a list or a dict of descriptions, not {quote(value)}") from None


def recorded_label_names(training: Mapping[str, Any]) -> tuple[LabelName, ...]:
    """The names in the `training` of a model's header."""
    try:
        return msgspec.convert(training.get("label_names", ()), tuple[LabelName, ...])
    except msgspec.ValidationError as error:
        raise ModelError(f"the model's label names are invalid ({error})") from None


def as_marks(value: Any) -> tuple[str, ...]:
    """The values of `--unlabelled`, spelt as on the command line. A list is several, except that `[]` is itself."""
    marks = value if isinstance(value, list | tuple) and value else [value]
    try:
        return tuple("[]" if mark in ([], ()) else label_key(mark) for mark in marks)
    except (TypeError, ValueError, OverflowError):
        raise UsageError(f"--unlabelled takes a value or a list of values, not {quote(value)}") from None
