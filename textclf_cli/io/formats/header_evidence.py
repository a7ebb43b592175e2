"""Tells a header from a first record of a few short words, such as `win now,spam`.

A command that asks for its fields by name needs none of this: without a header it would not find them.
"""

import re
from collections import Counter

from textclf_cli.errors import quote
from textclf_cli.io.formats.header import Cells, is_number, is_sentence, may_be_data
from textclf_cli.io.formats.source import Source

ENOUGH_ROWS = 20  # to see what the records look like
WIDE = 3  # columns, which is more than a text and its label
_NAME_ENDINGS = (
    "text|label|id|name|title|subject|body|message|msg|content|sentence|review|comment|description|summary|abstract|"
    "headline|tweet|post|question|answer|query|utterance|document|doc|phrase|input|output|prompt|response|note|"
    "category|categories|class|classes|type|kind|tag|topic|intent|sentiment|emotion|target|team|group|queue|"
    "priority|status|language|lang|author|user|source|url|file|date|time|rating|score|key|value|code|number|index"
)
_USUAL_NAME = re.compile(rf"(^|[^a-z])({_NAME_ENDINGS})s?[ _]?\d*$|^(v|var|col|column|field)?[ _]?\d+$|^[a-z]$")
_CAMEL_HUMP = re.compile("(?<=[a-z])(?=[A-Z])")


def check_header(rows: list[Cells], source: Source) -> None:
    """Raises DataError if the first of these rows could as well be a record."""
    if not _is_surely_header(rows):
        line = rows[0].line
        raise source.error(
            line,
            f"{quote(rows[0].values)} could be a record or the header; name the columns with --columns NAME,NAME,... "
            f"or pass --header {line} if it is the header",
        )


def _is_surely_header(rows: list[Cells]) -> bool:
    """Whether the first row has the usual names of columns, or is unlike every row below it."""
    if not may_be_data(rows):
        return True
    cells = [cell.strip() for cell in rows[0].values if cell.strip()]
    names = sum(bool(_USUAL_NAME.search(_CAMEL_HUMP.sub(" ", cell).casefold())) for cell in cells)
    if names * 2 > len(cells):
        return True
    if _any_could_be_header(rows[1:]):
        return False
    are_words = not any(" " in cell for cell in cells)
    return names > 0 or (len(rows) > ENOUGH_ROWS and (are_words or len(cells) >= WIDE))


def _any_could_be_header(rows: list[Cells]) -> bool:
    """Whether one of these rows has no number, no sentence, and no value that recurs in its column."""
    counts = Counter(cell for row in rows for cell in enumerate(row.values))

    def could_be_name(column: int, value: str) -> bool:
        return counts[column, value] == 1 and not (is_number(value) or is_sentence(value))

    return any(all(could_be_name(*cell) for cell in enumerate(row.values) if cell[1].strip()) for row in rows)
