"""The frame of a filter: every record goes out as it came in, with the operation's own fields added."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from textclf_cli.io.batch import Batch, Rows
from textclf_cli.io.decoding import Record
from textclf_cli.io.ownership import OwnedFields
from textclf_cli.io.reading import map_batches
from textclf_cli.io.rejects import Rejects

Output = TypeVar("Output")


def run_filter(
    batches: Iterable[Batch],
    process: Callable[[Batch], Output],
    write: Callable[[Output], object],
    rejects: Rejects,
    jobs: int,
) -> None:
    """Writes what `process` makes of each batch, in order.

    If a bad record stops the run, the records before it are still written, and none after it.
    """

    def process_until_stop(batch: Batch) -> Output:
        output = process(batch)
        stops = [row for row in batch.faults if rejects.stops_at(batch.reject(row))]
        return process(batch.head(min(stops))) if stops else output

    for batch, output in map_batches(batches, process_until_stop, jobs):
        write(output)
        rejects.take(batch.size, batch.rejects())
    rejects.finish()


def with_fields(
    batch: Batch,
    owned: OwnedFields,
    additions: list[Record],
    select: Callable[[list[Record]], list[int]] | None = None,
    example: Record | None = None,
) -> Rows:
    """The good rows of a batch, each with the fields of its addition; only those whose indexes `select` gives.

    A typed table gets a column for each field of `example`, so that shards agree whatever rows they have.
    """
    stale = owned.claim(batch)
    examples = [example] if example else additions[:1]
    rows = select(additions) if select else None
    if batch.faults:
        rows = batch.good_rows() if rows is None else [row for row in rows if row not in batch.faults]
    if rows is None or len(rows) == batch.size:
        rows = None
    else:
        additions = [additions[row] for row in rows]
    if owned.into is not None:
        additions = [{owned.into: fields} for fields in additions]
        examples = [{owned.into: fields} for fields in examples]
    written = batch.extended([], [], {}) if rows == [] else batch.extended(rows, additions, stale)
    return batch.with_examples(written, examples)
