"""Reads JSONL, and JSON that is laid out in any other way."""

import json
import re
from collections.abc import Iterator
from typing import Any

from textclf_cli.errors import DataError, quote
from textclf_cli.io.blocks import BLOCK_SIZE, LINE_LIMIT
from textclf_cli.io.decoding import TOO_DEEP, BadRecord, Record, UpstreamFailed, check_last_line, decode_record
from textclf_cli.io.formats.json_layouts import COMMENT, table_records
from textclf_cli.io.formats.source import BOM, Row, Source, is_decoded, utf8_size
from textclf_cli.io.formats.values import AS_WRITTEN, to_json
from textclf_cli.io.lines_kernel import NESTING_LIMIT, Skimmer, nests_too_deeply

_SPACE = re.compile(rf"[ \t\r\n{BOM}]*")
_NO_COMMENTS = "JSON has no comments; take this one out"
_LONGEST_WORD = len(r"\ud83d\ude00")  # an error this near the end may only mean that more is to come


def read_jsonl(source: Source) -> Iterator[Row]:
    """Reads one object a line, and keeps its numbers as they were written."""
    for number, line in enumerate(source.lines(), 1):
        if written := line.removeprefix(BOM).strip(" \t\r\n"):
            record: Record | BadRecord
            try:
                data = _utf8(written)
                if not line.endswith(("\n", "\r")):
                    check_last_line(data)
                decode_record(data)  # describes a fault as the other commands do
                record = AS_WRITTEN.decode(written)
            except BadRecord as fault:
                record = BadRecord(_NO_COMMENTS) if re.match(COMMENT, written) else fault
            except UpstreamFailed as error:
                raise source.error(number, str(error)) from None
            yield Row(source.name, number, written, record)


def _utf8(text: str) -> bytes:
    return text.encode(errors="replace")  # a row with undecoded bytes is refused later


def read_json(source: Source) -> Iterator[Row]:
    """Reads objects and arrays of objects, one after another. Only one object is in memory at a time.

    An object that is the whole input may be a table, and then gives its rows.
    """
    cursor = _Cursor(source)
    if cursor.peek() == "{":
        yield from _first_rows(cursor)
    while cursor.peek():
        if not cursor.take("["):
            yield cursor.row()
            continue
        while not cursor.take("]"):
            yield cursor.row()
            if not cursor.take(",") and cursor.peek() != "]":
                raise cursor.not_json("Expecting ',' or ']'" if cursor.peek() else "the array is never closed")


def _first_rows(cursor: "_Cursor") -> Iterator[Row]:
    """Reads the first object. It waits for what follows only if the object could be a table."""
    row = cursor.row()
    try:
        records = table_records(row.record)
    except BadRecord as fault:
        if not cursor.peek():
            raise cursor.source.error(row.line, str(fault)) from None
        records = None
    if records is None or cursor.peek() or not is_decoded(row.written):
        yield row
        return
    for record in records:
        yield Row(row.source, row.line, to_json(record).decode(), record)


class _Cursor:
    """A place in JSON text that is still arriving."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.texts = source.texts()
        self.text = ""
        self.at = 0
        self.line = 1

    def peek(self) -> str:
        """The next character that is not a space, or "" at the end."""
        while True:
            space = _SPACE.match(self.text, self.at)
            self._move_to(space.end() if space else self.at)
            if self.at < len(self.text) or not self._read_more():
                return self.text[self.at : self.at + 1]

    def take(self, character: str) -> bool:
        """Moves past the next character, if it is this one."""
        if self.peek() != character:
            return False
        self.at += 1
        return True

    def row(self) -> Row:
        """Reads the next value as a record. A string is a record with only a text."""
        self.peek()
        value, end = self._value()
        record = {"text": value} if isinstance(value, str) else value
        if not isinstance(record, dict):
            record = BadRecord("the value is not an object or a string; make each record a {...}")
        row = Row(self.source.name, self.line, self.text[self.at : end], record)
        if len(row.written) > NESTING_LIMIT and nests_too_deeply(_utf8(row.written)):
            raise self.source.error(self.line, TOO_DEEP)  # as when the parser itself gives up
        self._move_to(end)
        return row

    def not_json(self, cause: str) -> DataError:
        found = self.text[self.at :].partition("\n")[0]
        if re.match(COMMENT, found):
            return self.source.error(self.line, f"not JSON at {quote(found, 30)}: {_NO_COMMENTS}")
        place = quote(found, 30) if found else "the end of the line"
        return self.source.error(self.line, f"not JSON at {place} ({cause}); mend it, or name its format with --from")

    def _value(self) -> tuple[Any, int]:
        while True:
            try:
                value, end = AS_WRITTEN.raw_decode(self.text, self.at)
                may_go_on = self.text[end - 1].isdigit() and len(self.text) - end < _LONGEST_WORD
                size = end - self.at
                if not (may_go_on and self._read_more()):
                    return value, self.at + size
            except RecursionError:
                raise self.source.error(self.line, TOO_DEEP) from None
            except json.JSONDecodeError as error:
                cut_short = error.msg.startswith("Unterminated") or len(self.text) - error.pos < _LONGEST_WORD
                if not (cut_short and self._read_more()):
                    self._move_to(error.pos)
                    raise self.not_json(error.msg.removesuffix(" at").removesuffix(" starting")) from None

    def _move_to(self, place: int) -> None:
        self.line += self.text.count("\n", self.at, place)
        self.at = place

    def _read_more(self) -> bool:
        """Reads one more piece, or returns False at the end.

        Of a long value it reads all the rest, since parsing that again for each piece would take minutes.
        """
        pieces = [self.text[self.at :]]
        skimmer = Skimmer()
        size = utf8_size(pieces[0])
        long = size > BLOCK_SIZE and skimmer.is_unfinished_after(_utf8(pieces[0]))
        for piece in self.texts:
            if size > LINE_LIMIT:
                raise self.source.error(self.line, "the record is over the limit of 64 MiB; give an array of records")
            pieces.append(piece)
            size += utf8_size(piece)
            if not (long and skimmer.is_unfinished_after(_utf8(piece))):
                break
        if len(pieces) == 1:
            return False
        self.text = "".join(pieces)
        self.at = 0
        return True
