"""Writes records as CSV or TSV."""

from collections.abc import Callable

from textclf_cli.core.spill import Extent, SpillFile
from textclf_cli.io.batch import Rows, as_jsonl
from textclf_cli.io.formats.cells_kernel import ROW_END, has_needless_escapes, table_rows
from textclf_cli.io.formats.formulas import needs_apostrophe
from textclf_cli.io.formats.values import records_as_written, to_json
from textclf_cli.io.record_writer import RecordWriter


class TableWriter(RecordWriter):
    """Any record may bring a new column, so rows wait on disk until the header is known."""

    def __init__(self, write_bytes: Callable[[bytes], object], delimiter: str) -> None:
        self.write_bytes = write_bytes
        self.delimiter = delimiter
        self.keys: dict[str, bytes] = {}  # for each column, its name as a line of JSON spells it
        self.spill = SpillFile()
        self.spilled: list[tuple[Extent, int]] = []  # with the number of columns that were known then

    def write(self, rows: Rows) -> None:
        jsonl = as_jsonl(rows)
        if not jsonl:
            return
        cells = None if has_needless_escapes(jsonl) else self._cells(jsonl)
        if cells is None:
            records = records_as_written(jsonl)
            for record in records:
                self.keys.update((name, to_json(name) + b":") for name in record if name not in self.keys)
            cells = self._cells(b"".join(to_json(record) + b"\n" for record in records))
        assert cells is not None
        self.spilled.append((self.spill.append(cells), len(self.keys)))

    def _cells(self, jsonl: bytes) -> bytes | None:
        cells: bytes | None = table_rows(jsonl, list(self.keys.values()), ord(self.delimiter), needs_apostrophe)
        return cells

    def finish(self) -> None:
        if not self.keys:
            return
        header = self._cells(to_json({name: name for name in self.keys}) + b"\n")
        assert header is not None
        self.write_bytes(header.replace(ROW_END, b"\n"))
        for extent, width in self.spilled:
            later_cells = self.delimiter * (len(self.keys) - max(width, 1))
            self.write_bytes(self.spill.read(extent).replace(ROW_END, later_cells.encode() + b"\n"))
        self.spill.close()
