"""The one way to open an output of records."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from textclf_cli.io.batch import Rows, as_jsonl
from textclf_cli.io.decoding import Record, decode_record
from textclf_cli.io.output import open_stream


class RecordWriter(ABC):
    """Somewhere to put records. It takes them as JSONL or as dicts, whichever the caller has."""

    @abstractmethod
    def write(self, rows: Rows) -> None: ...


class JsonlWriter(RecordWriter):
    """Passes records on as JSONL. Lines stay as they were written."""

    def __init__(self, write_bytes: Callable[[bytes], object]) -> None:
        self._write_bytes = write_bytes

    def write(self, rows: Rows) -> None:
        self._write_bytes(as_jsonl(rows))


class ListWriter(RecordWriter):
    """Collects the records in `records`, for a Python program."""

    def __init__(self) -> None:
        self.records: list[Record] = []

    def write(self, rows: Rows) -> None:
        if isinstance(rows, list):
            self.records += rows
        else:
            self.records += [decode_record(line) for line in as_jsonl(rows).split(b"\n") if line]


@contextmanager
def open_output(path: str | None) -> Iterator[RecordWriter]:
    """Opens a file, or standard output for None or "-", to write records as the file's suffix says.

    A file appears only if the `with` block ends well.
    """
    with open_stream(path) as stream:
        yield JsonlWriter(stream.write)
