"""Two passes over a stream that can be read only once."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from textclf_cli.core.scratch import scratch_file
from textclf_cli.io.batch import FastSchema, LineBatch
from textclf_cli.io.blocks import LineBlock
from textclf_cli.io.rejects import Rejects

Value = TypeVar("Value")


class Spool:
    """Keeps the blocks in a temporary file."""

    def __init__(self, blocks: Iterable[LineBlock]) -> None:
        self.unread = iter(blocks)
        self.kept: list[tuple[int, str, int]] = []
        self.file = scratch_file()

    def batches(self, shape: FastSchema) -> Iterator[LineBatch]:
        """All of the stream, each time. One pass must end before the next starts."""
        self.file.seek(0)
        for size, source, first_line in self.kept:
            yield LineBatch(LineBlock.of(self.file.read(size), source, first_line), shape)
        for block in self.unread:
            self.kept.append((self.file.write(block.data), block.source, block.first_line))
            yield LineBatch(block, shape)


def rehearse(
    batches: Iterable[LineBatch], read: Callable[[LineBatch], list[Value]], rejects: Rejects
) -> Iterator[list[Value]]:
    """A first pass: what `read` makes of the good rows. It stops where the real pass would, and keeps nothing."""
    for batch in batches:
        values = read(batch)
        Rejects().take(batch.size, [reject for reject in batch.rejects() if rejects.stops_at(reject)])
        yield batch.good(values)
