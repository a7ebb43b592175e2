"""Judges a row's quotes by the table's first rows: whether they hide other rows, or mark a value as missing."""

import re
from collections.abc import Callable, Sequence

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
        self.seen = [[row[column] for row in rows] for column in range(width)]

    def hides_rows(self, written: str, cells: list[str]) -> bool:
        lines = [line.split(self.delimiter) for line in lines_of(written) if line.strip()]
        if self.width < 2 or len(cells) != self.width or len(lines) < 2:
            return False
        rows = [line for line in lines if len(line) == self.width]
        if len(lines[0]) != self.width or len(lines[-1]) != self.width or len(rows) < 0.8 * len(lines):
            return False
        short = [column for column, cell in enumerate(cells) if _SHORT_VALUE.fullmatch(cell)]
        if not short:  # nothing to compare with, but the lines of a text seldom have their tabs alike
            filled = [tuple(bool(value.strip()) for value in row) for row in rows]
            return self.delimiter == "\t" and len(set(filled)) * 2 <= len(rows) + 1
        return any(self._fits(column, cells[column], [row[column] for row in rows]) for column in short)

    def _fits(self, column: int, outer: str, values: list[str]) -> bool:
        """Whether most of these values could be a short column's. `outer` stands outside the quotes, and surely is."""
        if outer not in values:
            return False
        values.remove(outer)
        known = {outer, *self.seen[column]}
        shape: Callable[[str], object]
        if self.delimiter == "\t":  # the first rows may not show every label, and a tab is rare in prose
            shape = _word_shape
        elif len(known) * 2 > len(self.seen[column]):
            shape = _id_shape
        else:
            shape = str
        shapes = set(map(shape, known))
        return sum(shape(value) in shapes for value in values) * 2 >= len(values)


def _id_shape(value: str) -> str:
    """A value without its digits, so that ids or dates are alike."""
    return re.sub(r"\d", "0", value)


def _word_shape(value: str) -> tuple[object, ...]:
    """The kind of a value's first and last characters, and its number of words, up to four."""
    return value[:1].isupper(), value[:1].isalpha(), value[-1:].isalnum(), min(len(value.split()), 4)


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
