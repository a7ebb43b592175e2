"""The two kinds of matrix in a fastText file, dense and product-quantised, read a block of rows at a time."""

import os
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from textclf_cli.errors import ModelError

Floats = NDArray[np.float32]

CENTROIDS = 256  # for each slice of a quantised row
BLOCK_VALUES = 1 << 20
LARGEST_WEIGHT = 1e9  # far above any real one, and low enough that no score overflows


def damaged(cause: str) -> ModelError:
    return ModelError(f"it is damaged or cut short ({cause}); copy or download it again")


class Cursor:
    """Reads a file's fields in order. Each size is checked against what is left before anything is allocated."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.size = file.seek(0, os.SEEK_END)
        self.position = 0

    def skip(self, size: int, what: str) -> int:
        """Passes over some bytes, and returns where they start."""
        if not 0 <= size <= self.size - self.position:
            raise damaged(f"it has no room for {what}")
        self.position += size
        return self.position - size

    def read_at(self, start: int, size: int) -> bytes:
        self.file.seek(start)
        data = self.file.read(size)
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


def _checked_weights(weights: Floats) -> Floats:
    if not (weights.min() > -LARGEST_WEIGHT and weights.max() < LARGEST_WEIGHT):  # NaN fails both
        raise damaged("some weights are huge or not numbers")
    return weights


@dataclass(frozen=True)
class Quantiser:
    """Product quantisation: a row is cut into slices, and a byte names each slice's centroid."""

    centroids: list[Floats]  # for each slice, a row for each byte

    @classmethod
    def read(cls, cursor: Cursor, columns: int, what: str) -> "Quantiser":
        dimensions, slices, width, last_width = cursor.numbers("4i", what)
        if dimensions != columns or min(slices, width, last_width) < 1 or (slices - 1) * width + last_width != columns:
            raise damaged(f"the quantiser does not fit {what}")
        values = _checked_weights(cursor.array("<f4", CENTROIDS * columns, what))
        parts = np.split(values, CENTROIDS * width * np.arange(1, slices))
        return cls([part.reshape(CENTROIDS, -1) for part in parts])

    def decode(self, codes: bytes) -> Floats:
        table = np.frombuffer(codes, np.uint8).reshape(-1, len(self.centroids))
        return np.hstack([centroids[column] for centroids, column in zip(self.centroids, table.T, strict=True)])


@dataclass(frozen=True)
class Matrix:
    """Where a matrix lies in a file. Its rows are read only when they are asked for."""

    cursor: Cursor
    rows: int
    columns: int
    start: int
    quantiser: Quantiser | None = None
    norms: "Matrix | None" = None  # one column, by which the rows are multiplied

    def blocks(self) -> Iterator[tuple[int, Floats]]:
        """Each block of rows, after the number of its first."""
        step = max(1, BLOCK_VALUES // self.columns)
        for first in range(0, self.rows, step):
            yield first, self.read(first, min(step, self.rows - first))

    def read(self, first: int, count: int) -> Floats:
        row_bytes = len(self.quantiser.centroids) if self.quantiser else 4 * self.columns
        data = self.cursor.read_at(self.start + first * row_bytes, count * row_bytes)
        values = self.quantiser.decode(data) if self.quantiser else np.frombuffer(data, "<f4").reshape(count, -1)
        if self.norms:
            values = values * self.norms.read(first, count)
        return _checked_weights(values)


def find_matrix(cursor: Cursor, quantised: bool, rows: int, columns: int, what: str) -> Matrix:
    """Passes over the next matrix, which must have this shape."""
    has_norms = quantised and cursor.flag(what)
    if cursor.numbers("2q", what) != (rows, columns):
        raise damaged(f"the shape of {what} does not match the dictionary")
    if not quantised:
        return Matrix(cursor, rows, columns, cursor.skip(4 * rows * columns, what))
    (code_bytes,) = cursor.numbers("i", what)
    start = cursor.skip(code_bytes, what)
    quantiser = Quantiser.read(cursor, columns, what)
    if code_bytes != rows * len(quantiser.centroids):
        raise damaged(f"the codes do not fit {what}")
    norms = None
    if has_norms:
        norms_start = cursor.skip(rows, what)
        norms = Matrix(cursor, rows, 1, norms_start, Quantiser.read(cursor, 1, what))
    return Matrix(cursor, rows, columns, start, quantiser, norms)
