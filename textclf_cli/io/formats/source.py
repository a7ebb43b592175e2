"""One input as text, and the rows that a reader makes of it."""

import codecs
import io
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from textclf_cli.errors import DataError
from textclf_cli.io.blocks import LINE_LIMIT
from textclf_cli.io.decoding import FAILURE_MARK, UPSTREAM_FAILED, BadRecord, Record
from textclf_cli.io.formats.sniffing import SAMPLE_LINES, SAMPLE_SIZE, ends_lines_with_cr, first_lines
from textclf_cli.io.formats.wrong_format import container_advice

BOM = "\ufeff"
ENCODING_ADVICE = "name the file's encoding with --encoding, such as cp1252, cp1251, gb18030, cp932 or utf-16"


class Row(NamedTuple):
    """One record of an input, or what is wrong with it."""

    source: str
    line: int
    written: str  # as it stands in the file
    record: Record | BadRecord
    bare: dict[str, str] | None = None  # by column, a mark such as NA that had no quotes among quoted values
    renamed: Sequence[str] = ()  # the columns, such as text_2, that got a number because the header repeats a name


class Run(NamedTuple):
    """Consecutive good rows that a reader has made JSONL of at once, which is much faster than a `Row` for each."""

    source: str
    lines: list[int]  # where each row starts in the file
    jsonl: bytes
    renamed: Sequence[str] = ()


class Source:
    """One input, decoded to text as it arrives.

    Bytes that are wrong for the encoding become surrogates, so that their row can be named.
    """

    def __init__(self, name: str, chunks: Iterator[bytes], encoding: str) -> None:
        self.name = name
        self._unread = self._decoded(chunks, encoding)
        self._start = ""

    def error(self, line: int, cause: str) -> DataError:
        return DataError(f"{self.name}:{line}: {cause}")

    def sample(self, lines: int = SAMPLE_LINES) -> str:
        """The first lines, the same however a pipe delivers them. They are still there to be read."""
        while len(self._start) < SAMPLE_SIZE and max(map(self._start.count, "\r\n")) < lines:
            if not (text := next(self._unread, "")):
                break
            self._start += text
        return "".join(first_lines(self._start.removeprefix(BOM), lines))

    def texts(self) -> Iterator[str]:
        """All of the input, in pieces as it arrives."""
        self.sample(1)
        return chain([self._start.removeprefix(BOM)], self._unread)

    def lines(self) -> Iterator[str]:
        """Each line with its end."""
        return chain.from_iterable(self.line_lists())

    def line_lists(self) -> Iterator[list[str]]:
        """The lines, as many at a time as have arrived."""
        if self.sample(1).endswith("\r"):
            self.sample(2)  # the LF may be yet to come
        newline = "" if ends_lines_with_cr(self._start) else "\n"
        count = 0
        size = 0  # of the unfinished line
        unfinished = io.StringIO(newline=newline)
        for text in self.texts():
            head, end, _ = text.partition(newline or ("\r" if "\r" in text else "\n"))
            size += utf8_size(head)
            if size > LINE_LIMIT:
                raise self.error(count + 1, "the line is over the limit of 64 MiB; put one record a line")
            unfinished.write(text)
            if end:
                unfinished.seek(0)
                lines = unfinished.readlines()
                unfinished = io.StringIO(newline=newline)
                if not lines[-1].endswith("\n"):
                    unfinished.write(lines.pop())
                count += len(lines)
                size = utf8_size(unfinished.getvalue())
                yield lines
        if unfinished.tell():
            yield [unfinished.getvalue()]

    def _decoded(self, chunks: Iterator[bytes], encoding: str) -> Iterator[str]:
        first = next(chunks, b"")
        if advice := container_advice(first):
            raise self.error(1, advice)
        mark = FAILURE_MARK.decode()
        line = 1
        end = ""  # the last characters so far, as many as the mark has
        try:
            for text in codecs.iterdecode(chain([first], chunks), encoding, "surrogateescape"):
                if not end and "\0" in text[:4]:  # valid UTF-8, but what UTF-16 looks like in it
                    raise UnicodeError
                yield text
                line += text.count("\n")
                end = (end + text)[-len(mark) :]
        except UnicodeError:
            raise self.error(line, f"the text from here on is not {encoding}; {ENCODING_ADVICE}") from None
        if end == mark:
            raise self.error(line, UPSTREAM_FAILED)


def utf8_size(text: str) -> int:
    """The bytes that a text takes in UTF-8, which is what the limits count."""
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def is_decoded(text: str) -> bool:
    """Whether every byte behind a Source's text was right for its encoding."""
    try:
        if not text.isascii():
            text.encode()
    except UnicodeEncodeError:
        return False
    return True
