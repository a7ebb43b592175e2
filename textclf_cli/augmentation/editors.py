"""Edits copies of records in the form in which they came: lines of JSON, or a program's dicts.

A line keeps its spacing and its spelling of numbers. A dict keeps values that JSON cannot hold, such as dates.
"""

from collections.abc import Collection
from typing import Any, Protocol

from textclf_cli.io.batch import Batch, LineBatch, ObjectBatch, Rows
from textclf_cli.io.blocks import LineBlock
from textclf_cli.io.decoding import Record, decode_record, encode_lines
from textclf_cli.io.editing import with_value, without_fields
from textclf_cli.io.fields import find
from textclf_cli.io.lines_kernel import splice


class Editor(Protocol):
    """A row is a line or a dict. No method changes the rows that it is given."""

    def rows(self, batch: Any) -> list[Any]:
        """Each row of a batch."""

    def part(self, batch: Any, rows: list[int]) -> Batch:
        """A new batch of some of the rows."""

    def record(self, row: Any) -> Record:
        """The fields of a row."""

    def without(self, row: Any, names: Collection[str]) -> Any:
        """The row without these keys."""

    def with_values(self, rows: list[Any], field: str, values: list[Any]) -> list[Any]:
        """Each row with a new value for a key or dotted path that it has."""

    def with_fields(self, rows: list[Any], additions: list[Record]) -> list[Any]:
        """Each row with new keys at its end."""

    def joined(self, rows: list[Any]) -> Rows:
        """The rows, ready to write."""


def editor_for(batch: Batch) -> Editor:
    return LineEditor() if isinstance(batch, LineBatch) else DictEditor()


class LineEditor:
    def rows(self, batch: LineBatch) -> list[bytes]:
        data = bytes(batch.block.data)
        return [data[start:end] for start, end, _ in batch.block.spans.tolist()]

    def part(self, batch: LineBatch, rows: list[int]) -> Batch:
        return LineBatch(LineBlock.of(b"\n".join(map(batch.line, rows))), batch.schema)

    def record(self, row: bytes) -> Record:
        return decode_record(row)

    def without(self, row: bytes, names: Collection[str]) -> bytes:
        return without_fields(row, names)

    def with_values(self, rows: list[bytes], field: str, values: list[Any]) -> list[bytes]:
        encoded = encode_lines(values).split(b"\n")[:-1]
        return [with_value(row, field, value) for row, value in zip(rows, encoded, strict=True)]

    def with_fields(self, rows: list[bytes], additions: list[Record]) -> list[bytes]:
        block = LineBlock.of(b"\n".join(rows))
        lines: bytes = splice(block.data, block.spans, encode_lines(additions))
        return lines.split(b"\n")[:-1]

    def joined(self, rows: list[bytes]) -> Rows:
        return b"\n".join([*rows, b""])


class DictEditor:
    def rows(self, batch: Batch) -> list[Record]:
        return [dict(record) for record in batch.records]

    def part(self, batch: Batch, rows: list[int]) -> Batch:
        return ObjectBatch([batch.records[row] for row in rows], 1)

    def record(self, row: Record) -> Record:
        return row

    def without(self, row: Record, names: Collection[str]) -> Record:
        return {key: value for key, value in row.items() if key not in names}

    def with_values(self, rows: list[Record], field: str, values: list[Any]) -> list[Record]:
        return [_replaced(row, _keys_to(row, field), value) for row, value in zip(rows, values, strict=True)]

    def with_fields(self, rows: list[Record], additions: list[Record]) -> list[Record]:
        return [row | addition for row, addition in zip(rows, additions, strict=True)]

    def joined(self, rows: list[Record]) -> Rows:
        return rows


class _Outline(dict[str, Any]):
    """Has the keys of a value, so that `find` follows a path in it as in the record, and knows the keys to itself."""

    def __init__(self, value: Any, path: tuple[str, ...], depth: int) -> None:
        self.path = path
        if depth and isinstance(value, dict):
            self.update({key: _Outline(inner, (*path, key), depth - 1) for key, inner in value.items()})


def _keys_to(record: Record, field: str) -> tuple[str, ...]:
    """The keys that lead to a field, which may be a dotted path or be spelt in another case."""
    if field in record:
        return (field,)
    found: _Outline = find(_Outline(record, (), depth=1 + field.count(".")), field)
    return found.path


def _replaced(record: Record, keys: tuple[str, ...], value: Any) -> Record:
    if len(keys) > 1:
        value = _replaced(record[keys[0]], keys[1:], value)
    return record | {keys[0]: value}
