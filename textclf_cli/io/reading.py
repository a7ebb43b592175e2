"""The one way to open records, and the one loop that reads them and accounts for the bad ones."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from typing import TypeVar

from textclf_cli.core.runtime import Notify
from textclf_cli.core.spill import SpillFile
from textclf_cli.core.threads import feeding, ordered_map
from textclf_cli.io.batch import Batch, FastSchema, ObjectBatch, Reread
from textclf_cli.io.inputs import check_inputs, read_files
from textclf_cli.io.rejects import Rejects

Value = TypeVar("Value")
_listeners: list[Notify] = []


class RecordSource(ABC):
    """Records that can be read in batches, wherever they come from."""

    @abstractmethod
    def batches(self, schema: FastSchema) -> Iterator[Batch]:
        """The records, in order. `schema` names the fields that will be read, which only makes reading faster."""

    @abstractmethod
    def rereadable(self) -> "RecordSource":
        """The same records, from a source whose `batches` may be called again once a pass has ended."""


def open_inputs(paths: Sequence[str], notify: Notify | None = None) -> RecordSource:
    """The records of these files, in order, each in any format that textclf reads; "-" is standard input.

    A missing file is reported at once. Without `notify`, notices go where `notices_to` says.
    """
    check_inputs(paths)
    return _Files(paths, notify or _notify)


@contextmanager
def notices_to(notify: Notify) -> Iterator[None]:
    """Sends a command's notices about all of its inputs to `notify`. A program's go to the `textclf` logger."""
    _listeners.append(notify)
    try:
        yield
    finally:
        _listeners.remove(notify)


def _notify(message: str) -> None:
    if _listeners:
        _listeners[-1](message)
    else:
        import logging

        logging.getLogger("textclf").warning(message)


def scan(
    batches: Iterable[Batch], read: Callable[[Batch], Value], rejects: Rejects, jobs: int = 1
) -> Iterator[tuple[Batch, Value]]:
    """Yields each batch, in order, with what `read` made of it on one of `jobs` threads.

    The rows that `read` found bad go to `rejects` first, which may stop the run. `batch.good` leaves them out.
    """
    for batch, value in map_batches(batches, read, jobs):
        rejects.take(batch.size, batch.rejects())
        yield batch, value
    rejects.finish()


def prescan(batches: Iterable[Batch], read: Callable[[Batch], list[Value]], rejects: Rejects) -> Iterator[list[Value]]:
    """A first pass: yields the values that `read` gives for the good rows of each batch.

    It stops at any record that would stop the second pass, and leaves the counting of rejects to that pass.
    """
    for batch in batches:
        values = read(batch)
        for reject in batch.rejects():
            rejects.raise_if_fatal(reject)
        yield batch.good(values)


def map_batches(batches: Iterable[Batch], read: Callable[[Batch], Value], jobs: int) -> Iterator[tuple[Batch, Value]]:
    """Yields each batch, in order, with what `read` made of it on one of `jobs` threads."""
    rest = iter(batches)
    with feeding(jobs):
        first = list(islice(rest, 1))
    if first and isinstance(first[0], ObjectBatch):
        jobs = 1  # a program's iterator may belong to this thread, as a database cursor does
    yield from ordered_map(lambda batch: (batch, read(batch)), chain(first, rest), jobs)


class _Files(RecordSource):
    def __init__(self, paths: Sequence[str], notify: Notify) -> None:
        self.paths = paths
        self.notify = notify

    def batches(self, schema: FastSchema) -> Iterator[Batch]:
        return read_files(self.paths, schema, self.notify)

    def rereadable(self) -> RecordSource:
        return _Spooled(self)


class _Spooled(RecordSource):
    """Copies the batches to a temporary file as they are read, since a pipe can be read only once."""

    def __init__(self, files: _Files) -> None:
        self.files = files
        self.unread: Iterator[Batch] | None = None
        self.spooled: list[Reread] = []
        self.file = SpillFile()

    def batches(self, schema: FastSchema) -> Iterator[Batch]:
        for reread in self.spooled:
            yield reread(schema)
        self.unread = self.unread or self.files.batches(schema)
        for batch in self.unread:
            self.spooled.append(batch.spool(self.file))
            yield self.spooled[-1](schema)

    def rereadable(self) -> RecordSource:
        return self
