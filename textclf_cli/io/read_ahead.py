"""Decompresses the next files while the current one is read, since one decompressor cannot feed many cores."""

import os
import shutil
import tempfile
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from threading import Event, Thread
from typing import IO

from textclf_cli.io.decompression import SIGNATURE_SIZE, compression_of

MOST_FILES = 16
MEMORY_A_FILE = 16 << 20
DISK_A_FILE = 1 << 30


def is_compressed_file(path: str) -> bool:
    """Never opens a pipe, which would lose what is read from it."""
    with suppress(OSError):  # left for the real read to report, in its turn
        if path != "-" and os.path.isfile(path):
            with open(path, "rb") as file:
                return compression_of(file.read(SIGNATURE_SIZE)) is not None
    return False


def read_ahead(paths: Sequence[str], read: Callable[[str], Iterator[bytes]], jobs: int) -> Iterator[Iterator[bytes]]:
    """As `map(read, paths)`: the same chunks, and each error in its place. Up to `jobs` files are read at once."""
    ahead = min(jobs, MOST_FILES) - 1
    started: dict[int, _HeadStart] = {}
    try:
        for index, path in enumerate(paths):
            for later in range(index + 1, min(index + 1 + ahead, len(paths))):
                if later not in started and is_compressed_file(paths[later]):
                    started[later] = _HeadStart(read(paths[later]))
            yield started.pop(index).take_over() if index in started else read(path)
    finally:
        for unwanted in started.values():
            unwanted.stop.set()


class _HeadStart:
    """A thread keeps a file's first chunks, until it has no room or the file's turn comes."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self.chunks = chunks
        self.kept: deque[bytes | int] = deque()  # a chunk, or the size of the next one in `spill`
        self.spill: IO[bytes] | None = None
        self.error: BaseException | None = None
        self.stop = Event()
        self.thread = Thread(target=self._fill, daemon=True)
        self.thread.start()

    def take_over(self) -> Iterator[bytes]:
        self.stop.set()
        self.thread.join()
        return self._replay()

    def _replay(self) -> Iterator[bytes]:
        offset = 0
        try:
            while self.kept:
                chunk = self.kept.popleft()
                if isinstance(chunk, int):
                    assert self.spill
                    chunk = os.pread(self.spill.fileno(), chunk, offset)
                    offset += len(chunk)
                yield chunk
        finally:
            if self.spill:
                self.spill.close()
        if self.error:
            raise self.error
        yield from self.chunks

    def _fill(self) -> None:
        size, most = 0, MEMORY_A_FILE + _disk_allowance()
        try:
            for chunk in self.chunks:
                size += len(chunk)
                spilled = MEMORY_A_FILE < size <= most and self._spilled(chunk)
                self.kept.append(len(chunk) if spilled else chunk)
                if self.stop.is_set() or (size > MEMORY_A_FILE and not spilled):
                    return
        except BaseException as error:
            self.error = error

    def _spilled(self, chunk: bytes) -> bool:
        """A full or read-only disk only shortens the head start."""
        try:
            # The file has no name, so it goes however the process ends.
            self.spill = self.spill or tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            return self.spill.write(chunk) == len(chunk)
        except OSError:
            return False


def _disk_allowance() -> int:
    """All the files together leave most of the free space to the output."""
    try:
        return min(DISK_A_FILE, shutil.disk_usage(tempfile.gettempdir()).free // (4 * MOST_FILES))
    except OSError:
        return 0
