"""The frame of a filter: every line goes out as it came in, with the command's own fields spliced on."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from textclf_cli.errors import quote
from textclf_cli.records.batch import LineBatch, Reject
from textclf_cli.records.blocks import Block
from textclf_cli.records.decoding import BadRecord, Record, encode_lines, without_fields
from textclf_cli.records.lines_kernel import splice
from textclf_cli.records.parallel import ordered_map
from textclf_cli.records.rejects import Rejects


@dataclass(frozen=True)
class OwnedFields:
    """The fields that a command writes. The first one shows that a record has been through it before."""

    names: tuple[str, ...]
    into: str | None = None
    overwrite: bool = False
    recognisable: bool = True  # False if users' own data often has a field of the first one's name

    @property
    def top_level(self) -> tuple[str, ...]:
        return self.names if self.into is None else (self.into,)

    def claim(self, batch: LineBatch) -> list[int]:
        """The rows whose fields must be rewritten. A row with such a field of the user's own is bad."""
        rows = batch.rows_with(self.top_level)
        for row in rows:
            record = batch.records[row]
            ours = record if self.into is None else record[self.into]
            if not (self.overwrite or (self.recognisable and isinstance(ours, dict) and self.names[0] in ours)):
                name = next(name for name in self.top_level if name in record)
                fault = BadRecord(
                    f"the record has a field {quote(name)} of its own; "
                    "pass --into NAME to nest the new fields under another name, or --overwrite to replace it"
                )
                batch.faults.setdefault(row, fault)
        return rows


def run_filter(
    batches: Iterable[LineBatch],
    process: Callable[[LineBatch], bytes],
    write: Callable[[bytes], object],
    rejects: Rejects,
    jobs: int,
) -> None:
    """Writes what `process` makes of each batch's good rows, in order, up to a record that stops the run."""

    def work(batch: LineBatch) -> tuple[bytes, int, list[Reject]]:
        output = process(batch)
        stops = [row for row in batch.faults if rejects.stops_at(batch.reject(row))]
        if stops:
            output = process(LineBatch(batch.block.head(min(stops)), batch.shape))
        return output, batch.size, batch.rejects()

    for output, rows, bad in ordered_map(work, batches, jobs):
        write(output)
        rejects.take(rows, bad)
    rejects.finish()


def with_fields(
    batch: LineBatch,
    owned: OwnedFields,
    additions: list[Record],
    select: Callable[[Record], bool] | None = None,
) -> bytes:
    """The good rows of a batch, each with its addition; only those whose addition passes `select`."""
    stale = owned.claim(batch)
    block = _stripped(batch, stale, owned.top_level) if stale else batch.block
    spans = block.spans
    if batch.faults or select:
        rows = [row for row in batch.good(list(range(batch.size))) if not select or select(additions[row])]
        spans, additions = spans[np.array(rows, np.int64)], [additions[row] for row in rows]
    nested: list[Any] = additions if owned.into is None else [{owned.into: fields} for fields in additions]
    return splice(block.data, spans, encode_lines(nested)) if nested else b""


def _stripped(batch: LineBatch, rows: list[int], names: Sequence[str]) -> Block:
    lines = [b"{}" if row in batch.faults else batch.block.line(row) for row in range(batch.size)]
    for row in rows:
        lines[row] = without_fields(lines[row], names)
    return Block.of(b"\n".join(lines))
