"""Reads CSV and TSV. Every cell stays the string that it was typed as."""

import csv
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import msgspec

from textclf_cli.core.runtime import Notify
from textclf_cli.errors import quote
from textclf_cli.io.blocks import LINE_LIMIT
from textclf_cli.io.decoding import BadRecord, Record
from textclf_cli.io.formats.header import (
    Cells,
    field_names,
    find_header,
    header_naming,
    is_another_header,
    repeats,
    usual_width,
)
from textclf_cli.io.formats.header_evidence import check_header
from textclf_cli.io.formats.quoting import MISSING_MARKS, HiddenRows, in_quotes, lines_of, quoted_columns
from textclf_cli.io.formats.sniffing import SEPARATOR_LINE, first_lines, likeliest_delimiters
from textclf_cli.io.formats.source import ENCODING_ADVICE, Row, Run, Source, is_decoded
from textclf_cli.io.formats.table_kernel import PlainRows
from textclf_cli.io.formats.table_parsing import (
    BACKSLASH_ADVICE,
    STRAY_CR,
    Dialect,
    Parsed,
    Parser,
    for_dialect,
    may_hold_escapes,
)


@dataclass(frozen=True)
class TableOptions:
    delimiter: str | None = None
    columns: tuple[str, ...] = ()
    header: int | None = None
    no_quotes: bool = False
    pad: bool = False
    backslash_escapes: bool = False
    multiline: bool | None = None  # whether a cell may span lines; by default, unless those lines look like rows


class Columns:
    """Makes records of the rows that fit a header."""

    def __init__(self, header: list[str], usual_width: int, pad: bool) -> None:
        self.header = [cell.strip() for cell in header]
        self.names = field_names(header)
        self.unnamed = [name for name, cell in zip(self.names, self.header, strict=True) if not cell]
        self.named = max((at for at, cell in enumerate(self.header, 1) if cell), default=0)  # up to the last name
        self.fewest = 0 if pad else self.named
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
    if table := _open_table(source, usual_delimiter, options, notify):
        while parsed := table.parser.row():
            yield from table.rows(parsed)


def read_table_blocks(
    source: Source, usual_delimiter: str, options: TableOptions, notify: Notify, wanted: Collection[str] = ()
) -> Iterator[Row | Run]:
    """Reads the same records as `read_table`, but gives the plain ones many at a time, as JSONL, which is faster."""
    if table := _open_table(source, usual_delimiter, options, notify, wanted):
        plain = table.plain_rows()
        while True:
            if plain and (run := table.parser.run(plain)):
                yield run._replace(renamed=table.renamed)
            elif parsed := table.parser.row():
                yield from table.rows(parsed)
            else:
                return


class _Table:
    """The rows under a header, and the checks that each must pass."""

    def __init__(
        self, parser: Parser, header: list[str], sample: list[Cells], options: TableOptions, notify: Notify
    ) -> None:
        self.parser = parser
        self.source = parser.source
        self.options = options
        self.notify = notify
        self.columns = Columns(list(options.columns) or header, usual_width(sample), options.pad)
        self.header = header or self.columns.header
        self.delimiter: str = parser.dialect["delimiter"]
        width = len(self.columns.names)
        self.hidden_rows = HiddenRows(sample[1:] if header else sample, width, self.delimiter)
        self.standard = not (options.backslash_escapes or parser.dialect.get("skipinitialspace"))
        self.quoted = quoted_columns(sample if self.standard and not options.no_quotes else [], width)
        self.said: set[str] = set()
        pairs = zip(self.columns.names, self.columns.header, strict=True)
        self.renamed = [name for name, cell in pairs if cell and name != cell]
        if self.renamed:
            notify(f"{self.source.name}: some columns share a name, so the later ones are {quote(self.renamed)}")

    def plain_rows(self) -> PlainRows | None:
        """The kernel for the rows that `rows` would pass as they are, or None if it cannot read this table."""
        names = self.columns.names
        if not (self.standard and self.delimiter.isascii() and is_decoded("".join(names))):
            return None
        if self.options.multiline is False:
            return None
        spellings = {form for name in self.header for form in (name, name.lower(), name.upper(), name.capitalize())}
        return PlainRows(
            [msgspec.json.encode(name) + b":" for name in names],
            bytes(name in self.columns.unnamed for name in names),
            bytes(self.quoted),
            [name.encode() for name in spellings],
            self.delimiter,
            not self.options.no_quotes,
        )

    def rows(self, parsed: Parsed) -> list[Row]:
        """The row as a record or a fault, or nothing if it holds no data."""
        line, written, cells = parsed
        if isinstance(cells, BadRecord):
            return [Row(self.source.name, line, written, cells)]
        if repeats(self.header, cells):
            self.notify(f"{self.source.name}:{line}: skipped a row that only names the columns")
            return []
        if not "".join(cells).strip():
            return []
        if is_another_header(self.header, cells):
            raise self.source.error(
                line,
                f"{quote(cells)} is a header with other columns than {quote(self.header)}, or in another order, "
                "as when files are joined with cat; give the files one by one, so that each is read by its own header",
            )
        if "\n" in written or "\r" in written:
            self._check_line_breaks(line, written, cells)
        record = self.columns.record(cells)
        if isinstance(record, BadRecord):
            if may_hold_escapes(written, self.parser.dialect):
                record = BadRecord(f"the row does not split into {len(self.columns.names)} cells; {BACKSLASH_ADVICE}")
            return [Row(self.source.name, line, written, record)]
        bare = self._bare_marks(written, cells)
        for name in bare:
            self._say_once(
                line, f"read {record[name]} without quotes as null, since the rest of {quote(name)} has them"
            )
            record[name] = None
        self._mend_spill(line, record, cells)
        return [Row(self.source.name, line, written, record, bare, self.renamed)]

    def _check_line_breaks(self, line: int, written: str, cells: list[str]) -> None:
        if self.options.multiline:
            return
        if self.options.multiline is False or self.hidden_rows.hides_rows(written, cells):
            raise self.source.error(
                line,
                f"a quote opens here and closes on line {line + len(lines_of(written)) - 1}, which makes one cell of "
                "lines that look like rows; pass --no-quotes if quotes are ordinary characters in this file, "
                "or --multiline if it is one cell",
            )

    def _mend_spill(self, line: int, record: Record, cells: list[str]) -> None:
        """Joins a text that unquoted commas have split over the last named column and the nameless ones after it."""
        named = self.columns.named
        if not 0 < named < len(cells) or self.delimiter not in ",;" or named == len(self.columns.names):
            return
        if cells[named].startswith(" ") and cells[named].strip() and cells[named - 1].strip():
            last = self.columns.names[named - 1]
            record[last] = self.delimiter.join(cells[named - 1 :]).rstrip(self.delimiter)
            for name in self.columns.names[named:]:
                record.pop(name, None)
            self._say_once(line, f"joined to {quote(last)} the text that spills into columns with no name")

    def _bare_marks(self, written: str, cells: list[str]) -> dict[str, str]:
        """This row's marks, such as NA, that have no quotes in a column of quoted strings."""
        if not any(self.quoted) or MISSING_MARKS.isdisjoint(cells):
            return {}
        columns = zip(self.columns.names, cells, self.quoted, in_quotes(written, cells), strict=False)
        return {
            name: cell for name, cell, usually, quoted in columns if usually and not quoted and cell in MISSING_MARKS
        }

    def _say_once(self, line: int, notice: str) -> None:
        if notice not in self.said:
            self.said.add(notice)
            self.notify(f"{self.source.name}:{line}: {notice}")


def _open_table(
    source: Source, usual_delimiter: str, options: TableOptions, notify: Notify, wanted: Collection[str] = ()
) -> _Table | None:
    """Reads up to the first row of data. An empty file is no table. The `wanted` fields help to find the header."""
    csv.field_size_limit(LINE_LIMIT)
    stated = re.match(SEPARATOR_LINE, source.sample())
    dialect: Dialect = {"quoting": csv.QUOTE_NONE if options.no_quotes else csv.QUOTE_MINIMAL}
    dialect["delimiter"] = options.delimiter or (stated[1] if stated else _delimiter(source, usual_delimiter, dialect))
    if options.backslash_escapes:
        dialect["escapechar"] = "\\"
    first_line = options.header or (2 if stated else 1)
    sample = _sample_rows(source, dialect, first_line)
    if options.header and not (sample and sample[0].line == options.header):
        raise source.error(first_line, "the line is empty or too far down to be the header; check --header")
    if not sample:
        return None
    if options.columns and not options.header:
        parser = Parser(source, dialect, first_line)
        header = []
    else:
        certain = sample[0] if options.header else header_naming(sample, wanted)
        found = certain or find_header(sample, source)
        if not (certain or wanted):
            check_header(sample[sample.index(found) :], source, notify)
        if found is not sample[0]:
            notify(f"{source.name}: took line {found.line} for the header, and skipped what is above it")
        dialect["skipinitialspace"] = len(found.values) > 1 and all(cell[:1] == " " for cell in found.values[1:])
        parser = Parser(source, dialect, found.line)
        header = _read_header(source, parser)
        sample = sample[sample.index(found) :]
    return _Table(parser, header, sample, options, notify)


def _delimiter(source: Source, usual: str, dialect: Dialect) -> str:
    likeliest = likeliest_delimiters(source.sample(), surely_a_table=True, quoting=dialect["quoting"])
    if len(likeliest) > 1:
        choices = " or ".join(map(quote, likeliest))
        raise source.error(1, f"{choices} could be the delimiter; say which with --delimiter")
    return likeliest[0] if likeliest else usual


def _sample_rows(source: Source, dialect: Dialect, first_line: int) -> list[Cells]:
    lines = first_lines(source.sample())
    reader = csv.reader((for_dialect(text, dialect) for text in lines[first_line - 1 :]), **dialect)
    rows = []
    line = first_line
    after_gap = False
    for values in reader:
        filled = bool("".join(values).strip())
        if filled:
            rows.append(Cells(line, values, after_gap, "".join(lines[line - 1 : first_line - 1 + reader.line_num])))
        line = first_line + reader.line_num
        after_gap = not filled
    return rows


def _read_header(source: Source, parser: Parser) -> list[str]:
    line, written, cells = parser.row() or (1, "", BadRecord(STRAY_CR))
    if not is_decoded(written):
        raise source.error(line, f"the header has bytes that are not text; {ENCODING_ADVICE}")
    if isinstance(cells, BadRecord):
        raise source.error(line, str(cells))
    return cells
