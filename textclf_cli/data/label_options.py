"""The options that say how to read labels, as a command, a Python program or a model file gives them."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

from textclf_cli.data.label_names import LabelName, read_label_names
from textclf_cli.errors import UsageError, quote
from textclf_cli.io.label_values import Label, label_key

LabelFields = str | Sequence[str]  # several are yes-or-no columns
BEST = "best"  # as `--label-scores`
EMPTY_LIST = "[]"  # as `--unlabelled`


@dataclass(frozen=True, kw_only=True)
class LabelOptions:
    """How to read labels. The options of each command that reads them inherit these. None is an option not given."""

    label: LabelFields | None = None
    label_names: Any = None  # what `as_label_names` takes
    label_separator: str | None = None
    label_scores: str | float | None = None
    unlabelled: Any = None  # what `as_marks` takes
    labels_as_is: bool | None = None

    def given_label_options(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in LABEL_OPTIONS}
        return {name: value for name, value in values.items() if value is not None and value != []}


LABEL_OPTIONS = tuple(field.name for field in fields(LabelOptions))


class KnownLabels(NamedTuple):
    """What a model has settled already, so that later rows need not show it again."""

    labels: Sequence[Label] = ()  # each is a real label, however odd it looks
    multi_label: bool | None = None  # None without a model
    positions: int = 0  # the length of the lists of 0 and 1 that it learned from

    def with_label(self, label: Label | None) -> "KnownLabels":
        """A copy that also knows this label, such as that of `--none-label`."""
        return self if label is None else self._replace(labels=[*self.labels, label])


def as_label_fields(value: Any) -> LabelFields:
    """One field as a string, or several as a tuple."""
    names = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
    if not names or not all(isinstance(name, str) for name in names):
        raise UsageError(f"--label takes the name of a field, or several, not {quote(value)}")
    names = tuple(dict.fromkeys(names))
    return names[0] if len(names) == 1 else names


def each_field(label: LabelFields) -> tuple[str, ...]:
    return (label,) if isinstance(label, str) else tuple(label)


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


def as_marks(value: Any) -> tuple[str, ...]:
    """The values of `--unlabelled`, spelt as on the command line. A list is several of them."""
    marks = value if isinstance(value, list | tuple) else [value]
    try:
        return tuple(EMPTY_LIST if mark == [] else label_key(mark) for mark in marks)
    except (TypeError, ValueError, OverflowError):
        raise UsageError(f"--unlabelled takes a value or a list of values, not {quote(value)}") from None


def as_separator(value: Any) -> str:
    if not isinstance(value, str) or not value:
        raise UsageError("--label-separator takes the text that stands between labels, such as '|'")
    return value


def as_score_rule(value: Any) -> str | float:
    """The value of `--label-scores`: BEST, or the least score of a label that applies."""
    if value == BEST:
        return BEST
    try:
        least = float(value)
    except (TypeError, ValueError):
        least = math.nan
    if not math.isfinite(least):
        raise UsageError(f"--label-scores takes {BEST} or a threshold such as 0.5, not {quote(value)}")
    return least
