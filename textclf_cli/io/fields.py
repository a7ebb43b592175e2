"""Finds a named field in a record, and reads texts and weights from field values."""

import math
import re
from collections.abc import Sequence
from typing import Any

from msgspec import UNSET

from textclf_cli.errors import quote
from textclf_cli.io.decoding import BadRecord, Record

MISSING = UNSET
_PLACE = re.compile(r"-?[0-9]{1,9}")  # in a list; -1 is the last

Text = str | list[str]  # a list is already tokenized


def find(record: Record, field: str) -> Any:
    """The value of a key or dotted path, or MISSING. An exact key wins over a path or another case."""
    if field in record:
        return record[field]
    value = _follow(record, field, exact=True)
    return _follow(record, field, exact=False) if value is MISSING else value


def _follow(record: Record | list[Any], path: str, exact: bool) -> Any:
    """Tries each dot as the step into an inner object or list, since a key may hold dots too."""
    value = _get(record, path, exact)
    dot = path.find(".")
    while value is MISSING and dot >= 0:
        inner = _get(record, path[:dot], exact)
        if isinstance(inner, dict | list):
            value = _follow(inner, path[dot + 1 :], exact)
        dot = path.find(".", dot + 1)
    return value


def _get(record: Record | list[Any], name: str, exact: bool) -> Any:
    if isinstance(record, list):
        is_place = _PLACE.fullmatch(name) and -len(record) <= int(name) < len(record)
        return record[int(name)] if is_place else MISSING
    if exact or name in record:
        return record.get(name, MISSING)
    wanted = name.strip().casefold()
    keys = [key for key in record if isinstance(key, str) and key.strip().casefold() == wanted]
    if len(keys) > 1:
        raise BadRecord(f"the fields {quote(keys)} could each be {quote(name)}; name one of them exactly")
    return record[keys[0]] if keys else MISSING


def no_such_field(record: Record, fields: Sequence[str], option: str) -> BadRecord:
    """The error for a record that has none of `fields`, which `option` names."""
    names = " or ".join(map(quote, fields))
    return BadRecord(f"no field {names} among {quote(list(record), 120)}; name the field with {option} FIELD")


def as_text(value: Any) -> Text:
    """A field's value as a string or a list of tokens. Null, NaN and a missing field are the empty text."""
    if isinstance(value, str):
        return value
    if value is None or value is MISSING or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return str(value)
    if isinstance(value, list | tuple) and all(isinstance(token, str) for token in value):
        return list(value)
    raise BadRecord(
        f"the text is {quote(value)}, not a string or an array of strings; name an inner field with --text OUTER.INNER"
    )


def as_string(text: Text) -> str:
    """A text as one string. Tokens are joined by spaces."""
    return text if isinstance(text, str) else " ".join(text)


def as_weight(value: Any) -> float:
    """A field's value as a finite number, 0 or more. A string, as from CSV, is parsed."""
    try:
        weight = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        weight = math.nan
    if not 0 <= weight < math.inf:
        raise BadRecord(f"the weight is {quote(value)}; give a number, 0 or more")
    return weight
