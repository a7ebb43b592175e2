"""Makes batches of the rows that other formats' readers yield. They become JSONL, and take its fast path from there."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from queue import Empty, Queue
from threading import Thread

from textclf_cli.core.spill import SpillFile
from textclf_cli.io.batch import FastSchema, LineBatch, Place, Reject, Reread
from textclf_cli.io.blocks import BLOCK_SIZE, LineBlock
from textclf_cli.io.decoding import BadRecord
from textclf_cli.io.fields import MISSING, find
from textclf_cli.io.formats.restoring import Restorer
from textclf_cli.io.formats.source import ENCODING_ADVICE, Row, Run, is_decoded
from textclf_cli.io.formats.values import to_json

ROWS_AHEAD = 64
MOMENT = 0.01  # seconds without a row, after which those that have arrived are answered


@dataclass
class Origins:
    """Where the rows of a batch stand in their source, and what their reader noted about them."""

    lines: list[int] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    bad: dict[int, tuple[BadRecord, bytes]] = field(default_factory=dict)  # with the row as it was written
    bare: dict[int, dict[str, str]] = field(default_factory=dict)
    renamed: set[str] = field(default_factory=set)  # as in `Row`


class ConvertedBatch(LineBatch):
    """Rows of another format as lines of JSON. Messages name the source's own line or row."""

    def __init__(self, block: LineBlock, schema: FastSchema, origins: Origins) -> None:
        super().__init__(block, schema)
        self.origins = origins
        self.faults = {row: fault for row, (fault, _) in origins.bad.items() if row < self.size}

    def place(self, row: int) -> Place:
        return Place(self.origins.sources[row], self.origins.lines[row])

    def reject(self, row: int) -> Reject:
        fault, content = self.origins.bad.get(row) or (self.faults[row], self.line(row))
        return Reject(*self.place(row), str(fault), content, fatal=False)

    def bare_cells(self, field: str) -> dict[int, str]:
        marks = {row: find(cells, field) for row, cells in self.origins.bare.items() if row < self.size}
        return {row: mark for row, mark in marks.items() if mark is not MISSING}

    @property
    def renamed_columns(self) -> Collection[str]:
        return self.origins.renamed

    @property
    def blank_lines(self) -> int:
        return 0

    def head(self, rows: int) -> "ConvertedBatch":
        return ConvertedBatch(self.block.head(rows), self.schema, self.origins)

    def spool(self, file: SpillFile) -> Reread:
        extent, origins = file.append(self.block.data), self.origins
        return lambda schema: ConvertedBatch(LineBlock.of(file.read(extent)), schema, origins)


@dataclass
class Converter:
    """Gathers the rows of one input into batches."""

    schema: FastSchema
    encoding: str
    advised: Callable[[str], str]  # completes the message about a bad row
    restorer: Restorer | None = None

    def batches(self, rows: Iterator[Row | Run], may_block: bool) -> Iterator[ConvertedBatch]:
        """If reading `may_block`, as from a pipe, a batch holds the rows that have arrived, and waits for no more."""
        origins, pieces, size = Origins(), [], 0
        try:
            arriving = _with_pauses(rows) if may_block else rows
            for row in arriving:
                if row is not None:
                    pieces.append(self._add(row, origins))
                    size += len(pieces[-1])
                if pieces and (row is None or size >= BLOCK_SIZE // 2):
                    yield ConvertedBatch(LineBlock.of(b"".join(pieces)), self.schema, origins)
                    origins, pieces, size = Origins(), [], 0
        except Exception:
            if pieces:  # the records before a fault still go out
                yield ConvertedBatch(LineBlock.of(b"".join(pieces)), self.schema, origins)
            raise
        if pieces:
            yield ConvertedBatch(LineBlock.of(b"".join(pieces)), self.schema, origins)

    def _add(self, row: Row | Run, origins: Origins) -> bytes:
        """Notes where some rows came from, and returns their lines."""
        number = len(origins.lines)
        lines = row.lines if isinstance(row, Run) else [row.line]
        origins.lines += lines
        origins.sources += [row.source] * len(lines)
        origins.renamed.update(row.renamed)
        if isinstance(row, Run):
            jsonl = row.jsonl
        elif fault := self._fault(row):
            origins.bad[number] = fault, row.written.encode(errors="surrogateescape")
            return b"{}\n"
        else:
            jsonl = to_json(row.record) + b"\n"
            if row.bare:
                origins.bare[number] = row.bare
        return self.restorer.restored(jsonl) if self.restorer else jsonl

    def _fault(self, row: Row) -> BadRecord | None:
        if not is_decoded(row.written):
            return BadRecord(self.advised(f"the row is not {self.encoding}; {ENCODING_ADVICE}"))
        return BadRecord(self.advised(str(row.record))) if isinstance(row.record, BadRecord) else None


def _with_pauses(rows: Iterator[Row | Run]) -> Iterator[Row | Run | None]:
    """Reads rows on another thread, and yields None whenever the next has not arrived."""
    arrived: Queue[Row | Run | BaseException] = Queue(ROWS_AHEAD)

    def read() -> None:
        try:
            for row in rows:
                arrived.put(row)
            arrived.put(StopIteration())
        except BaseException as error:
            arrived.put(error)

    Thread(target=read, daemon=True).start()  # a daemon, since it may be stuck reading stdin
    wait = MOMENT
    while True:
        try:
            row = arrived.get(timeout=wait)
        except Empty:
            wait = 0.2  # a signal that lands on another thread would not end a longer wait
            yield None
            continue
        if isinstance(row, StopIteration):
            return
        if isinstance(row, BaseException):
            raise row
        wait = MOMENT
        yield row
