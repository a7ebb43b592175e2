"""Finds the Arrow type that holds all the JSON values of each field, and makes Arrow columns of them."""

import json
from collections.abc import Iterable
from itertools import chain, repeat
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.json
from pyarrow import types

from textclf_cli.io.decoding import Record, decode_record
from textclf_cli.io.formats.values import to_json

JSON = pa.json_()  # for a field whose values fit no one type
MOST_MEMBERS = 64  # an object with more keys is a mapping, not a struct
DEEPEST = 32
_MAPPINGS = ("token_counts",)  # its keys are data, and a null for each absent one would change its meaning
_SCALARS = {str: pa.string(), bool: pa.bool_(), float: pa.float64()}

ColumnTypes = dict[str, pa.DataType]


def field_types(records: list[Record], depth: int = 0) -> ColumnTypes:
    """The type of each field of these records, in the order of first appearance."""
    names = dict.fromkeys(chain.from_iterable(records))
    return {
        name: JSON if name in _MAPPINGS else _type_of(list(map(dict.get, records, repeat(name))), depth)
        for name in names
    }


def _type_of(values: list[Any], depth: int) -> pa.DataType:
    kinds = set(map(type, values)) - {type(None)}
    if not kinds:
        return pa.null()
    if len(kinds) == 1 and (scalar := _SCALARS.get(next(iter(kinds)))):
        return scalar
    present = [value for value in values if value is not None]
    if kinds <= {int, float}:
        limit = 2**63 if kinds == {int} else 2**53
        fits = all(-limit <= value < limit for value in present if type(value) is int)
        if not fits:
            return JSON
        return pa.int64() if kinds == {int} else pa.float64()
    if kinds <= {list, tuple} and depth < DEEPEST:
        return _list_of(_type_of(list(chain.from_iterable(present)), depth + 1))
    if kinds == {dict} and depth < DEEPEST and len(set(chain.from_iterable(present))) <= MOST_MEMBERS:
        return _struct_of(field_types(present, depth + 1))
    return JSON


def _list_of(item: pa.DataType) -> pa.DataType:
    return JSON if item == JSON else pa.list_(item)


def _struct_of(members: ColumnTypes) -> pa.DataType:
    fits = 0 < len(members) <= MOST_MEMBERS and JSON not in members.values()
    return pa.struct(members) if fits else JSON


def merged(first: ColumnTypes, second: ColumnTypes) -> ColumnTypes:
    """The columns of both, each with a type that holds the values of both."""
    return first | {name: _wider(first.get(name, kind), kind) for name, kind in second.items()}


def _wider(first: pa.DataType, second: pa.DataType) -> pa.DataType:
    if first == second or types.is_null(second):
        return first
    if types.is_null(first):
        return second
    if types.is_list(first) and types.is_list(second):
        return _list_of(_wider(first.value_type, second.value_type))
    if types.is_struct(first) and types.is_struct(second):
        return _struct_of(merged(types_of(first), types_of(second)))
    if types.is_dictionary(first) or types.is_dictionary(second):
        return _wider(*(kind.value_type if types.is_dictionary(kind) else kind for kind in (first, second)))
    try:
        schemas = [pa.schema({"column": kind}) for kind in (first, second)]
        return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pa.ArrowException:
        return JSON


def types_of(fields: Iterable[pa.Field]) -> ColumnTypes:
    return {field.name: field.type for field in fields}


def strict_jsonl(records: list[Record]) -> bytes:
    """JSONL that any parser takes. Arrow's strings are UTF-8, so half an emoji becomes a question mark."""
    try:
        return msgspec.json.Encoder().encode_lines(records)
    except UnicodeEncodeError:
        return strict_jsonl(json.loads(json.dumps(records, ensure_ascii=False).encode(errors="replace")))


def read_columns(jsonl: bytes, columns: ColumnTypes) -> dict[str, pa.Array]:
    """The columns of some lines from `strict_jsonl`, whose values fit these types."""
    as_json = [name for name, kind in columns.items() if kind == JSON]
    if as_json:
        records = [decode_record(line) for line in jsonl.split(b"\n")[:-1]]
        for record in records:
            record.update({name: to_json(record[name]).decode() for name in as_json if record.get(name) is not None})
        jsonl = strict_jsonl(records)
    schema = pa.schema(columns | dict.fromkeys(as_json, pa.string()))
    table = pyarrow.json.read_json(
        pa.BufferReader(jsonl),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(jsonl) + 1),
        pyarrow.json.ParseOptions(schema, unexpected_field_behavior="ignore"),
    )
    arrays = {name: column.chunk(0) for name, column in zip(columns, table.columns, strict=True)}
    return arrays | {name: pa.ExtensionArray.from_storage(JSON, arrays[name]) for name in as_json}
