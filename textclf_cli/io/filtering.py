"""The frame of a filter: every line goes out as it came in, with the command's own fields spliced on."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np

from textclf_cli.core.threads import ordered_map
from textclf_cli.io.batch import LineBatch, Reject
from textclf_cli.io.blocks import Block
from textclf_cli.io.decoding import Record, encode_lines
from textclf_cli.io.editing import without_fields
from textclf_cli.io.lines_kernel import splice
from textclf_cli.io.ownership import OwnedFields
from textclf_cli.io.rejects import Rejects

Output = TypeVar("Output")


def run_filter(
    batches: Iterable[LineBatch],
    process: Callable[[LineBatch], Output],
    write: Callable[[Output], object],
    rejects: Rejects,
    jobs: int,
) -> None:
    """Writes what `process` makes of each batch's good rows, in order, up to a record that stops the run."""

    def work(batch: LineBatch) -> tuple[Output, int, list[Reject]]:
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
    block = _stripped(batch, stale) if stale else batch.block
    spans = block.spans
    if batch.faults or select:
        rows = [row for row in batch.good(list(range(batch.size))) if not select or select(additions[row])]
        spans, additions = spans[np.array(rows, np.int64)], [additions[row] for row in rows]
    nested: list[Any] = additions if owned.into is None else [{owned.into: fields} for fields in additions]
    return splice(block.data, spans, encode_lines(nested)) if nested else b""


def _stripped(batch: LineBatch, stale: dict[int, tuple[str, ...]]) -> Block:
    lines = [b"{}" if row in batch.faults else batch.block.line(row) for row in range(batch.size)]
    for row, names in stale.items():
        lines[row] = without_fields(lines[row], names)
    return Block.of(b"\n".join(lines))
