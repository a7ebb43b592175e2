"""Arrays that may be larger than memory."""

import mmap
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from textclf_cli.core.scratch import scratch_file

SECONDS_BETWEEN_RELEASES = 0.01


class SpillArray:
    """An array written in pieces. Past `room` bytes it moves to a nameless file, which no exit leaves behind."""

    values: NDArray[Any]  # once finished

    def __init__(self, dtype: DTypeLike, room: int) -> None:
        self.dtype, self.room, self.size = np.dtype(dtype), room, 0
        self._pieces: list[NDArray[Any]] = []
        self._file: IO[bytes] | None = None
        self._mapping: mmap.mmap | None = None
        self._released = 0.0

    @classmethod
    def of(cls, pieces: Iterable[NDArray[Any]], dtype: DTypeLike, room: int) -> "SpillArray":
        spill = cls(dtype, room)
        for piece in pieces:
            spill.append(piece)
        return spill.finish()

    @classmethod
    def zeros(cls, size: int, dtype: DTypeLike, room: int) -> "SpillArray":
        """They are written out, as a full disk must show now and not on first use."""
        piece = np.zeros(size if size * np.dtype(dtype).itemsize <= room else 1 << 20, dtype)
        return cls.of((piece[: size - at] for at in range(0, size, len(piece) or 1)), dtype, room)

    def append(self, piece: NDArray[Any]) -> None:
        self._pieces.append(np.ascontiguousarray(piece, self.dtype).reshape(-1))
        self.size += piece.size
        if self.size * self.dtype.itemsize <= self.room:
            return
        self._file = self._file or scratch_file()
        self._file.writelines(piece.data for piece in self._pieces)
        self._file.flush()
        self._pieces.clear()

    @property
    def on_disk(self) -> bool:
        return self._file is not None

    def finish(self) -> "SpillArray":
        if self._file:
            with self._file:
                self._mapping = mmap.mmap(self._file.fileno(), 0)
            with suppress(AttributeError, OSError):  # on Linux, reading one row would otherwise map 2 MB
                self._mapping.madvise(mmap.MADV_NOHUGEPAGE)
            self.values = np.frombuffer(self._mapping, self.dtype)
        else:
            pieces, self._pieces = self._pieces, []
            self.values = pieces[0] if len(pieces) == 1 else np.concatenate([np.zeros(0, self.dtype), *pieces])
        return self

    def release(self, at_once: bool = False) -> None:
        """Hands back the pages that were used. Call it after each small piece of work; nothing is lost."""
        if self._mapping and (at_once or time.monotonic() > self._released + SECONDS_BETWEEN_RELEASES):
            self._mapping.madvise(mmap.MADV_DONTNEED)
            self._released = time.monotonic()
