"""Turns Arrow columns into the values that JSON has, and makes small Arrow arrays.

Nothing here calls `pyarrow.array` or passes a Python value to a compute function. Both import pandas if it is
installed, which takes longer than labelling a hundred thousand records.
"""

import base64
import json
from contextlib import suppress
from decimal import Decimal
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import types

from textclf_cli.io.decoding import LENIENT
from textclf_cli.io.frame_values import plain_value, plain_values

ClassNames = dict[str, list[str]]  # by column, the name of each integer label


def class_names(schema: pa.Schema) -> ClassNames:
    """The names that Hugging Face's `datasets` keeps in the metadata for each ClassLabel column, or list of them."""
    found = {}
    with suppress(KeyError, ValueError, TypeError, AttributeError):  # other metadata than it writes means no names
        for column, feature in json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"].items():
            inner = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
            is_class_label = isinstance(inner, dict) and inner.get("_type") == "ClassLabel" and inner.get("names")
            if is_class_label and column in schema.names and _holds_integers(schema.field(column).type):
                found[column] = [str(name) for name in inner["names"]]
    return found


def _holds_integers(kind: pa.DataType) -> bool:
    return bool(types.is_integer(kind.value_type if _is_list(kind) else kind))


def named(values: list[Any], names: list[str]) -> list[Any]:
    """Integer labels as their names. -1 marks a row without a label, and a number with no name stays."""
    name_of = dict(enumerate([None, *names], -1))
    return [named(value, names) if isinstance(value, list) else name_of.get(value, value) for value in values]


def python_values(column: pa.Array, for_output: bool = False) -> list[Any]:
    """A column's values as JSON holds them. `for_output` keeps every digit of a decimal, in a form for encoding."""
    kind = column.type
    if types.is_dictionary(kind):
        return python_values(column.dictionary_decode(), for_output)
    if isinstance(kind, pa.JsonType):
        return [None if text is None else _parsed(text) for text in column.storage.to_pylist()]
    if types.is_string(kind) or types.is_large_string(kind) or types.is_integer(kind) or types.is_float64(kind):
        return column.to_pylist()  # type: ignore[no-any-return]
    if types.is_float32(kind):  # by way of its shortest spelling, so that 0.1 does not become 0.10000000149
        return column.cast(pa.string()).cast(pa.float64()).to_pylist()  # type: ignore[no-any-return]
    if types.is_timestamp(kind) or types.is_date(kind) or types.is_time(kind):
        return [text and _iso_8601(text) for text in column.cast(pa.string()).to_pylist()]
    if types.is_duration(kind):
        return [text and f"{text} {kind.unit}" for text in column.cast(pa.string()).to_pylist()]
    if types.is_decimal(kind):
        as_value = msgspec.Raw if for_output else _exact
        return [text and as_value(text) for text in column.cast(pa.string()).to_pylist()]
    if types.is_struct(kind) or types.is_map(kind) or _is_list(kind):
        return _nested_values(column, for_output)
    return [_from_bytes(value) if isinstance(value, bytes) else value for value in plain_values(column.to_pylist())]


def _nested_values(column: pa.Array, for_output: bool) -> list[Any]:
    kind = column.type
    if types.is_struct(kind):
        names = [member.name for member in kind]
        members = [python_values(member, for_output) for member in column.flatten()]
        present = column.is_valid().to_pylist()
        rows = zip(present, *members, strict=True)
        return [dict(zip(names, values, strict=True)) if valid else None for valid, *values in rows]
    if types.is_map(kind):
        pairs = pa.list_(pa.struct([kind.key_field.with_name("key"), kind.item_field.with_name("value")]))
        maps = python_values(column.cast(pairs), for_output)
        return [None if one is None else {str(pair["key"]): pair["value"] for pair in one} for one in maps]
    items = python_values(column.flatten(), for_output)
    lists = []
    start = 0
    for length in column.value_lengths().to_pylist():
        lists.append(None if length is None else items[start : start + length])
        start += length or 0
    return lists


def _is_list(kind: pa.DataType) -> bool:
    return bool(types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind))


def _parsed(text: str) -> Any:
    try:
        return LENIENT.decode(text)
    except (ValueError, RecursionError):
        return text


def _exact(decimal: str) -> Any:
    """A decimal as a number, or as text if a float would round it."""
    number = plain_value(Decimal(decimal))
    return number if Decimal(str(number)) == Decimal(decimal) else decimal


def _iso_8601(text: str) -> str:
    """Arrow's spelling of a time, with a T after the date and without a fraction of a second that is 0."""
    whole, dot, rest = text.replace(" ", "T").partition(".")
    zone = rest.lstrip("0")
    return whole + dot + rest if zone[:1].isdigit() else whole + zone


def _from_bytes(value: bytes) -> str:
    """Older tools store text as bytes. Anything else, such as an image, becomes base64."""
    try:
        return value.decode()
    except UnicodeDecodeError:
        return base64.b64encode(value).decode()


def taken(column: pa.Array, rows: NDArray[np.integer[Any]]) -> pa.Array:
    """These rows of a column, of which there is at least one."""
    try:
        return column.take(pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows.astype(np.int64))]))
    except pa.ArrowNotImplementedError:  # as for string views, which Polars writes
        return pa.concat_arrays([column.slice(row, 1) for row in rows.tolist()])
