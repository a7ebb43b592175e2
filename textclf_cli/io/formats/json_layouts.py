"""Recognises JSON that is not a series of records: a whole table in one object, or JSON with something before it."""

import json
import re
from collections.abc import Collection
from typing import Any

from textclf_cli.io.decoding import LENIENT, BadRecord, Record
from textclf_cli.io.formats.values import to_json

COMMENT = r"//|/\*|#|--|<!--"
_OPENS_A_TABLE = re.compile(r'\s*\{\s*"[^"\n]*"\s*:\s*[\[{]')
_OPENS_RECORDS = re.compile(r'(?:^|=|\*/|\w\()[ \t]*(?:\[\s*)?\{\s*"[^"\n]*"\s*:', re.MULTILINE)
_PREAMBLE = re.compile(rf"(?:\s*+(?:/\*.*?\*/|(?:{COMMENT})[^\n]*+))++\s*+(?=[\[{{]\s*[\[{{\"/])", re.DOTALL)
_FEWEST_IDS = 20  # an object with so many keys is a column or a table, not a record's field


def may_be_one_table(sample: str) -> bool:
    """Whether the first line of what looks like JSONL may be a whole table, which `read_json` would make rows of."""
    if not _OPENS_A_TABLE.match(sample):
        return False
    line, newline, rest = sample.lstrip().partition("\n")
    if rest.strip():
        return False
    try:
        return table_records(LENIENT.decode(line)) is not None
    except BadRecord:
        return True
    except (json.JSONDecodeError, RecursionError):
        return not newline  # the sample ends before the line does


def is_object_of_lists(line: str) -> bool:
    """Whether a line is an object whose values are all lists, other than pandas' split layout."""
    try:
        value = LENIENT.decode(line)
    except (BadRecord, json.JSONDecodeError, RecursionError):
        return False
    return all(isinstance(inner, list) for inner in value.values()) and not _is_split(value)


def _is_split(table: Record) -> bool:
    return table.keys() - {"index"} == {"columns", "data"}


def has_preamble(sample: str, named_json: bool) -> bool:
    """Whether this is JSON after comments or, in a file with JSON's suffix, after a title or a variable's name."""
    return bool(_PREAMBLE.match(sample) or (named_json and _OPENS_RECORDS.search(sample[:4096])))


def table_records(value: Any) -> list[Record] | None:
    """The rows of an object that holds a whole table, or None if it is one record.

    These are the layouts of pandas' `to_json` and `to_dict`: columns, index, split, table and list.
    """
    if not isinstance(value, dict) or not value:
        return None
    if value.keys() == {"schema", "data"} and isinstance(rows := value["data"], list):
        return rows if rows and all(isinstance(row, dict) for row in rows) else None
    if all(isinstance(inner, list) for inner in value.values()):
        return _split_records(value) if _is_split(value) else _list_records(value)
    if all(isinstance(inner, dict) and inner for inner in value.values()):
        return _keyed_records(value)
    return None


def _split_records(table: dict[str, list[Any]]) -> list[Record] | None:
    names, rows = table["columns"], table["data"]
    if not all(isinstance(row, list) and len(row) == len(names) for row in rows):
        return None
    records = [dict(zip(map(_as_key, names), row, strict=True)) for row in rows]
    ids = list(map(_as_key, table.get("index", [])))
    return _with_index(ids, records) if len(ids) == len(records) else records


def _list_records(columns: dict[str, list[Any]]) -> list[Record] | None:
    if not any(isinstance(cell, str) for column in columns.values() for cell in column):
        return None
    lengths = {name: len(column) for name, column in columns.items()}
    if len(set(lengths.values())) == 1:
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    if min(lengths.values()) < 2:
        return None
    shortest, longest = min(lengths, key=lengths.__getitem__), max(lengths, key=lengths.__getitem__)
    raise BadRecord(
        f"the object looks like a table with a list for each column, but {json.dumps(longest)} has "
        f"{lengths[longest]} values and {json.dumps(shortest)} has {lengths[shortest]}; make them as long as "
        "each other, or pass --from jsonl if it is one record on one line"
    )


def _keyed_records(table: dict[str, Record]) -> list[Record] | None:
    inner = list(dict.fromkeys(key for value in table.values() for key in value))
    if sum(map(len, table.values())) * 2 <= len(inner) * len(table):
        return None  # the objects share too few keys to be rows or columns
    if _are_ids(table, inner):
        return _with_index(list(table), list(table.values()))
    if _are_ids(inner, table):
        records = [{name: column[key] for name, column in table.items() if key in column} for key in inner]
        return _with_index(inner, records)
    return None


def _are_ids(keys: Collection[str], others: Collection[str]) -> bool:
    """Whether `keys` stand for the rows, and `others` for the columns."""
    if _has_usual_field(keys):
        return False
    if all(map(str.isdigit, keys)) and not all(map(str.isdigit, others)):
        return True
    return len(keys) >= (2 if _has_usual_field(others) else max(_FEWEST_IDS, 2 * len(others)))


def _has_usual_field(keys: Collection[str]) -> bool:
    return any(key.casefold() in ("text", "label") for key in keys)


def _with_index(ids: list[str], records: list[Record]) -> list[Record]:
    """Keeps each row's id in a field, unless the ids only count the rows."""
    if all(key == str(at) for at, key in enumerate(ids)):
        return records
    name = "index"
    while any(name in record for record in records):
        name += "_"
    return [{name: key} | record for key, record in zip(ids, records, strict=True)]


def _as_key(value: Any) -> str:
    return value if isinstance(value, str) else to_json(value).decode()
