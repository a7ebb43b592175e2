"""Gives their types back to the columns of a table that a command, such as `augment`, has passed on as JSON.

Most columns can be cast back. JSON has no spelling of its own for bytes, maps and some other types, so those
cells are looked up in the input by their JSON value, and copied from there.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from textclf_cli.core.spill import Extent, SpillFile
from textclf_cli.io.blocks import read_chunks
from textclf_cli.io.decoding import Record, decode_record
from textclf_cli.io.inputs import typed_table_format
from textclf_cli.io.tables.arrow_batch import TableFile
from textclf_cli.io.tables.arrow_input import read_table_file
from textclf_cli.io.tables.arrow_values import python_values, taken
from textclf_cli.io.tables.column_types import JSON, ColumnTypes, read_columns, strict_jsonl, types_of

Blocks = Callable[[], Iterator[list[Record]]]  # gives the records that are to be written, as often as it is called


class SourceColumns:
    """The columns of the Parquet and Arrow files among `paths` that can hold what the records have in them.

    `found` has the types of the records' JSON values.
    """

    def __init__(self, paths: Sequence[str], found: ColumnTypes, blocks: Blocks) -> None:
        files = [file for file in map(_table_file, paths) if file]
        original = types_of(files[0].schema) if files else {}
        changed = {name: kind for name, kind in original.items() if found.get(name, kind) != kind}
        self.types = _castable(changed, found, blocks)
        self.cells: dict[str, _Cells] = {}
        for name, kind in changed.items():
            if name not in self.types and name not in files[0].class_names:
                cells = _Cells(name, kind)
                if cells.find([file for file in files if types_of(file.schema).get(name) == kind], blocks):
                    self.types[name], self.cells[name] = kind, cells

    def copied(self, records: list[Record]) -> dict[str, pa.Array]:
        """The columns of these records that a cast would not restore."""
        return {name: cells.column(records) for name, cells in self.cells.items()}


def _table_file(path: str) -> TableFile | None:
    format = typed_table_format(path)
    return next(read_table_file(format, path, read_chunks(path), [])).file if format else None


def _castable(original: ColumnTypes, found: ColumnTypes, blocks: Blocks) -> ColumnTypes:
    """Those of the original types to which every value can be cast.

    Bytes that became base64 would pass for text, and a decimal that became a float may have lost digits.
    """
    candidates = {
        name: kind
        for name, kind in original.items()
        if found[name] != JSON and not re.search("binary|decimal", str(kind))
    }
    for records in blocks() if candidates else ():
        columns = read_columns(strict_jsonl(records), found)
        candidates = {name: kind for name, kind in candidates.items() if _holds(kind, columns[name])}
    return candidates


def _holds(kind: pa.DataType, column: pa.Array) -> bool:
    if pa.types.is_null(column.type):
        return True
    try:
        return python_values(column.cast(kind)) == python_values(column)
    except pa.ArrowException:
        return False


class _Cells:
    """The cells of one column that the records have, in a temporary file, by the hashes of their JSON values."""

    def __init__(self, name: str, kind: pa.DataType) -> None:
        self.name = name
        self.kind = kind
        self.wanted: set[int] = set()
        self.places: dict[int, tuple[int, int]] = {}  # the number of a piece, and a row in that
        self.pieces: list[pa.Array] = []
        self.spellings: dict[int, int] = {}  # of decimals, two of which may round to one float
        self.is_ambiguous = False

    def find(self, files: list[TableFile], blocks: Blocks) -> bool:
        """Looks for every value of the records, and says whether each has a cell."""
        values = (record.get(self.name) for records in blocks() for record in records)
        self.wanted = {_key(value) for value in values if value is not None}
        spill = SpillFile()
        extents: list[Extent] = []
        for file in files:
            for part in file.parts():
                column = file.read(part, [self.name]).column(0)
                if rows := self._claim(column, len(extents)):
                    extents.append(spill.append(_serialised(taken(column, np.array(rows)))))
            file.release()
        if extents:
            mapped = pa.py_buffer(spill.into_mapping())
            self.pieces = [pa.ipc.open_stream(mapped.slice(*extent)).read_next_batch().column(0) for extent in extents]
        return not self.is_ambiguous and (len(self.places) == len(self.wanted) or self._holds_new_texts(blocks))

    def _claim(self, column: pa.Array, piece: int) -> list[int]:
        """The rows of a column that have the values which are still missing. Notes where they will be."""
        rows: list[int] = []
        for row, key in self._keys(column):
            if key in self.wanted and key not in self.places:
                self.places[key] = piece, len(rows)
                rows.append(row)
        return rows

    def _keys(self, column: pa.Array) -> Iterator[tuple[int, int]]:
        """Each row, with the key of its value. A long decimal has two: it may come as text, or rounded to a float."""
        yield from enumerate(map(_key, _readable_values(column, for_output=False)))
        if "decimal" in str(self.kind):
            for row, value in enumerate(_readable_values(column, for_output=True)):
                spelling, key = _key(value), _key(decode_record(strict_jsonl([{"": value}]))[""])
                self.is_ambiguous |= key in self.wanted and self.spellings.setdefault(key, spelling) != spelling
                yield row, key

    def _holds_new_texts(self, blocks: Blocks) -> bool:
        """Older tools store text as bytes, and `augment` alters that."""
        values = (record.get(self.name) for records in blocks() for record in records)
        return self.kind in (pa.binary(), pa.large_binary()) and all(isinstance(one, str | None) for one in values)

    def column(self, records: list[Record]) -> pa.Array:
        return pa.concat_arrays([self._cell(record.get(self.name)) for record in records])

    def _cell(self, value: Any) -> pa.Array:
        if value is None:
            return pa.nulls(1, self.kind)
        if place := self.places.get(_key(value)):
            return self.pieces[place[0]].slice(place[1], 1)
        return pa.array([value.encode()], self.kind)


def _readable_values(column: pa.Array, for_output: bool) -> list[Any]:
    """A cell that cannot be read made a bad record, and gets None."""
    try:
        return python_values(column, for_output)
    except (ValueError, OverflowError):
        if len(column) == 1:
            return [None]
        return [_readable_values(column[row : row + 1], for_output)[0] for row in range(len(column))]


def _key(value: Any) -> int:
    return hash(strict_jsonl([{"": value}]))


def _serialised(column: pa.Array) -> bytes:
    batch, sink = pa.RecordBatch.from_arrays([column], ["cells"]), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return bytes(sink.getvalue().to_pybytes())
