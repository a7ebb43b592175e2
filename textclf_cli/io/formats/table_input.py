"""Reads CSV and TSV. Every cell stays the string that it was typed as."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from textclf_cli.core.runtime import Notify
from textclf_cli.errors import quote
from textclf_cli.io.blocks import LINE_LIMIT
from textclf_cli.io.decoding import BadRecord, Record
from textclf_cli.io.formats.header import Cells, field_names, find_header, may_be_data, repeats, usual_width
from textclf_cli.io.formats.sniffing import SEPARATOR_LINE, first_lines, likeliest_delimiters
from textclf_cli.io.formats.source import ENCODING_ADVICE, Row, Source, is_decoded, utf8_size

Dialect = dict[str, Any]  # the options of csv.reader
Parsed = tuple[int, str, list[str] | BadRecord]  # a row's line, its text and its cells

_BAD_QUOTES = (
    'a cell opens a quote that does not close at its end; double each " inside a quoted cell, '
    "or pass --no-quotes if quotes are ordinary characters in this file"
)
_STRAY_CR = "a CR stands inside a line; put quotes round its cell, or end all lines alike"
_LONG_ROW = "the row is over the limit of 64 MiB; close its quote, or pass --no-quotes"
_CAUSES = {"new-line": _STRAY_CR, "field limit": _LONG_ROW}


@dataclass(frozen=True)
class TableOptions:
    delimiter: str | None = None
    columns: tuple[str, ...] = ()
    header: int | None = None
    no_quotes: bool = False
    pad: bool = False


class Columns:
    """Makes records of the rows that fit a header."""

    def __init__(self, header: list[str], usual_width: int, pad: bool) -> None:
        self.header = [cell.strip() for cell in header]
        self.names = field_names(header)
        self.unnamed = [name for name, cell in zip(self.names, self.header, strict=True) if not cell]
        self.fewest = 0 if pad else max((at for at, cell in enumerate(self.header, 1) if cell), default=0)
        self.most = max(len(header), usual_width)  # some programs end every row but the header with a delimiter

    def record(self, cells: list[str]) -> Record | BadRecord:
        width = len(self.names)
        if len(cells) != width:
            noun = "cells" if len(cells) > 1 else "cell"
            counts = f"the row {quote(cells, 40)} has {len(cells)} {noun}, not {width}"
            if len(cells) < self.fewest:
                return BadRecord(f"{counts}; pass --pad if its last cells are empty, or quote a text with line breaks")
            if len(cells) > self.most or "".join(cells[width:]).strip():
                return BadRecord(f"{counts}; put quotes round a text that holds the delimiter, or pass --delimiter")
            cells = cells + [""] * (width - len(cells))
        record = dict(zip(self.names, cells, strict=False))
        for name in self.unnamed:
            if not record[name].strip():
                del record[name]
        return record


def read_table(source: Source, usual_delimiter: str, options: TableOptions, notify: Notify) -> Iterator[Row]:
    """Reads the rows under a table's header. The delimiter and header are detected unless `options` gives them."""
    csv.field_size_limit(LINE_LIMIT)
    stated = re.match(SEPARATOR_LINE, source.sample())
    dialect: Dialect = {"quoting": csv.QUOTE_NONE if options.no_quotes else csv.QUOTE_MINIMAL}
    dialect["delimiter"] = options.delimiter or (stated[1] if stated else _delimiter(source, usual_delimiter, dialect))
    first_line = options.header or (2 if stated else 1)
    sample = _sample_rows(source, dialect, first_line)
    if options.header and not (sample and sample[0].line == options.header):
        raise source.error(first_line, "the line is empty or too far down to be the header; check --header")
    if not sample:
        return
    if options.columns and not options.header:
        rows = _parse(source, dialect, first_line)
        header = []
    else:
        found = sample[0] if options.header else find_header(sample, source)
        if found is not sample[0]:
            notify(f"{source.name}: took line {found.line} for the header, and skipped what is above it")
        elif not options.header and may_be_data(sample):
            advice = "if it is data, name the columns with --columns NAME,NAME,..."
            notify(f"{source.name}: took {quote(found.values)} for the header; {advice}")
        dialect["skipinitialspace"] = len(found.values) > 1 and all(cell[:1] == " " for cell in found.values[1:])
        rows = _parse(source, dialect, found.line)
        header = _read_header(source, rows)
    columns = Columns(list(options.columns) or header, usual_width(sample), options.pad)
    if renamed := [name for name, cell in zip(columns.names, columns.header, strict=True) if cell and name != cell]:
        notify(f"{source.name}: some columns share a name, so the later ones are {quote(renamed)}")
    for line, written, cells in rows:
        if isinstance(cells, BadRecord):
            yield Row(source.name, line, written, cells)
        elif repeats(columns.header, cells):
            notify(f"{source.name}:{line}: skipped a row that only names the columns")
        elif "".join(cells).strip():
            yield Row(source.name, line, written, columns.record(cells))


def _delimiter(source: Source, usual: str, dialect: Dialect) -> str:
    likeliest = likeliest_delimiters(source.sample(), surely_a_table=True, quoting=dialect["quoting"])
    if len(likeliest) > 1:
        choices = " or ".join(map(quote, likeliest))
        raise source.error(1, f"{choices} could be the delimiter; say which with --delimiter")
    return likeliest[0] if likeliest else usual


def _sample_rows(source: Source, dialect: Dialect, first_line: int) -> list[Cells]:
    reader = csv.reader(first_lines(source.sample())[first_line - 1 :], **dialect)
    rows = []
    line = first_line
    after_gap = False
    for values in reader:
        filled = bool("".join(values).strip())
        if filled:
            rows.append(Cells(line, values, after_gap))
        line = first_line + reader.line_num
        after_gap = not filled
    return rows


def _read_header(source: Source, rows: Iterator[Parsed]) -> list[str]:
    line, written, cells = next(rows, (1, "", BadRecord(_STRAY_CR)))
    if not is_decoded(written):
        raise source.error(line, f"the header has bytes that are not text; {ENCODING_ADVICE}")
    if isinstance(cells, BadRecord):
        raise source.error(line, str(cells))
    return cells


def _parse(source: Source, dialect: Dialect, line: int) -> Iterator[Parsed]:
    """Parses the rows from a line on."""
    taken: list[str] = []  # the lines of the row that is being parsed

    def noting(lines: Iterable[str]) -> Iterator[str]:
        size = 0
        for text in lines:
            size = size + utf8_size(text) if taken else 0  # the first line has a limit of its own
            if size > LINE_LIMIT:
                raise source.error(line, _LONG_ROW)
            taken.append(text)
            yield text

    reader = csv.reader(noting(islice(source.lines(), line - 1, None)), strict=True, **dialect)
    while True:
        cells: list[str] | BadRecord
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            cells = BadRecord(next((cause for start, cause in _CAUSES.items() if start in str(error)), _BAD_QUOTES))
            # There is no telling where the next row starts, or whether the input was cut off within the quote.
            if len(taken) > 1 or ("end of data" in str(error) and not taken[0].endswith(("\n", "\r"))):
                raise source.error(line, str(cells)) from None
        yield line, "".join(taken).rstrip("\r\n"), cells
        line += len(taken)
        taken.clear()
