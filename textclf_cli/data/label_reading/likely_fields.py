"""Names the fields that may hold the labels, for records that have none where they were looked for."""

import re
import shlex
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from textclf_cli.data.label_reading.cells import as_score, is_blank
from textclf_cli.io.decoding import Record
from textclf_cli.io.field_sets import AUDITED, EXPLAINED, PREDICTED

MOST_NAMED = 3
MOST_COLUMNS = 30
DEEPEST = 8
LONGEST_LABEL = 80  # characters, on average
MODELS_OWN = {*PREDICTED.names, *EXPLAINED.names, *AUDITED.names}  # these hold a model's answers, not labels
_LABEL_LIKE = re.compile(r"label|class|categor|^cats?$|tag|target|intent|topic|sentiment|choice|rating|stars|^y$", re.I)


def likely_label_options(records: Sequence[Record], own_fields: Collection[str]) -> list[str]:
    """The `--label` options that would fit these records, the likeliest first."""
    columns = _columns(records, own_fields)
    fitting = [path for path, values in columns.items() if _could_be_labels(path, values)]
    flags = [path for path in columns if all(as_score(value) in (0, 1) for value in columns[path])]
    if not 2 <= len(flags) <= MOST_COLUMNS:
        flags = []
    named = [[path] for path in fitting if _is_label_like(path) and path not in flags]
    others = [[path] for path in fitting if not _is_label_like(path) and path not in flags]
    choices = [paths for paths in (*named, flags, *others) if paths][:MOST_NAMED]
    return [" ".join(f"--label {shlex.quote(path)}" for path in paths) for paths in choices]


def field_with_names(records: Sequence[Record], own_fields: Collection[str], names: Sequence[str]) -> str | None:
    """A field whose values are mostly these labels, if there is one. Numbers prove nothing, so they do not count."""
    words = {name.casefold() for name in names if as_score(name) is None}
    for path, values in _columns(records, own_fields).items():
        labels = _as_labels(values)
        is_named = 2 * sum(label.casefold() in words for label in labels) > len(labels)
        if is_named and not MODELS_OWN.intersection(path.split(".")):
            return path
    return None


def _columns(records: Sequence[Record], own_fields: Collection[str]) -> dict[str, list[Any]]:
    """The values of each other field, without the blank ones."""
    columns: dict[str, list[Any]] = defaultdict(list)
    for record in records:
        for path, value in _leaves(record, "", 0):
            if not is_blank(value) and path not in own_fields:
                columns[path].append(value)
    return columns


def _as_labels(values: list[Any]) -> list[str]:
    return [str(label) for value in values for label in (value if isinstance(value, list) else [value])]


def _leaves(value: Any, path: str, depth: int) -> Iterator[tuple[str, Any]]:
    """The path and value of each field. A list of objects is followed to its first, and a dict of scores is a leaf."""
    if isinstance(value, list) and value and isinstance(value[0], dict):
        value = {"0": value[0]}
    if not isinstance(value, dict):
        yield path, value
    elif depth and len(value) > 1 and None not in map(as_score, value.values()):
        yield path, [key for key, score in value.items() if as_score(score) == max(map(_score, value.values()))]
    elif depth < DEEPEST:
        for key, inner in value.items():
            yield from _leaves(inner, f"{path}.{key}" if depth else str(key), depth + 1)


def _score(value: Any) -> float:
    return as_score(value) or 0


def _is_label_like(path: str) -> bool:
    return bool(_LABEL_LIKE.search(path.rpartition(".")[2]))


def _could_be_labels(path: str, values: list[Any]) -> bool:
    """Whether the values are short, and recur. Under a name such as "category" they need not recur."""
    labels = _as_labels(values)
    if not labels or sum(map(len, labels)) > LONGEST_LABEL * len(labels):
        return False
    return _is_label_like(path) or 2 <= len(set(labels)) <= len(labels) / 2
