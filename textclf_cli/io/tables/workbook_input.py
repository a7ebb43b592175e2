"""Reads the table in a workbook: xlsx, xlsm, xlsb, xls or ods."""

import io
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import IO, Any

import msgspec

from textclf_cli.core.runtime import Notify
from textclf_cli.core.spill import temporary_file_error
from textclf_cli.errors import DataError, quote
from textclf_cli.io.blocks import BLOCK_SIZE
from textclf_cli.io.decoding import BadRecord, Record
from textclf_cli.io.formats.header import MOST_TITLE_ROWS, Cells, field_names, find_header, header_naming, repeats
from textclf_cli.io.formats.header_evidence import check_header
from textclf_cli.io.formats.options import ReadOptions
from textclf_cli.io.formats.sniffing import SAMPLE_LINES, USUAL_FIELDS
from textclf_cli.io.formats.source import Row, Source
from textclf_cli.io.formats.wrong_format import container_advice
from textclf_cli.io.tables import workbook_process
from textclf_cli.io.tables.limits import over_the_limit, unpacked_limit

SIZE_LIMIT = 256 << 20
MOST_NOTE_ROWS = 2
_WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_UNCALCULATED = re.compile(rb"</f>(<v ?/>|<v></v>)?</c>")
_EMPTY_TEXT_RESULT = re.compile(rb't="str"[^>]*><f[^<]*</f>(<v ?/>|<v></v>)</c>')

NumberedRow = tuple[int, list[Any]]


@dataclass
class _Sheet:
    name: str
    hidden: bool
    start: int  # where its rows start in the file of lines
    sample: list[Cells] = field(default_factory=list)

    @property
    def is_a_table(self) -> bool:
        """A note of a line or two is not."""
        return len(self.sample) > MOST_NOTE_ROWS or sum(row.filled > 1 for row in self.sample) > 1

    def names(self, fields: Collection[str]) -> bool:
        """Whether a row near the top has all these names."""
        wanted = {name.strip().casefold() for name in fields}
        return any(wanted <= {cell.strip().casefold() for cell in row.values} for row in self.sample[:MOST_TITLE_ROWS])


def read_workbook(
    name: str, chunks: Iterator[bytes], options: ReadOptions, wanted: Collection[str], notify: Notify
) -> Iterator[Row]:
    """Reads the rows under the header of one sheet. The `wanted` fields help to find the sheet and the header."""
    data = _whole(name, chunks)
    if data.startswith(b"PK"):
        _check_archive(name, data, notify)
    with tempfile.TemporaryFile() as lines:
        _unpack(name, data, lines)
        sheet = _choose(name, _sheets(lines), options.sheet, wanted or USUAL_FIELDS, notify)
        if sheet is not None:
            lines.seek(sheet.start)
            header = _header(name, sheet, options, wanted, notify)
            yield from _records(name, _rows(lines), header, options, notify)


def _whole(name: str, chunks: Iterator[bytes]) -> bytes:
    data = io.BytesIO()
    for chunk in chunks:
        if data.write(chunk) + data.tell() > SIZE_LIMIT:
            raise DataError(f"{name}: the workbook is over the limit of {SIZE_LIMIT >> 20} MiB; save its rows as CSV")
    return data.getvalue()


def _too_large(name: str) -> DataError:
    return DataError(f"{name}: {over_the_limit('the workbook')}; delete any stray far cells, or save its rows as CSV")


def _damaged(name: str, cause: object) -> DataError:
    return DataError(f"{name}: the workbook is damaged, cut off or encrypted ({cause}); save it again")


def _check_archive(name: str, data: bytes, notify: Notify) -> None:
    """Refuses a zip file that is no workbook, that fails its checksums, or that unpacks too far."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        if _WORKBOOK_MEMBERS.isdisjoint(archive.namelist()):
            raise DataError(f"{name}:1: {container_advice(data[:BLOCK_SIZE])}")
        if sum(member.file_size for member in archive.infolist()) > unpacked_limit(len(data)):
            raise _too_large(name)
        uncalculated = sum(_uncalculated_formulas(archive, member) for member in archive.infolist())
    except DataError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise _damaged(name, error) from None
    if uncalculated:
        notify(f"{name}: some formulas have no saved result, so they are empty; open and save it in a spreadsheet")


def _uncalculated_formulas(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> int:
    """Reads a member to its end, which checks it, and counts the formulas that a program wrote and none has run."""
    count = 0
    with archive.open(member) as file:
        while piece := file.read(BLOCK_SIZE):
            if b"</f>" in piece:
                count += len(_UNCALCULATED.findall(piece)) - len(_EMPTY_TEXT_RESULT.findall(piece))
    return count


def _unpack(name: str, data: bytes, lines: IO[bytes]) -> None:
    command = [sys.executable, "-P", workbook_process.__file__, str(unpacked_limit(len(data)))]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "RUST_BACKTRACE": "0"}
    done = subprocess.run(command, input=data, stdout=lines, stderr=subprocess.PIPE, env=environment, check=False)
    if done.returncode in (workbook_process.OVER_THE_LIMIT, -signal.SIGABRT, -signal.SIGKILL):
        raise _too_large(name)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        if done.returncode == workbook_process.NO_ROOM:
            raise temporary_file_error(int(cause))
        raise _damaged(name, cause[:200])
    lines.seek(0)


def _sheets(lines: IO[bytes]) -> list[_Sheet]:
    sheets: list[_Sheet] = []
    for line in lines:
        if line.startswith(b"{"):
            sheets.append(_Sheet(**msgspec.json.decode(line), start=lines.tell()))
        elif len(sample := sheets[-1].sample) < SAMPLE_LINES:
            number, cells = msgspec.json.decode(line)
            after_gap = number > (sample[-1].line if sample else 0) + 1
            sample.append(Cells(number, _as_typed(cells), after_gap))
    return sheets


def _rows(lines: IO[bytes]) -> Iterator[NumberedRow]:
    for line in lines:
        if line.startswith(b"{"):
            return
        yield msgspec.json.decode(line)


def _as_typed(cells: list[Any]) -> list[str]:
    return ["" if cell is None else str(cell) for cell in cells]


def _choose(
    name: str, sheets: list[_Sheet], asked: str | None, wanted: Collection[str], notify: Notify
) -> _Sheet | None:
    """The sheet that was asked for, or else the only one that can be meant. None if all are empty."""
    if asked is not None:
        for sheet in sheets:
            if sheet.name == asked:
                return sheet if sheet.sample else None
        raise DataError(f"{name}: there is no sheet {quote(asked)} among {quote([one.name for one in sheets], 200)}")
    filled = [sheet for sheet in sheets if sheet.sample]
    shown = [sheet for sheet in filled if not sheet.hidden] or filled
    if len(shown) < 2:
        return next(iter(shown), None)
    likely = [sheet for sheet in shown if any(sheet.names([one]) for one in wanted)]
    likely = [sheet for sheet in likely if sheet.names(wanted)] or likely
    likely = likely or [sheet for sheet in shown if sheet.is_a_table]
    if len(likely) != 1:
        choices = " or ".join(f"--sheet {shlex.quote(sheet.name)}" for sheet in islice(likely or shown, 10))
        raise DataError(f"{name}: several sheets could hold the records; say which with {choices}")
    others = [sheet.name for sheet in shown if sheet is not likely[0]]
    notify(f"{name}: read the sheet {quote(likely[0].name)}, and left out {quote(others)}")
    return likely[0]


def _header(name: str, sheet: _Sheet, options: ReadOptions, wanted: Collection[str], notify: Notify) -> Cells | None:
    source = Source(name, iter(()), "utf-8")
    if options.table.header:
        for row in sheet.sample:
            if row.line == options.table.header:
                return row
        raise source.error(options.table.header, "the row is empty or too far down to be the header; check --header")
    if options.table.columns:
        return None
    header = header_naming(sheet.sample, wanted) or find_header(sheet.sample, source, is_sheet=True)
    if not wanted:
        check_header(sheet.sample[sheet.sample.index(header) :], source, notify)
    if header is not sheet.sample[0]:
        notify(f"{name}: took row {header.line} for the header, and skipped what is above it")
    return header


def _records(
    name: str, rows: Iterator[NumberedRow], header: Cells | None, options: ReadOptions, notify: Notify
) -> Iterator[Row]:
    first = next(rows)
    given = list(options.table.columns) or (header.values if header else [])
    given = [cell.strip() for cell in given] + [""] * (len(first[1]) - len(given))
    names = field_names(given)
    if renamed := [new for new, old in zip(names, given, strict=True) if old and new != old]:
        notify(f"{name}: some columns share a name, so the later ones are {quote(renamed)}")
    unnamed = [new for new, old in zip(names, given, strict=True) if not old]
    for number, cells in chain([first], rows):
        if header and number <= header.line:
            continue
        if given[-1] == (cells[-1] or "") and repeats(given, _as_typed(cells)):
            notify(f"{name}:{number}: skipped a row that only names the columns")
            continue
        record: Record | BadRecord = {
            column: cell
            for column, cell in zip(names, cells, strict=False)
            if cell is not None or column not in unnamed
        }
        yield Row(name, number, "", record, renamed=renamed)
