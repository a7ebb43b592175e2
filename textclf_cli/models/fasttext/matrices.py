"""The two kinds of matrix in a fastText file, dense and product-quantised, read a block of rows at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from textclf_cli.core.arrays import Floats
from textclf_cli.models.fasttext.cursor import Cursor, damaged

CENTROIDS = 256  # for each slice of a quantised row
BLOCK_VALUES = 1 << 20
LARGEST_WEIGHT = 1e9  # far above any real one, and low enough that no score overflows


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

    def blocks(self) -> Iterator[Floats]:
        """All the rows, a few megabytes at a time."""
        step = max(1, BLOCK_VALUES // self.columns)
        for first in range(0, self.rows, step):
            yield self.read(first, min(step, self.rows - first))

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
