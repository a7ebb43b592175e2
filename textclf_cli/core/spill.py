"""Spilling to disk: a temporary file, and on it an array that may be larger than memory."""

import errno
import io
import mmap
import os
import tempfile
import time
import weakref
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

SECONDS_BETWEEN_RELEASES = 0.01
ZEROS_AT_ONCE = 1 << 20


class Extent(NamedTuple):
    """Where some bytes are in a `SpillFile`."""

    offset: int
    size: int


def temporary_file_error(number: int) -> OSError:
    """The error to report when a write to a temporary file has failed with this `errno`."""
    cause = f"{os.strerror(number)} for a temporary file; set TMPDIR to a folder with more room"
    return OSError(number, cause, tempfile.gettempdir())


class SpillFile:
    """A temporary file to append bytes to and read them back from. All that textclf spills goes through one.

    It is made at the first `append`. It has no name, so no exit can leave it behind.
    """

    def __init__(self) -> None:
        self.size = 0
        self._file: io.FileIO | None = None

    def append(self, data: bytes | memoryview) -> Extent:
        """Writes all of `data`, or raises OSError. What was appended before an error can still be read."""
        if self._file is None:
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        view = memoryview(data).cast("B")
        written = 0
        try:
            while written < len(view):
                written += os.pwrite(self._file.fileno(), view[written:], self.size + written)
        except OSError as error:
            raise temporary_file_error(error.errno or errno.EIO) from None
        extent = Extent(self.size, written)
        self.size += written
        return extent

    def read(self, extent: Extent) -> bytes:
        assert self._file is not None
        return os.pread(self._file.fileno(), extent.size, extent.offset)

    def into_mapping(self) -> mmap.mmap:
        """Maps the file into memory, and closes it."""
        assert self._file is not None
        with self._file:
            return mmap.mmap(self._file.fileno(), self.size)

    def close(self) -> None:
        if self._file is not None:
            self._file.close()


class SpillArray:
    """An array that is written in pieces. Past `room` bytes it moves to a `SpillFile`, and is memory-mapped."""

    values: NDArray[Any]  # once finished

    def __init__(self, dtype: DTypeLike, room: int) -> None:
        self.dtype = np.dtype(dtype)
        self.room = room
        self.size = 0
        self._pieces: list[NDArray[Any]] = []
        self._file: SpillFile | None = None
        self._mapping: mmap.mmap | None = None
        self._released = 0.0

    @classmethod
    def of(cls, pieces: Iterable[NDArray[Any]], dtype: DTypeLike, room: int) -> "SpillArray":
        """A finished array of these pieces."""
        spill = cls(dtype, room)
        for piece in pieces:
            spill.append(piece)
        return spill.finish()

    @classmethod
    def zeros(cls, size: int, dtype: DTypeLike, room: int) -> "SpillArray":
        """A finished array of zeros. They are really written, so that a full disk shows now and not on first use."""
        if size * np.dtype(dtype).itemsize <= room:
            return cls.of([np.zeros(size, dtype)], dtype, room)
        piece = np.zeros(ZEROS_AT_ONCE, dtype)
        return cls.of((piece[: size - start] for start in range(0, size, ZEROS_AT_ONCE)), dtype, room)

    def append(self, piece: NDArray[Any]) -> None:
        self._pieces.append(np.ascontiguousarray(piece, self.dtype).reshape(-1))
        self.size += piece.size
        if self.size * self.dtype.itemsize <= self.room:
            return
        if self._file is None:
            self._file = SpillFile()
        for waiting in self._pieces:
            self._file.append(waiting.view(np.uint8).data)
        self._pieces.clear()

    @property
    def on_disk(self) -> bool:
        return self._file is not None

    def finish(self) -> "SpillArray":
        """Ends the writing, and sets `values`."""
        if self._file:
            self._mapping = self._file.into_mapping()
            with suppress(AttributeError, OSError):  # on Linux, reading one row would otherwise map 2 MB
                self._mapping.madvise(mmap.MADV_NOHUGEPAGE)
            self.values = np.frombuffer(self._mapping, self.dtype)
        else:
            pieces, self._pieces = self._pieces, []
            self.values = pieces[0] if len(pieces) == 1 else np.concatenate([np.zeros(0, self.dtype), *pieces])
        return self

    def release(self, at_once: bool = False) -> None:
        """Drops the mapped pages from memory; the file keeps them. Call it after each small piece of work."""
        if self._mapping and (at_once or time.monotonic() > self._released + SECONDS_BETWEEN_RELEASES):
            self._mapping.madvise(mmap.MADV_DONTNEED)
            self._released = time.monotonic()
