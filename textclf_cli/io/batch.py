"""A batch of decoded records, read a column at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import numpy as np

from textclf_cli.core.spill import SpillFile
from textclf_cli.errors import quote
from textclf_cli.io.blocks import LineBlock, cut_at_lines
from textclf_cli.io.columns_kernel import Keys, unpack
from textclf_cli.io.decoding import RECORD_DECODER, BadRecord, Record, UpstreamFailed, decode_record, encode_lines
from textclf_cli.io.editing import without_fields
from textclf_cli.io.fields import MISSING, find, no_such_field
from textclf_cli.io.formats.wrong_format import WrongFormat, wrong_format
from textclf_cli.io.lines_kernel import splice
from textclf_cli.io.packed_strings import PackedStrings

Value = TypeVar("Value")
StaleFields = dict[int, tuple[str, ...]]  # by row, the fields to take out
OBJECTS_A_BATCH = 4096


class TableRows(ABC):
    """Rows of a Parquet or Arrow file on their way out. They become JSONL only for a writer that needs that."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def jsonl(self) -> bytes: ...


Rows = bytes | list[Record] | TableRows  # records on their way out: JSONL, dicts, or rows of a typed table


def as_jsonl(rows: Rows) -> bytes:
    if isinstance(rows, TableRows):
        return rows.jsonl()
    return encode_lines(rows) if isinstance(rows, list) else rows


class Reject(NamedTuple):
    """A bad record: where it is, what is wrong with it, and its bytes."""

    source: str
    line: int
    cause: str
    content: bytes
    fatal: bool  # even `--rejects` cannot go on

    @property
    def message(self) -> str:
        return f"{self.source}:{self.line}: {self.cause}"


class Place(NamedTuple):
    file: str
    line: int


class FastSchema:
    """The fields that a run reads, which lets a block of JSONL be decoded in one call and to those fields alone.

    A block falls back to full decoding if any of its records lacks a `needed` field or has one of `fallback_keys`.
    """

    def __init__(self, needed: Iterable[str], fallback_keys: Iterable[str] = ()) -> None:
        self.slots = {name: index for index, name in enumerate(dict.fromkeys(needed))}
        self.fallback_keys = set(fallback_keys)
        has_paths = any("." in name for name in (*self.slots, *self.fallback_keys))
        self.keys = None if has_paths else Keys(list(self.slots), list(self.fallback_keys))


Reread = Callable[[FastSchema], "Batch"]


class Batch:
    """Some consecutive records, whatever their format.

    A bad row keeps its index, so that columns stay aligned. It is noted in `faults`, and `good` leaves it out.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self.faults: dict[int, Exception] = {}

    @property
    def records(self) -> list[Record]:
        """Every field of every row. Slower than `column`."""
        raise NotImplementedError

    def reject(self, row: int) -> Reject:
        """Describes a row that is in `faults`."""
        raise NotImplementedError

    def place(self, row: int) -> Place:
        """Where a row came from, for messages."""
        raise NotImplementedError

    @property
    def blank_lines(self) -> int:
        """How many lines of the input were skipped among these rows."""
        return 0

    def line(self, row: int) -> bytes:
        """A row as one line of JSON, with no newline."""
        raise NotImplementedError

    def head(self, rows: int) -> "Batch":
        """A new batch of the first rows."""
        raise NotImplementedError

    def spool(self, file: SpillFile) -> Reread:
        """Moves what memory need not hold to `file`, and returns a function that makes the batch anew."""
        raise NotImplementedError

    def unchanged(self, rows: Sequence[int]) -> Rows:
        """These rows as they came in, ready to write."""
        raise NotImplementedError

    def extended(self, rows: list[int] | None, additions: list[Record], stale: StaleFields) -> Rows:
        """These rows, or all for None, ready to write: each without its stale fields and with its addition."""
        raise NotImplementedError

    def with_examples(self, rows: Rows, examples: list[Record]) -> Rows:
        """The same rows. A typed table also learns its new columns from `examples` of what a row may get."""
        return rows

    def column(self, field: str) -> list[Any]:
        """Each row's value for a key or dotted path, or MISSING."""
        return self.convert(lambda record: find(record, field), self.records, MISSING)

    def rows_with(self, keys: Sequence[str]) -> list[int]:
        """The rows that have any of these exact keys."""
        return [row for row, record in enumerate(self.records) if not record.keys().isdisjoint(keys)]

    def may_have(self, key: str) -> bool:
        """False if no row has this plain key at any depth, as textclf writes it."""
        return True

    def bare_cells(self, field: str) -> dict[int, str]:
        """By row, this field's marks such as NA that had no quotes among quoted values. They are read as None."""
        return {}

    @property
    def renamed_columns(self) -> Collection[str]:
        """The fields, such as text_2, that got a number because a table's header repeats a name."""
        return ()

    def required_columns(self, fields: Sequence[str], option: str) -> list[list[Any]]:
        """A column for each field. A row with none of them is bad."""
        columns = [self.column(field) for field in fields]
        for row, values in enumerate(zip(*columns, strict=True)):
            if values.count(MISSING) == len(values):
                self.faults.setdefault(row, no_such_field(self.records[row], fields, option))
        return columns

    def convert(self, read: Callable[[Any], Value], values: list[Any], if_bad: Value) -> list[Value]:
        """Applies `read` to each row's value. A row for which it raises BadRecord is bad."""
        converted = []
        for row, value in enumerate(values):
            try:
                converted.append(read(value))
            except BadRecord as fault:
                self.faults.setdefault(row, fault)
                converted.append(if_bad)
        return converted

    def good(self, values: list[Value]) -> list[Value]:
        """Of one value for each row, those of the rows that are not bad."""
        if not self.faults:
            return values
        return [value for row, value in enumerate(values) if row not in self.faults]

    def good_rows(self) -> list[int]:
        return self.good(list(range(self.size)))

    def rejects(self) -> list[Reject]:
        return [self.reject(row) for row in sorted(self.faults)]


class LineBatch(Batch):
    """The records of a block of JSONL."""

    def __init__(self, block: LineBlock, schema: FastSchema) -> None:
        super().__init__(len(block.spans))
        self.block = block
        self.schema = schema

    @cached_property
    def columns(self) -> list[Sequence[Any]] | None:
        """The values of each needed field, or None if any row does not fit the schema."""
        if self.schema.keys is None or not (self.block.braced and self.block.is_utf8()):
            return None
        if (found := self.schema.keys.find(self.block.data, self.block.spans)) is None:
            return None
        memory, tables = found
        try:
            return [PackedStrings(memory, spans) if spans[:, 2].all() else unpack(memory, spans) for spans in tables]
        except ValueError:
            return None

    @cached_property
    def records(self) -> list[Record]:
        return self._decode_at_once() or [self._decode(row) for row in range(self.size)]

    def _decode_at_once(self) -> list[Record] | None:
        # msgspec ignores line ends. With each line in braces no object can span two,
        # and then equal counts mean one object a line.
        if not self.block.braced:
            return None
        try:
            records = RECORD_DECODER.decode_lines(self.block.data)
        except ValueError:
            return None
        return records if len(records) == self.size else None

    def _decode(self, row: int) -> Record:
        try:
            return decode_record(self.block.line(row))
        except (BadRecord, UpstreamFailed) as fault:
            self.faults[row] = fault
            if isinstance(fault, BadRecord) and row == 0 and self.block.first_line == 1:
                self.faults[row] = wrong_format(self.block.data, self.block.source) or fault
            return {}

    def column(self, field: str) -> list[Any]:
        if self.columns is not None and field in self.schema.slots:
            return list(self.columns[self.schema.slots[field]])
        if self.columns is not None and field in self.schema.fallback_keys:
            return [MISSING] * self.size
        return super().column(field)

    def rows_with(self, keys: Sequence[str]) -> list[int]:
        if self.columns is not None and self.schema.fallback_keys.issuperset(keys):
            return []
        return super().rows_with(keys)

    def required_columns(self, fields: Sequence[str], option: str) -> list[list[Any]]:
        if self.columns is not None and all(field in self.schema.slots for field in fields):
            return [self.column(field) for field in fields]
        return super().required_columns(fields, option)

    def reject(self, row: int) -> Reject:
        fault, block = self.faults[row], self.block
        fatal = isinstance(fault, UpstreamFailed | WrongFormat)
        return Reject(block.source, block.line_number(row), str(fault), block.line(row), fatal)

    def may_have(self, key: str) -> bool:
        return f'"{key}"'.encode() in self.block.data.tobytes()

    def place(self, row: int) -> Place:
        return Place(self.block.source, self.block.line_number(row))

    @property
    def blank_lines(self) -> int:
        return self.block.lines - self.size

    def line(self, row: int) -> bytes:
        return self.block.line(row)

    def head(self, rows: int) -> "LineBatch":
        return LineBatch(self.block.head(rows), self.schema)

    def spool(self, file: SpillFile) -> Reread:
        extent, source, first_line = file.append(self.block.data), self.block.source, self.block.first_line
        return lambda schema: LineBatch(LineBlock.of(file.read(extent), source, first_line), schema)

    def unchanged(self, rows: Sequence[int]) -> bytes:
        return b"".join(self.block.line(row) + b"\n" for row in rows)

    def extended(self, rows: list[int] | None, additions: list[Record], stale: StaleFields) -> bytes:
        if not additions:
            return b""
        block = self._without(stale) if stale else self.block
        spans = block.spans if rows is None else block.spans[np.array(rows, np.int64)]
        return splice(block.data, spans, encode_lines(additions))

    def spliced(self, additions: bytes) -> bytes:
        """As `extended` for all rows, with additions that are already JSONL and no stale fields."""
        lines: bytes = splice(self.block.data, self.block.spans, additions)
        return lines

    def _without(self, stale: StaleFields) -> LineBlock:
        lines = [b"{}" if row in self.faults else self.block.line(row) for row in range(self.size)]
        for row, names in stale.items():
            lines[row] = without_fields(lines[row], names)
        return LineBlock.of(b"\n".join(lines))


def jsonl_batches(chunks: Iterator[bytes], name: str, schema: FastSchema) -> Iterator[Batch]:
    return (LineBatch(block, schema) for block in cut_at_lines(chunks, name))


class ObjectBatch(Batch):
    """Records that a Python program handed over."""

    def __init__(self, objects: list[Any], first: int) -> None:
        super().__init__(len(objects))
        self.first = first
        self._records: list[Record] = self.convert(_as_record, objects, {})

    @property
    def records(self) -> list[Record]:
        return self._records

    def reject(self, row: int) -> Reject:
        return Reject(*self.place(row), str(self.faults[row]), b"", fatal=False)

    def place(self, row: int) -> Place:
        return Place("<records>", self.first + row)

    def line(self, row: int) -> bytes:
        try:
            return encode_lines([self.records[row]])[:-1]
        except TypeError as error:
            self.faults.setdefault(row, BadRecord(f"the record cannot be written as JSON ({error})"))
            return b"{}"

    def head(self, rows: int) -> "ObjectBatch":
        return ObjectBatch(self.records[:rows], self.first)

    def unchanged(self, rows: Sequence[int]) -> list[Record]:
        return [dict(self.records[row]) for row in rows]

    def extended(self, rows: list[int] | None, additions: list[Record], stale: StaleFields) -> list[Record]:
        extended = []
        chosen = range(self.size) if rows is None else rows
        for row, addition in zip(chosen, additions, strict=True):
            record = dict(self.records[row])  # the program's own dict is never changed
            for name in stale.get(row, ()):
                record.pop(name, None)
            record.update(addition)
            extended.append(record)
        return extended


def _as_record(value: Any) -> Record:
    if isinstance(value, dict):
        return value
    if hasattr(value, "keys"):
        return dict(value)
    raise BadRecord(f"a record is a dict, not {quote(value)}")


def object_batches(objects: Iterable[Any]) -> Iterator[ObjectBatch]:
    remaining, first = iter(objects), 1
    while some := list(islice(remaining, OBJECTS_A_BATCH)):
        yield ObjectBatch(some, first)
        first += len(some)
