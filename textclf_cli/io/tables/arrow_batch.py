"""Batches of a Parquet or Arrow file. Only the columns that a command reads become Python values."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from textclf_cli.core.spill import SpillFile
from textclf_cli.errors import DataError, quote
from textclf_cli.io.batch import Batch, Place, Reject, Reread, Rows, StaleFields, TableRows
from textclf_cli.io.decoding import BadRecord, Record, encode_lines
from textclf_cli.io.field_sets import COPIED
from textclf_cli.io.fields import MISSING, find
from textclf_cli.io.tables.arrow_values import class_names, named, python_values


class TableFile(ABC):
    """A Parquet or Arrow file, as a series of parts: runs of rows that are small enough for one batch."""

    compression = "snappy"  # for a Parquet file that is written from this one

    def __init__(self, name: str, schema: pa.Schema) -> None:
        self.name = name
        self.schema = schema
        self.columns: list[str] = schema.names
        self.class_names = class_names(schema)
        if len(set(self.columns)) < len(self.columns):
            twice = next(column for column in self.columns if self.columns.count(column) > 1)
            raise DataError(f"{name}: several columns are named {quote(twice)}; rename or drop all but one")

    @abstractmethod
    def parts(self) -> Iterator["Part"]:
        """Yields the parts, or an empty one for a file with no rows, whose columns an output still wants."""

    @abstractmethod
    def _read(self, part: "Part", columns: Sequence[str]) -> pa.RecordBatch: ...

    @abstractmethod
    def release(self) -> None:
        """Lets go of what is kept between reads. The file can still be read afterwards."""

    def read(self, part: "Part", columns: Sequence[str]) -> pa.RecordBatch:
        """These columns of a part. It is fastest if the parts are asked for in order."""
        if part.size:
            return self._read(part, columns)
        return pa.RecordBatch.from_arrays([pa.nulls(0, self.schema.field(name).type) for name in columns], columns)

    def columns_for(self, field: str) -> list[str]:
        """The columns that a field's name may stand for, as a dotted path or in another case."""
        if field in self.columns:
            return [field]
        starts = [field[:dot] for dot, character in enumerate(field + ".") if character == "."]
        wanted = {start.strip().casefold() for start in starts}
        return [column for column in self.columns if column.strip().casefold() in wanted]


@dataclass(frozen=True)
class Part:
    """Where some consecutive rows are. It holds no data, so a run can keep one for every batch."""

    file: TableFile
    first: int  # the number of rows before it in the file
    size: int
    group: int  # the row group, or the record batch
    offset: int  # the number of rows before it in that group


class ArrowBatch(Batch):
    def __init__(self, part: Part, loaded: pa.RecordBatch | None = None, size: int | None = None) -> None:
        super().__init__(part.size if size is None else size)
        self.part = part
        self.file = part.file
        self.loaded = {} if loaded is None else dict(zip(loaded.schema.names, loaded.columns, strict=True))

    def _values(self, columns: Sequence[str], for_output: bool = False) -> list[list[Any]]:
        if missing := [column for column in columns if column not in self.loaded]:
            self.loaded.update(zip(missing, self.file.read(self.part, missing).columns, strict=True))
        return [self._column_values(column, for_output) for column in columns]

    def _column_values(self, column: str, for_output: bool) -> list[Any]:
        cells = self.loaded[column][: self.size]
        try:
            values = python_values(cells, for_output)
        except (ValueError, OverflowError):
            values = [self._cell_value(cells, row, column, for_output) for row in range(self.size)]
        names = self.file.class_names.get(column)
        return named(values, names) if names else values

    def _cell_value(self, cells: pa.Array, row: int, column: str, for_output: bool) -> Any:
        try:
            return python_values(cells[row : row + 1], for_output)[0]
        except (ValueError, OverflowError) as error:
            self.faults.setdefault(row, BadRecord(f"the cell in the column {quote(column)} cannot be read ({error})"))
            return None

    def records_of(self, columns: Sequence[str], for_output: bool = False) -> list[Record]:
        """Each row's values for some of the columns."""
        if not columns:
            return [{} for _ in range(self.size)]
        records = [dict(zip(columns, row, strict=True)) for row in zip(*self._values(columns, for_output), strict=True)]
        for mark in set(COPIED.names).intersection(columns):
            for record in records:
                if record[mark] is None:  # an original, among copies
                    del record[mark]
        return records

    @cached_property
    def records(self) -> list[Record]:
        return self.records_of(self.file.columns)

    @cached_property
    def written_records(self) -> list[Record]:
        """`records`, in the form for encoding."""
        return self.records_of(self.file.columns, for_output=True)

    def column(self, field: str) -> list[Any]:
        if field in self.file.columns:
            return self._values([field])[0]
        return self.convert(lambda record: find(record, field), self.records_of(self.file.columns_for(field)), MISSING)

    def required_columns(self, fields: Sequence[str], option: str) -> list[list[Any]]:
        if any(field in self.file.columns for field in fields):
            return [self.column(field) for field in fields]
        return super().required_columns(fields, option)

    def rows_with(self, keys: Sequence[str]) -> list[int]:
        """A table fills its gaps with nulls, so a row that has only those counts as having none of the keys."""
        columns = self._values([key for key in keys if key in self.file.columns])
        return [row for row, values in enumerate(zip(*columns, strict=True)) if values.count(None) < len(values)]

    def may_have(self, key: str) -> bool:
        return any(key in str(column) for column in self.file.schema)

    def place(self, row: int) -> Place:
        return Place(self.file.name, self.part.first + row + 1)

    def reject(self, row: int) -> Reject:
        return Reject(*self.place(row), str(self.faults[row]), self.line(row), fatal=False)

    def line(self, row: int) -> bytes:
        return encode_lines([self.written_records[row]])[:-1]

    def head(self, rows: int) -> "ArrowBatch":
        head = ArrowBatch(self.part, size=rows)
        head.loaded = self.loaded
        return head

    def spool(self, file: SpillFile) -> Reread:
        part = self.part
        unused = [self]  # the first pass gets the columns that are loaded already
        return lambda schema: unused.pop() if unused else ArrowBatch(part)

    def unchanged(self, rows: Sequence[int]) -> "ArrowRows":
        return ArrowRows(self, list(rows), [], {})

    def with_examples(self, rows: Rows, examples: list[Record]) -> Rows:
        return dataclasses.replace(rows, examples=examples) if isinstance(rows, ArrowRows) else rows

    def extended(self, rows: list[int] | None, additions: list[Record], stale: StaleFields) -> "ArrowRows":
        return ArrowRows(self, list(range(self.size)) if rows is None else rows, additions, stale)


@dataclass(frozen=True)
class ArrowRows(TableRows):
    """Some rows of a batch, and what a command changes in them."""

    batch: ArrowBatch
    rows: list[int]
    additions: list[Record]  # one for each of `rows`, or none at all
    stale: StaleFields
    examples: list[Record] = dataclasses.field(default_factory=list)  # show the types of the new columns

    def __len__(self) -> int:
        return len(self.rows)

    def jsonl(self) -> bytes:
        if not self.rows:
            return b""
        records = [dict(self.batch.written_records[row]) for row in self.rows]
        if unreadable := self.batch.faults.keys() & self.rows:
            raise DataError(self.batch.reject(min(unreadable)).message)
        for row, record, addition in zip(self.rows, records, self.additions, strict=False):
            for name in self.stale.get(row, ()):
                record.pop(name, None)
            record.update(addition)
        return encode_lines(records)
