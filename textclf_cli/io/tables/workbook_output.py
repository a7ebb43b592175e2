"""Writes records as a workbook of one sheet: xlsx or ods. A text is always stored as text, never as a formula."""

import datetime
import io
import re
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from typing import Any
from xml.sax.saxutils import escape

import msgspec

from textclf_cli.core.spill import Extent, SpillFile
from textclf_cli.errors import DataError, quote
from textclf_cli.io.batch import Rows, as_jsonl
from textclf_cli.io.formats.values import records_as_written, to_json
from textclf_cli.io.record_writer import RecordWriter, Write

Cell = str | float | bool | datetime.date | None

MOST_ROWS = 1_048_575  # under the header
MOST_COLUMNS = 16_384
LONGEST_XLSX_TEXT = 32_767
EXACT_DIGITS = 15
_ADVICE = "write .csv or .parquet instead"
_ODS_TYPE = "application/vnd.oasis.opendocument.spreadsheet"
_XMLNS = "urn:oasis:names:tc:opendocument:xmlns"
_ODS_MANIFEST = (
    f'<?xml version="1.0" encoding="UTF-8"?><manifest:manifest xmlns:manifest="{_XMLNS}:manifest:1.0" '
    f'manifest:version="1.2"><manifest:file-entry manifest:full-path="/" manifest:media-type="{_ODS_TYPE}"/>'
    '<manifest:file-entry manifest:full-path="content.xml" manifest:media-type="text/xml"/></manifest:manifest>'
)
_ODS_START = (
    f'<?xml version="1.0" encoding="UTF-8"?><office:document-content xmlns:office="{_XMLNS}:office:1.0" '
    f'xmlns:table="{_XMLNS}:table:1.0" xmlns:text="{_XMLNS}:text:1.0" office:version="1.2">'
    '<office:body><office:spreadsheet><table:table table:name="Sheet1"><table:table-column/>'
)
_ODS_END = "</table:table></office:spreadsheet></office:body></office:document-content>"
_DATE = re.compile(r"(?!1900)(19|2\d)\d\d-\d\d-\d\d(T\d\d:\d\d:\d\d(\.\d{3}000)?)?", re.ASCII)  # Excel miscounts 1900
_DATE_COLUMN_WIDTH = 19  # in a narrower column Excel shows ###
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_SPACE_THAT_COLLAPSES = re.compile(r"(?<![^ ]) | $")


class WorkbookWriter(RecordWriter):
    """Any record may bring a new column, so records wait on disk until the header is known."""

    def __init__(self, write_bytes: Write, as_ods: bool) -> None:
        self.write_bytes = write_bytes
        self.as_ods = as_ods
        if not as_ods:
            import_module("xlsxwriter")  # its absence is reported before the work
        self.columns: dict[str, None] = {}
        self.count = 0
        self.spill = SpillFile()
        self.spilled: list[Extent] = []

    def write(self, rows: Rows) -> None:
        jsonl = as_jsonl(rows)
        for record in records_as_written(jsonl):
            self.columns.update(dict.fromkeys(record))
            self.count += 1
        if self.count > MOST_ROWS or len(self.columns) > MOST_COLUMNS:
            raise DataError(f"a sheet holds at most {MOST_ROWS:,} records of {MOST_COLUMNS:,} fields; {_ADVICE}")
        if jsonl:
            self.spilled.append(self.spill.append(jsonl))

    def _rows(self) -> Iterator[list[Cell]]:
        yield list(map(_cell, self.columns))
        for extent in self.spilled:
            for record in records_as_written(self.spill.read(extent)):
                yield [_cell(record.get(name)) for name in self.columns]

    def finish(self) -> None:
        packed = io.BytesIO()
        if self.as_ods:
            _write_ods(self._rows(), packed)
        else:
            _write_xlsx(self._rows(), list(self.columns), packed)
        self.write_bytes(packed.getvalue())
        self.spill.close()


def _cell(value: Any) -> Cell:
    """A value as a cell. A number that a sheet would round, such as a 20-digit id, stays text."""
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return _date_in(value) or value.encode(errors="backslashreplace").decode()  # for a lone surrogate
    text = to_json(value).decode()
    if not isinstance(value, msgspec.Raw):
        return text
    digits = text.lstrip("-")
    fits = len(digits) <= EXACT_DIGITS if digits.isdigit() else abs(float(text)) < float("inf")
    return float(text) if fits else text


def _date_in(text: str) -> datetime.date | None:
    """The date of a text that is spelt as a date cell is when it is read, so that it will be read the same again."""
    with suppress(ValueError):
        if _DATE.fullmatch(text):
            return (datetime.datetime if "T" in text else datetime.date).fromisoformat(text)
    return None


class _WithAllDigits(float):
    """xlsxwriter formats a number with 16 digits, and some need 17."""

    def __format__(self, spec: str) -> str:
        return float.__repr__(self).removesuffix(".0")


def _write_xlsx(rows: Iterator[list[Cell]], columns: list[str], packed: io.BytesIO) -> None:
    import xlsxwriter

    with tempfile.TemporaryDirectory() as folder:
        workbook = xlsxwriter.Workbook(packed, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        workbook.set_properties({"created": datetime.datetime(2000, 1, 1)})  # the same records give the same bytes
        sheet = workbook.add_worksheet()
        sheet.freeze_panes(1, 0)
        date_format, time_format = (
            workbook.add_format({"num_format": f"yyyy-mm-dd{end}"}) for end in ("", " hh:mm:ss")
        )
        date_columns = set()
        for row, cells in enumerate(rows):
            for column, cell in enumerate(cells):
                if isinstance(cell, bool):
                    sheet.write_boolean(row, column, cell)
                elif isinstance(cell, float):
                    sheet.write_number(row, column, _WithAllDigits(cell))
                elif isinstance(cell, datetime.date):
                    has_time = isinstance(cell, datetime.datetime)
                    sheet.write_datetime(row, column, cell, time_format if has_time else date_format)
                    date_columns.add(column)
                elif cell and len(cell.encode("utf-16-le")) > 2 * LONGEST_XLSX_TEXT:
                    raise DataError(
                        f"{quote(columns[column])} of record {row:,} is over the {LONGEST_XLSX_TEXT:,} characters "
                        f"that a cell of xlsx holds; {_ADVICE}"
                    )
                elif cell and cell.startswith("<r>") and cell.endswith("</r>"):  # xlsxwriter would take it for XML
                    sheet.write_rich_string(row, column, cell[0], cell[1], cell[2:])
                elif cell:
                    sheet.write_string(row, column, cell)
        for column in date_columns:
            sheet.set_column(column, column, _DATE_COLUMN_WIDTH)
        workbook.close()


def _write_ods(rows: Iterator[list[Cell]], packed: io.BytesIO) -> None:
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(zipfile.ZipInfo("mimetype"), _ODS_TYPE)  # first and uncompressed, as the standard asks
        archive.writestr(zipfile.ZipInfo("META-INF/manifest.xml"), _ODS_MANIFEST)
        with io.TextIOWrapper(archive.open("content.xml", "w"), "utf-8", newline="") as content:
            content.write(_ODS_START)
            for cells in rows:
                content.write(f"<table:table-row>{''.join(map(_ods_cell, cells or [None]))}</table:table-row>")
            content.write(_ODS_END)


def _ods_cell(cell: Cell) -> str:
    if cell is None or cell == "":
        return "<table:table-cell/>"
    if isinstance(cell, bool):
        return f'<table:table-cell office:value-type="boolean" office:boolean-value="{str(cell).lower()}"/>'
    if isinstance(cell, float):
        return f'<table:table-cell office:value-type="float" office:value="{cell!r}"/>'
    if isinstance(cell, datetime.date):
        return f'<table:table-cell office:value-type="date" office:date-value="{cell.isoformat()}"/>'
    text = escape(_NOT_IN_XML.sub(lambda found: f"\\u{ord(found[0]):04x}", cell), {"\r": "&#13;"})
    lines = [_SPACE_THAT_COLLAPSES.sub("<text:s/>", line) for line in text.split("\n")]
    paragraphs = "".join(f"<text:p>{line}</text:p>" for line in lines)
    return f'<table:table-cell office:value-type="string">{paragraphs}</table:table-cell>'
