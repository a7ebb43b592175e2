"""Tells a header from a first record of a few short words, such as `win now,spam`.

A command that asks for its fields by name needs none of this: without a header it would not find them.
"""

import re
from collections import Counter

from textclf_cli.core.runtime import Notify
from textclf_cli.errors import quote
from textclf_cli.io.formats.header import Cells, is_number, is_sentence, may_be_data
from textclf_cli.io.formats.source import Source

ENOUGH_ROWS = 5  # to see what the records look like
MOST_ALIKE = 0.02  # of the records; if more look like the first row, it is too likely to be one of them
WIDE = 3  # columns, which is more than a text and its label
_NAME_ENDINGS = (
    "text|label|id|name|title|subject|body|message|msg|content|sentence|review|comment|description|summary|abstract|"
    "headline|tweet|post|question|answer|query|utterance|document|doc|phrase|input|output|prompt|response|note|"
    "category|categories|class|classes|type|kind|tag|topic|intent|sentiment|emotion|target|team|group|queue|"
    "priority|status|language|lang|author|user|source|url|file|date|time|rating|score|key|value|code|number|index"
)
_USUAL_NAME = re.compile(rf"(^|[^a-z])({_NAME_ENDINGS})s?[ _]?\d*$|^(v|var|col|column|field)?[ _]?\d+$|^[a-z]$")
_CAMEL_HUMP = re.compile("(?<=[a-z])(?=[A-Z])")


def check_header(rows: list[Cells], source: Source, notify: Notify) -> None:
    """Raises DataError if the first of these rows could as well be a record, and gives notice if it only might be."""
    line, values = rows[0].line, rows[0].values
    names = sum(bool(_USUAL_NAME.search(_CAMEL_HUMP.sub(" ", cell).casefold())) for cell in _filled(values))
    if not may_be_data(rows) or names * 2 > len(_filled(values)):
        return
    advice = "name the columns with --columns NAME,NAME,..."
    is_styled = len(rows) > ENOUGH_ROWS and (len(_filled(values)) >= WIDE or _styles(values))
    if not (names or is_styled) or _fraction_alike(values, rows[1:]) > MOST_ALIKE:
        cause = f"{quote(values)} could be a record or the header"
        raise source.error(line, f"{cause}; {advice} or pass --header {line} if it is the header")
    notify(f"{source.name}: took {quote(values)} for the header; if it is data, {advice}")


def _filled(values: list[str]) -> list[str]:
    return [value.strip() for value in values if value.strip()]


def _styles(values: list[str]) -> set[str]:
    """The ways in which all of a row's cells are written as names usually are."""
    cells = _filled(values)
    styles = {"words": not any(" " in cell for cell in cells), "capitals": all(cell[0].isupper() for cell in cells)}
    return {style for style, has_it in styles.items() if has_it}


def _fraction_alike(first: list[str], rows: list[Cells]) -> float:
    """The fraction of rows that look as much like a header, and so the chance that a first record would.

    Such a row has the first one's styles, and no number, no sentence, and no value that recurs in its column.
    """
    counts = Counter(cell for row in rows for cell in enumerate(row.values))
    styles = _styles(first)

    def is_alike(values: list[str]) -> bool:
        return styles <= _styles(values) and all(
            counts[column, value] == 1 and not (is_number(value) or is_sentence(value))
            for column, value in enumerate(values)
            if value.strip()
        )

    return sum(is_alike(row.values) for row in rows) / max(len(rows), 1)
