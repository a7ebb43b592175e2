"""Reads which cells of an ods workbook are merged, since calamine does not."""

import io
import zipfile
from xml.parsers import expat

Range = tuple[tuple[int, int], tuple[int, int]]  # the row and column of its first cell, and of its last

_TABLE = "urn:oasis:names:tc:opendocument:xmlns:table:1.0 "


def merged_ranges(data: bytes) -> dict[str, list[Range]] | None:
    """By sheet, the cells that are merged downwards. Any other kind of workbook gives None."""
    if not data.startswith(b"PK") or "content.xml" not in zipfile.ZipFile(io.BytesIO(data)).namelist():
        return None
    finder = _MergeFinder()
    parser = expat.ParserCreate(namespace_separator=" ")
    parser.StartElementHandler = finder.start
    content = zipfile.ZipFile(io.BytesIO(data)).read("content.xml")
    if b"number-rows-spanned" in content:
        parser.Parse(content, True)
    return finder.ranges


class _MergeFinder:
    def __init__(self) -> None:
        self.ranges: dict[str, list[Range]] = {}
        self.sheet = ""
        self.row = self.next_row = self.column = 0

    def start(self, element: str, attributes: dict[str, str]) -> None:
        def count(name: str) -> int:
            return int(attributes.get(f"{_TABLE}number-{name}", 1))

        kind = element.removeprefix(_TABLE)
        if kind == "table":
            self.sheet, self.next_row = attributes.get(f"{_TABLE}name", ""), 0
        elif kind == "table-row":
            self.row, self.column = self.next_row, 0
            self.next_row += count("rows-repeated")
        elif kind in ("table-cell", "covered-table-cell"):
            if (rows := count("rows-spanned")) > 1:
                merged = (self.row, self.column), (self.row + rows - 1, self.column)
                self.ranges.setdefault(self.sheet, []).append(merged)
            self.column += count("columns-repeated")
