"""Two passes over a stream that can be read only once."""

import io
import os
from collections.abc import Callable, Iterable, Iterator
from tempfile import TemporaryFile, gettempdir
from typing import Any, TypeVar

from textclf_cli.records.batch import LineBatch, Shape
from textclf_cli.records.blocks import Block
from textclf_cli.records.rejects import Rejects

Value = TypeVar("Value")


class _Scratch(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            cause = f"{error.strerror} for a temporary file; set TMPDIR to a folder with more room"
            raise OSError(error.errno, cause, gettempdir()) from None


def scratch_file() -> io.BufferedRandom:
    """A nameless temporary file, which no exit can leave behind. Its errors say where it is."""
    with TemporaryFile() as file:
        return io.BufferedRandom(_Scratch(os.dup(file.fileno()), "r+"))


class Spool:
    """Keeps the blocks in a temporary file."""

    def __init__(self, blocks: Iterable[Block]) -> None:
        self.unread = iter(blocks)
        self.kept: list[tuple[int, str, int]] = []
        self.file = scratch_file()

    def batches(self, shape: Shape) -> Iterator[LineBatch]:
        """All of the stream, each time. One pass must end before the next starts."""
        self.file.seek(0)
        for size, source, first_line in self.kept:
            yield LineBatch(Block.of(self.file.read(size), source, first_line), shape)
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
