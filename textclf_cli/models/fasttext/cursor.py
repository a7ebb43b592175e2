"""Reads the fields of a fastText file, which may be damaged."""

import struct
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.spill import Extent
from textclf_cli.errors import ModelError


def damaged(cause: str) -> ModelError:
    return ModelError(f"it is damaged or cut short ({cause}); copy or download it again")


class Cursor:
    """Reads a file's fields in order. Each size is checked against what is left before anything is allocated."""

    def __init__(self, read: Callable[[Extent], bytes], size: int) -> None:
        self._read = read
        self.size = size
        self.position = 0

    def skip(self, size: int, what: str) -> int:
        """Passes over some bytes, and returns where they start."""
        if not 0 <= size <= self.size - self.position:
            raise damaged(f"it has no room for {what}")
        self.position += size
        return self.position - size

    def read_at(self, start: int, size: int) -> bytes:
        data = self._read(Extent(start, size))
        if len(data) < size:
            raise damaged("it shrank while it was read")
        return data

    def numbers(self, layout: str, what: str) -> tuple[Any, ...]:
        """`layout` is in the notation of the struct module."""
        size = struct.calcsize("<" + layout)
        return struct.unpack("<" + layout, self.read_at(self.skip(size, what), size))

    def flag(self, what: str) -> bool:
        (value,) = self.numbers("B", what)
        if value > 1:
            raise damaged(f"a flag of {what} is neither 0 nor 1")
        return bool(value)

    def array(self, dtype: str, count: int, what: str) -> NDArray[Any]:
        size = np.dtype(dtype).itemsize * count
        return np.frombuffer(self.read_at(self.skip(size, what), size), dtype)
