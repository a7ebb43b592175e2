"""Decompresses the next files while the current one is read, since one decompressor cannot feed many cores."""

import os
import shutil
import tempfile
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from threading import Event, Thread

from textclf_cli.core.spill import Extent, SpillFile
from textclf_cli.io.decompression import SIGNATURE_SIZE, compression_of

MOST_FILES = 16
MEMORY_A_FILE = 16 << 20
DISK_A_FILE = 1 << 30


def is_compressed_file(path: str) -> bool:
    """Whether this is a regular file with compressed data. Never opens a pipe, since what is read would be lost."""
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
        self.kept: deque[bytes | Extent] = deque()  # each chunk, or its place in `spill`
        self.spill = SpillFile()
        self.error: BaseException | None = None
        self.stop = Event()
        self.thread = Thread(target=self._fill, daemon=True)
        self.thread.start()

    def take_over(self) -> Iterator[bytes]:
        """Stops the thread, and returns all of the file's chunks: first those kept, then the rest."""
        self.stop.set()
        self.thread.join()
        return self._replay()

    def _replay(self) -> Iterator[bytes]:
        try:
            while self.kept:
                chunk = self.kept.popleft()
                yield self.spill.read(chunk) if isinstance(chunk, Extent) else chunk
        finally:
            self.spill.close()
        if self.error:
            raise self.error
        yield from self.chunks

    def _fill(self) -> None:
        size = 0
        most_size = MEMORY_A_FILE + _disk_allowance()
        try:
            for chunk in self.chunks:
                size += len(chunk)
                if size <= MEMORY_A_FILE:
                    self.kept.append(chunk)
                elif size > most_size or not self._keep_on_disk(chunk):
                    self.kept.append(chunk)  # it has been read, so it must be kept; the head start ends here
                    return
                if self.stop.is_set():
                    return
        except BaseException as error:
            self.error = error

    def _keep_on_disk(self, chunk: bytes) -> bool:
        """Returns False if the disk is full or read-only, which only shortens the head start."""
        try:
            self.kept.append(self.spill.append(chunk))
        except OSError:
            return False
        return True


def _disk_allowance() -> int:
    """The bytes that one file may spill. All the files together leave most of the free space to the output."""
    try:
        return min(DISK_A_FILE, shutil.disk_usage(tempfile.gettempdir()).free // (4 * MOST_FILES))
    except OSError:
        return 0
