"""Judges a row's quotes by the table's first rows: whether they hide other rows, or mark a value as missing."""

import re
from collections.abc import Sequence

from textclf_cli.io.formats.header import Cells

MISSING_MARKS = {"NA", "N/A", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None", "\\N"}
_SHORT_VALUE = re.compile(r"\S{1,40}(?: \S{1,20}){0,2}")


def lines_of(written: str) -> list[str]:
    return re.split(r"\r\n?|\n", written)


class HiddenRows:
    """Tells a text of several lines from rows that two stray quotes have made into one cell.

    Such rows each have a cell for every column, and the table's short columns, such as its labels or ids,
    hold the same kind of value in them as in other rows.
    """

    def __init__(self, sample: list[Cells], width: int, delimiter: str) -> None:
        self.width = width
        self.delimiter = delimiter
        rows = [row.values for row in sample if len(row.values) == width]
        self.shapes = [{_shape(value) for value in column} for column in zip(*rows, strict=True)]
        self.shapes = self.shapes or [set() for _ in range(width)]

    def count(self, written: str, cells: list[str]) -> int:
        """How many rows this one seems to be made of, which is 1 for an honest one."""
        lines = [line.split(self.delimiter) for line in lines_of(written) if line.strip()]
        if self.width < 2 or len(cells) != self.width or len(lines) < 2:
            return 1
        if len(lines[0]) != self.width or len(lines[-1]) != self.width:
            return 1
        rows = [line for line in lines if len(line) == self.width]
        if len(rows) < 0.8 * len(lines):
            return 1
        for column, value in enumerate(cells):
            if _SHORT_VALUE.fullmatch(value) and self._fits(column, value, [row[column] for row in rows]):
                return len(lines)
        return 1

    def _fits(self, column: int, outer: str, values: list[str]) -> bool:
        """Whether values could be a short column's. One of them, `outer`, stands outside the quotes and surely is."""
        if outer not in values or not all(map(_SHORT_VALUE.fullmatch, values)):
            return False
        known = self.shapes[column] | {_shape(outer)}
        familiar = sum(_shape(value) in known for value in values) - 1
        if familiar * 2 >= len(values) - 1:
            return True
        # The first rows may not show every label. But prose seldom holds a tab after one word on every line.
        return self.delimiter == "\t" and {_word_shape(value) for value in values} <= set(map(_word_shape, known))


def _shape(value: str) -> str:
    """A value without its numbers, so that all ids or dates are alike."""
    return re.sub(r"\d+", "0", value)


def _word_shape(value: str) -> tuple[bool, ...]:
    return value[:1].isupper(), value[:1].isalpha(), value[-1:].isalnum(), " " in value


def in_quotes(written: str, cells: Sequence[str]) -> list[bool]:
    """Whether each cell of a well-formed row was written in quotes."""
    quoted = []
    at = 0
    for cell in cells:
        quoted.append(written.startswith('"', at))
        at += len(cell) + 1 + (cell.count('"') + 2 if quoted[-1] else 0)
    return quoted


def quoted_columns(sample: list[Cells], width: int) -> list[bool]:
    """For each column, whether all its strings are quoted, needed or not, as R and databases write them.

    In such a column, a bare NA or NULL is no string but a missing value.
    """
    needless = [False] * width
    bare = [False] * width
    for row in sample:
        if len(row.values) == width:
            for column, (value, quoted) in enumerate(zip(row.values, in_quotes(row.written, row.values), strict=True)):
                needless[column] |= quoted and bool(re.fullmatch(r"[\w .-]+", value))
                bare[column] |= not quoted and bool(value) and value not in MISSING_MARKS
    return [some and not other for some, other in zip(needless, bare, strict=True)]
