"""A JSONL file that grows by one record at a time, for answers that must outlive any end of the process."""

import codecs
import fcntl
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from textclf_cli.core.runtime import Notify
from textclf_cli.errors import DataError, UsageError, quote
from textclf_cli.io.decoding import BadRecord, UpstreamFailed, check_last_line, decode_record
from textclf_cli.io.output import COMPRESSIONS, STDOUT, Sink

OTHER_FORMATS = ("csv", "tsv", "json", "xlsx", "ods", "parquet", "arrow", "feather", *COMPRESSIONS)


class Journal:
    """Appends lines, and takes back its own, last first. `earlier` has the lines that the file began with."""

    def __init__(self, sink: Sink, earlier: list[bytes], syncer: ThreadPoolExecutor) -> None:
        self.sink = sink
        self.earlier = earlier
        self.syncer = syncer
        self.starts: list[int] = []

    def append(self, line: bytes) -> None:
        """When it returns, not even `kill -9` loses the line. Nobody waits for the fsync against a power cut."""
        start = os.fstat(self.sink.descriptor).st_size
        try:
            self.sink.write(line + b"\n")
        except OSError:  # a full disk must not leave half a record
            os.ftruncate(self.sink.descriptor, start)
            raise
        self.starts.append(start)
        self.syncer.submit(os.fsync, self.sink.descriptor)

    def take_back(self) -> None:
        os.ftruncate(self.sink.descriptor, self.starts.pop())


def check_journal_path(path: str) -> None:
    """Raises UsageError unless the path can be a plain JSONL file."""
    suffix = os.path.splitext(path)[1][1:].lower()
    if path == STDOUT or suffix in OTHER_FORMATS or (os.path.exists(path) and not os.path.isfile(path)):
        advice = "name one such as gold.jsonl, and use `textclf convert` afterwards for another format"
        raise UsageError(f"each answer is added to the output at once, so that must be a plain JSONL file; {advice}")


@contextmanager
def open_journal(path: str, notify: Notify) -> Iterator[Journal]:
    """Opens or makes the file, and keeps other runs out of it. One that is not JSONL is refused, and not changed."""
    check_journal_path(path)
    with open(path, "a+b", buffering=0) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"another run is writing {path}; give each person a file of their own") from None
        file.seek(0)
        data = file.readall()
        *lines, last = data.removeprefix(codecs.BOM_UTF8).split(b"\n")
        is_torn = _is_torn(last)
        earlier = _checked(lines if is_torn else [*lines, last], path)
        if is_torn:
            half = quote(last.decode(errors="replace"))
            notify(f"{path} ended in half a record, as after a power cut, which is dropped: {half}")
            file.truncate(len(data) - len(last))
        elif last:
            file.write(b"\n")
        with ThreadPoolExecutor(1) as syncer:
            yield Journal(Sink(file.fileno(), path), earlier, syncer)
        os.fsync(file.fileno())


def _is_torn(last_line: bytes) -> bool:
    try:
        check_last_line(last_line)
    except UpstreamFailed:
        return True
    return False


def _checked(lines: list[bytes], path: str) -> list[bytes]:
    """The lines that are not blank, once each is known to be a record."""
    records = []
    for number, line in enumerate(map(bytes.strip, lines), 1):
        if not line:
            continue
        try:
            decode_record(line)
        except (BadRecord, UpstreamFailed) as fault:
            raise DataError(f"{path}:{number}: {fault}; answers can only be added to a JSONL file") from None
        records.append(line)
    return records
