"""Finds the header among a table's first rows, and makes field names of it."""

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from textclf_cli.errors import quote
from textclf_cli.io.formats.sniffing import USUAL_FIELDS, usual_fields
from textclf_cli.io.formats.source import BOM, Source

MOST_TITLE_ROWS = 20
_NUMBER_OR_DATE = re.compile(r"[-+]?\d[-\d.,:/ TZ+]*")
_NO_NUMBER = {"", "?", "-", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "unknown", "\\n"}
_SENTENCE_MARK = re.compile("[!?，。！？]")


class Cells(NamedTuple):
    """A row of a table that is not empty."""

    line: int
    values: list[str]
    after_gap: bool  # an empty row comes just before it
    written: str = ""

    @property
    def filled(self) -> int:
        return sum(bool(value.strip()) for value in self.values)


def usual_width(rows: list[Cells]) -> int:
    """The commonest number of cells in a row; of two as common, the greater."""
    widths = Counter(len(row.values) for row in rows)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def repeats(header: list[str], cells: list[str]) -> bool:
    """Whether a row repeats the header, BOM and all, as in files joined with cat.

    Never in a table of one column, where it could as well be a text.
    """
    if len(cells) != len(header) or len(cells) < 2 or _name(cells[1]) != _name(header[1]):
        return False
    return list(map(_name, cells)) == list(map(_name, header))


def is_another_header(header: list[str], cells: list[str]) -> bool:
    """Whether a row that does not repeat the header is the header of another file, joined to this one with cat.

    One cell that equals a column's name is only a text or a label. It takes two, or the BOM that starts a file.
    """
    names = {_name(cell) for cell in cells} - {""}
    shared = names & set(map(_name, header))
    if len(header) < 2 or len(shared) < (1 if cells and cells[0].startswith(BOM) else 2):
        return False
    if any(is_number(name) or is_sentence(name) for name in names - shared):
        return False
    # In a table of yes-or-no columns, a cell may hold its own column's name to say yes.
    in_place = {_name(cell) for cell, above in zip(cells, header, strict=False) if _name(cell) == _name(above)}
    return not shared <= in_place or shared >= USUAL_FIELDS


def _name(cell: str) -> str:
    return cell.strip(f'" \t{BOM}').casefold()


def header_naming(rows: list[Cells], fields: Collection[str]) -> Cells | None:
    """The row near the top that names the most of the fields that a command reads, if it can only be the header.

    `find_header` knows "text" and "label" already, and judges them with more care.
    """
    wanted = {field.strip().casefold() for field in fields}
    named = [wanted & {cell.strip().casefold() for cell in row.values} for row in rows[:MOST_TITLE_ROWS]]
    at = max(range(len(named)), key=lambda at: (len(named[at]), rows[at].filled))
    is_under_titles = all(above.filled < rows[at].filled for above in rows[:at])
    return rows[at] if named[at] - USUAL_FIELDS and is_under_titles and not _recurs(rows[at:], named[at]) else None


def find_header(rows: list[Cells], source: Source, is_sheet: bool = False) -> Cells:
    """Finds the header row, or raises DataError where a row of data could be taken for it.

    Title rows above the header are told by their empty cells.
    """
    width = usual_width(rows)
    fullest = _most_filled(rows, width)
    first = next(at for at, row in enumerate(rows) if row.filled * 2 > fullest)
    for at, row in enumerate(rows[:MOST_TITLE_ROWS]):
        names = usual_fields(row.values)
        # One such word alone may be a value, as in a column of message types.
        if names == USUAL_FIELDS or (names and not any(map(is_number, row.values)) and not _recurs(rows[at:], names)):
            if at <= first or row.after_gap or all(above.filled < row.filled for above in rows[:at]):
                return row
            if names == USUAL_FIELDS:
                cause = f"this line or line {row.line} could be the header; say which with --header LINE"
                raise source.error(rows[first].line, cause)
    full = next(at for at, row in enumerate(rows) if row.filled >= fullest)
    set_apart = rows[full].after_gap or _heads_numbers(rows[full:])
    at = full if full < MOST_TITLE_ROWS and set_apart and not _looks_like_data(rows[full:]) else first
    if _looks_like_data(rows[at:]):
        or_lines = "" if is_sheet else ", or --from lines if each line is one text"
        raise source.error(
            rows[at].line,
            f"{quote(rows[at].values)} looks like data, not a header; name the columns with --columns NAME,NAME,... "
            f"or pass --header {rows[at].line} if it is the header{or_lines}",
        )
    return rows[at]


def _most_filled(rows: list[Cells], width: int) -> int:
    """The most filled cells in a row, not counting the few rows whose text spills into columns with no name."""
    counts = {at: row.filled for at, row in enumerate(rows) if len(row.values) <= width}
    usual = sorted(counts.values())[len(counts) // 2]
    if usual >= 2:
        fuller = [at for at, count in counts.items() if count > usual]
        if all(at >= MOST_TITLE_ROWS or _looks_like_data(rows[at:]) or _spills(rows[at]) for at in fuller):
            return usual
    return max(counts.values())


def _spills(row: Cells) -> bool:
    """Whether a row's last cell reads as the rest of a sentence, which goes on with a space after a comma."""
    return next(value for value in reversed(row.values) if value.strip()).startswith(" ")


# Each of these judges the first of some rows by those below it.


def may_be_data(rows: list[Cells]) -> bool:
    """Whether nothing shows a row to be a header. A few short words could as well be a text and its label."""
    return not (usual_fields(rows[0].values) or _heads_numbers(rows))


def _looks_like_data(rows: list[Cells]) -> bool:
    values = [value.strip() for value in rows[0].values]
    if _recurs(rows, {value.casefold() for value in values if value}):
        return True
    if any(map(is_number, values)):
        return True
    # A survey's header holds whole questions, but then it usually heads a column of dates too.
    return any(map(is_sentence, values)) and not _heads_numbers(rows)


def _recurs(rows: list[Cells], among: set[str]) -> bool:
    """Whether one of these values comes again in its column, as a label does and a name does not."""
    first = rows[0].values
    below = [row.values for row in rows[1:] if not repeats(first, row.values)]
    return any(
        value == other and value.strip().casefold() in among
        for values in below
        for value, other in zip(first, values, strict=False)
    )


def _heads_numbers(rows: list[Cells]) -> bool:
    """Whether a word stands over a column of numbers or dates."""
    columns = zip(*(row.values for row in rows), strict=False)
    return any(_is_word(top) and rest and all(map(is_number, rest)) for top, *rest in columns)


def _is_word(value: str) -> bool:
    """A mark for a missing number, such as NA, is none."""
    return not (is_number(value) or value.strip().casefold() in _NO_NUMBER)


def is_sentence(value: str) -> bool:
    """Whether a cell is too long or too lively for a column's name."""
    return len(value.split()) > 3 or len(value) > 40 or bool(_SENTENCE_MARK.search(value))


def is_number(value: str) -> bool:
    """Whether a cell is a number or a date."""
    return bool(_NUMBER_OR_DATE.fullmatch(value.strip()))


def field_names(header: list[str]) -> list[str]:
    """A distinct name for each column: column_3 for one without, and text_2 for a second text."""
    given = [cell.strip() for cell in header]
    reserved = set(given)
    names: dict[str, None] = {}
    copies: Counter[str] = Counter()
    for number, cell in enumerate(given, 1):
        name = stem = cell or f"column_{number}"
        while name in names or (name != cell and name in reserved):
            copies[stem] += 1
            name = f"{stem}_{copies[stem] + 1}"
        names[name] = None
    return list(names)
