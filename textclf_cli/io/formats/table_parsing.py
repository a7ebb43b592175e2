"""Splits the lines of a CSV or TSV file into rows and cells."""

import csv
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from textclf_cli.io.blocks import LINE_LIMIT
from textclf_cli.io.decoding import BadRecord
from textclf_cli.io.formats.source import Run, Source, is_decoded, utf8_size
from textclf_cli.io.formats.table_kernel import PlainRows

Dialect = dict[str, Any]  # the options of csv.reader

STRAY_CR = "a CR stands inside a line; put quotes round its cell, or end all lines alike"
BACKSLASH_ADVICE = "pass --backslash-escapes if a backslash escapes quotes and delimiters, as in Spark's files"
_BAD_QUOTES = (
    'a cell opens a quote that does not close at its end; double each " inside a quoted cell, '
    "or pass --no-quotes if quotes are ordinary characters in this file"
)
_LONG_ROW = "the row is over the limit of 64 MiB; close its quote, or pass --no-quotes"
_CAUSES = {"new-line": STRAY_CR, "field limit": _LONG_ROW}


class Parsed(NamedTuple):
    line: int
    written: str
    cells: list[str] | BadRecord


def for_dialect(line: str, dialect: Dialect) -> str:
    r"""A line as csv.reader needs it. That would drop a backslash which escapes nothing, as in C:\new."""
    if not dialect.get("escapechar"):
        return line
    escapable = '"\\\r\n' + dialect["delimiter"]
    return re.sub(r"\\(.?)", lambda found: found[0] if found[1] and found[1] in escapable else "\\" + found[0], line,
                  flags=re.DOTALL)  # fmt: skip


def may_hold_escapes(written: str, dialect: Dialect) -> bool:
    """Whether a bad row might be good if a backslash escaped a quote or a delimiter."""
    quote = '\\"' in written and dialect["quoting"] != csv.QUOTE_NONE
    return not dialect.get("escapechar") and (quote or "\\" + dialect["delimiter"] in written)


class Parser:
    """Parses a table from a line on: one row at a time, or all the plain rows that come next at once."""

    def __init__(self, source: Source, dialect: Dialect, line: int) -> None:
        self.source = source
        self.dialect = dialect
        self.line = line  # where the next row starts
        self._blocks = source.line_lists()
        self._block: list[str] = []  # the lines that arrived last
        self._at = 0  # the next of them
        self._data = b""  # the block in UTF-8, or nothing if some of its bytes were not text
        self._offset = 0  # of the next line in `_data`
        self._taken: list[str] = []  # the lines of the row that is being parsed
        for _ in range(line - 1):
            self._next_line()
        self._reader = csv.reader(self._lines(), strict=True, **dialect)

    def row(self) -> Parsed | None:
        """The next row, or None at the end."""
        taken = self._taken
        taken.clear()
        cells: list[str] | BadRecord
        try:
            cells = next(self._reader)
        except StopIteration:
            return None
        except csv.Error as error:
            cells = BadRecord(self._cause(error))
            # There is no telling where the next row starts, or whether the input was cut off within the quote.
            if len(taken) > 1 or ("end of data" in str(error) and not taken[0].endswith(("\n", "\r"))):
                raise self.source.error(self.line, str(cells)) from None
        row = Parsed(self.line, "".join(taken).rstrip("\r\n"), cells)
        self.line += len(taken)
        return row

    def run(self, plain: PlainRows) -> Run | None:
        """The plain rows that come next and have already arrived, if there are any."""
        if self._offset >= len(self._data):
            return None
        jsonl, lines, self._offset, line = plain.rewrite(self._data, self._offset, self.line)
        self._at += line - self.line
        self.line = line
        return Run(self.source.name, lines, jsonl) if lines else None

    def _cause(self, error: csv.Error) -> str:
        for start, cause in _CAUSES.items():
            if start in str(error):
                return cause
        if may_hold_escapes("".join(self._taken), self.dialect):
            return f"a quoted cell holds a quote that is not doubled; {BACKSLASH_ADVICE}"
        return _BAD_QUOTES

    def _lines(self) -> Iterator[str]:
        size = 0
        while text := self._next_line():
            size = size + utf8_size(text) if self._taken else 0  # the first line has a limit of its own
            if size > LINE_LIMIT:
                raise self.source.error(self.line, _LONG_ROW)
            self._taken.append(text)
            yield for_dialect(text, self.dialect)

    def _next_line(self) -> str:
        """Moves past the next line and returns it, or "" at the end."""
        while self._at == len(self._block):
            if (block := next(self._blocks, None)) is None:
                return ""
            text = "".join(block)
            self._block, self._at = block, 0
            self._data, self._offset = text.encode() if is_decoded(text) else b"", 0
        text = self._block[self._at]
        self._at += 1
        self._offset += utf8_size(text)
        return text
