"""Writes records as Parquet or Arrow.

A file's schema must be known before its first row, and a field such as `abstained` may first appear in the last.
So the new columns wait until the end. Rows that came from such a file are not kept meanwhile: only their places and
their new fields are, and their columns are then copied from the source without becoming Python values.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from textclf_cli.core.spill import Extent, SpillFile
from textclf_cli.core.threads import ordered_map
from textclf_cli.errors import DataError
from textclf_cli.io.batch import Rows, as_jsonl
from textclf_cli.io.decoding import RECORD_DECODER, Record, decode_record
from textclf_cli.io.output import Sink
from textclf_cli.io.record_writer import RecordWriter, Write
from textclf_cli.io.tables.arrow_batch import ArrowRows, Part, TableFile
from textclf_cli.io.tables.arrow_input import ParquetFile
from textclf_cli.io.tables.arrow_values import named, python_values, taken
from textclf_cli.io.tables.byte_stream import ByteStream
from textclf_cli.io.tables.column_types import ColumnTypes, field_types, merged, read_columns, strict_jsonl, types_of
from textclf_cli.io.tables.parquet_append import Appender, can_append, lasting_metadata
from textclf_cli.io.tables.source_types import SourceColumns

GROUP_SIZE = 32 << 20  # of a row group in memory, about
# Columns that every file of answers has, with their types where no row shows one, so that shards agree.
_ANSWER_TYPES = {"prediction": pa.string(), "confidence": pa.float64(), "abstained": pa.string()}


@dataclass
class Segment:
    """The rows of one call to `write`. What is as long as they are is in the spill file."""

    size: int
    fields: Extent | None  # JSONL: the records or, with `part`, what is added to its rows
    part: Part | None = None
    rows: Extent | None = None  # those of the part that are written, if not all
    cleared: dict[str, Extent] = field(default_factory=dict)  # by column, the written rows in which it is outdated
    dropped: frozenset[str] = frozenset()  # the columns that are outdated in all of them


class ArrowWriter(RecordWriter):
    def __init__(
        self, write_bytes: Write, as_parquet: bool, inputs: Sequence[str] = (), draft: Sink | None = None
    ) -> None:
        self.draft = draft
        self.appender: Appender | None = None  # while the output is one Parquet file's rows, with only new columns
        self.rows = 0
        self.inputs = inputs
        self.write_bytes = write_bytes
        self.as_parquet = as_parquet
        self.spill = SpillFile()
        self.segments: list[Segment] = []
        self.record_types: ColumnTypes = {}  # of the records that came whole, as JSONL or dicts
        self.restored: SourceColumns | None = None  # for those records, once they have all come
        self.added_types: ColumnTypes = {}  # of the fields that are added to rows of a table

    def write(self, rows: Rows) -> None:
        if isinstance(rows, ArrowRows):
            self._write_places(rows)
        elif records := _decoded(as_jsonl(rows)):
            jsonl = strict_jsonl(records)
            self.record_types = merged(self.record_types, field_types(records))
            self._add(Segment(len(records), self.spill.append(jsonl)))

    def _write_places(self, rows: ArrowRows) -> None:
        part = rows.batch.part
        self.added_types = merged(self.added_types, field_types(rows.examples + rows.additions))
        fields = self.spill.append(strict_jsonl(rows.additions)) if rows.additions else None
        segment = Segment(len(rows), fields, part, None if len(rows) == part.size else self._keep(rows.rows))
        for name in {name for names in set(rows.stale.values()) for name in names}.intersection(part.file.columns):
            outdated = [at for at, row in enumerate(rows.rows) if name in rows.stale.get(row, ())]
            if len(outdated) == len(rows):
                segment.dropped |= {name}
            else:
                segment.cleared[name] = self._keep(outdated)
        self._add(segment)

    def _add(self, segment: Segment) -> None:
        source = self._extended_source(segment)
        if source and not self.segments and can_append(source):
            self.appender = Appender(source, self.write_bytes, self.draft)
        elif self.appender and source is not self.appender.source:
            self._give_up_appending()
        self.segments.append(segment)
        self.rows += segment.size
        if self.appender and self.draft:
            self.appender.copy(self.rows / self.appender.source.metadata.num_rows)

    def _extended_source(self, segment: Segment) -> ParquetFile | None:
        """The Parquet file whose next rows these are, if they have no change but for new columns."""
        part = segment.part
        if not (self.as_parquet and part and isinstance(part.file, ParquetFile) and part.first == self.rows):
            return None
        is_changed = segment.rows or segment.dropped or segment.cleared
        return part.file if segment.fields and not is_changed else None

    def _give_up_appending(self) -> None:
        if self.appender and self.draft:
            self.draft.start_again()
        self.appender = None

    def _keep(self, rows: list[int]) -> Extent:
        return self.spill.append(np.array(rows, np.int32).tobytes())

    def _kept(self, extent: Extent) -> np.ndarray:
        return np.frombuffer(self.spill.read(extent), np.int32)

    def finish(self) -> None:
        self.added_types = _with_answer_types(self.added_types)
        files = list(dict.fromkeys(segment.part.file for segment in self.segments if segment.part))
        try:
            if self.appender and self.appender.completes(self.rows, self.added_types):
                new = pa.schema(self.added_types)
                self.appender.finish(new, self._added_groups(new))
            else:
                self._give_up_appending()
                self._write_anew(files)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError) as error:
            raise DataError(f"the records do not fit one table ({error}); write .jsonl instead") from None
        self.spill.close()

    def _added_groups(self, new: pa.Schema) -> Iterator[pa.Table]:
        """The new columns of each row group. A second thread parses one while the last is being written."""

        def table(segments: list[Segment]) -> pa.Table:
            blocks = [self.spill.read(segment.fields) for segment in segments if segment.fields]
            return pa.Table.from_batches(
                pa.RecordBatch.from_arrays([*read_columns(block, self.added_types).values()], schema=new)
                for block in blocks
            )

        by_group = groupby(self.segments, lambda segment: segment.part and segment.part.group)
        return ordered_map(table, (list(segments) for _, segments in by_group), jobs=2)

    def _write_anew(self, files: list[TableFile]) -> None:
        # Integer labels keep their names in the metadata, unless other rows would be read by the wrong ones.
        spell_labels = bool(self.record_types) or any(file.class_names != files[0].class_names for file in files)
        if self.record_types:
            self.restored = SourceColumns(self.inputs, self.record_types, self._whole_records)
        schema = self._schema(files, spell_labels)
        stream = ByteStream(self.write_bytes)
        if self.as_parquet:
            writer = pq.ParquetWriter(stream, schema, compression=files[0].compression if files else "snappy")
        else:
            writer = pa.ipc.new_file(stream, schema := _without_dictionaries(schema))
        for group in _groups(self._pieces(schema, spell_labels)):
            writer.write_table(group)
        writer.close()

    def _schema(self, files: list[TableFile], spell_labels: bool) -> pa.Schema:
        columns: ColumnTypes = {}
        for file, dropped in dict.fromkeys((one.part.file, one.dropped) for one in self.segments if one.part):
            own = types_of(map(file.schema.field, self._copied(file, dropped)))
            if spell_labels:
                for name in own.keys() & file.class_names:
                    own[name] = pa.string() if pa.types.is_integer(own[name]) else pa.list_(pa.string())
            columns = merged(columns, own)
        restored_types = self.restored.types if self.restored else {}
        columns = merged(merged(columns, self.record_types | restored_types), self.added_types)
        if not files or spell_labels:
            return pa.schema(columns)
        first = files[0].schema
        alike = all(file.schema == first for file in files)  # then a column also keeps its metadata and `not null`
        kept = {one.name: one for one in first if alike and columns.get(one.name) == one.type}
        fields = [
            pa.field(name, kind) if name in self.added_types else kept.get(name, pa.field(name, kind))
            for name, kind in columns.items()
        ]
        return pa.schema(fields, lasting_metadata(first.metadata))

    def _whole_records(self) -> Iterator[list[Record]]:
        return (_decoded(self.spill.read(one.fields)) for one in self.segments if one.fields and not one.part)

    def _copied(self, file: TableFile, dropped: frozenset[str]) -> list[str]:
        """The columns that go out as they came in. One that the command writes is outdated, or else all null."""
        return [name for name in file.columns if name not in dropped and name not in self.added_types]

    def _pieces(self, schema: pa.Schema, spell_labels: bool) -> Iterator[pa.RecordBatch]:
        for file, segments in groupby(self.segments, lambda segment: segment.part and segment.part.file):
            yield from (self._piece(segment, schema, spell_labels) for segment in segments if segment.size)
            if file:
                file.release()

    def _piece(self, segment: Segment, schema: pa.Schema, spell_labels: bool) -> pa.RecordBatch:
        columns = self._source_columns(segment, spell_labels)
        own_types = self.added_types if segment.part else self.record_types
        if segment.fields and own_types:
            columns |= read_columns(self.spill.read(segment.fields), own_types)
        if segment.fields and not segment.part and self.restored and self.restored.cells:
            columns |= self.restored.copied(_decoded(self.spill.read(segment.fields)))
        arrays = [
            _as_type(columns[one.name], one.type) if one.name in columns else pa.nulls(segment.size, one.type)
            for one in schema
        ]
        return pa.RecordBatch.from_arrays(arrays, schema=schema)

    def _source_columns(self, segment: Segment, spell_labels: bool) -> dict[str, pa.Array]:
        if segment.part is None:
            return {}
        file = segment.part.file
        names = self._copied(file, segment.dropped)
        columns = dict(zip(names, file.read(segment.part, names).columns, strict=True))
        if segment.rows:
            rows = self._kept(segment.rows)
            columns = {name: taken(column, rows) for name, column in columns.items()}
        for name in segment.cleared.keys() & columns:
            places = np.arange(segment.size)
            places[self._kept(segment.cleared[name])] = segment.size
            columns[name] = taken(pa.concat_arrays([columns[name], pa.nulls(1, columns[name].type)]), places)
        if spell_labels:
            for name in columns.keys() & file.class_names:
                columns[name] = _column_of(named(columns[name].to_pylist(), file.class_names[name]))
        return columns


def _decoded(jsonl: bytes) -> list[Record]:
    try:
        return RECORD_DECODER.decode_lines(jsonl)
    except ValueError:
        return [decode_record(line) for line in jsonl.split(b"\n")[:-1]]


def _with_answer_types(columns: ColumnTypes) -> ColumnTypes:
    if not {"prediction", "confidence"} <= columns.keys():
        return columns
    return columns | {name: kind for name, kind in _ANSWER_TYPES.items() if columns.get(name, pa.null()) == pa.null()}


def _without_dictionaries(schema: pa.Schema) -> pa.Schema:
    """An Arrow file has one dictionary for a column, and the pieces that go into it may each have their own."""
    fields = [one.with_type(one.type.value_type) if pa.types.is_dictionary(one.type) else one for one in schema]
    return pa.schema(fields, schema.metadata)


def _as_type(column: pa.Array, kind: pa.DataType) -> pa.Array:
    """A column as the wider type that other rows need."""
    if column.type == kind:
        return column
    if pa.types.is_null(column.type):
        return pa.nulls(len(column), kind)
    if isinstance(kind, pa.JsonType):
        return _column_of(python_values(column), kind)
    return column.cast(kind)


def _column_of(values: list[Any], kind: pa.DataType | None = None) -> pa.Array:
    records = [{"column": value} for value in values]
    return read_columns(strict_jsonl(records), {"column": kind} if kind else field_types(records))["column"]


def _groups(pieces: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
    group = []
    size = 0
    for piece in pieces:
        group.append(piece)
        size += piece.nbytes
        if size >= GROUP_SIZE:
            yield pa.Table.from_batches(group)
            group, size = [], 0
    if group:
        yield pa.Table.from_batches(group)
