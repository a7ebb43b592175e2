"""Reads an input that is not plainly JSONL, Parquet or Arrow: a text format, a workbook or a folder of classes."""

import os
import re
from collections.abc import Iterator
from itertools import chain

from textclf_cli.core.runtime import Notify
from textclf_cli.errors import DataError, UsageError
from textclf_cli.io.batch import Batch, FastSchema, jsonl_batches
from textclf_cli.io.blocks import STDIN, is_folder, read_chunks, source_name
from textclf_cli.io.converted import Converter
from textclf_cli.io.formats.json_input import read_json, read_jsonl
from textclf_cli.io.formats.json_layouts import may_be_one_table
from textclf_cli.io.formats.options import ReadOptions, with_convert_lines
from textclf_cli.io.formats.restoring import Restorer
from textclf_cli.io.formats.sniffing import (
    SAMPLE_LINES,
    SAMPLE_SIZE,
    Format,
    ends_lines_with_cr,
    first_lines,
    format_suffix,
    guess_format,
)
from textclf_cli.io.formats.source import Row, Run, Source
from textclf_cli.io.formats.table_input import read_table_blocks
from textclf_cli.io.formats.text_input import read_fasttext, read_folder, read_lines

DELIMITERS = {"csv": ",", "tsv": "\t"}
_TRACE_OF_A_RECORD = re.compile(r"""^\{\s*["']|["'] ?: ?\S.*\}$""")  # its start or its end


class OtherInput:
    """One such input, of which `start` is the first bytes. `options` is None for every command but `convert`."""

    def __init__(
        self, path: str, start: bytes, schema: FastSchema, notify: Notify, options: ReadOptions | None
    ) -> None:
        self.path = path
        self.name = source_name(path)
        self.start = start
        self.schema = schema
        self.notify_as_is = notify
        self.is_convert = options is not None
        self.options = options or ReadOptions()

    def advised(self, message: str) -> str:
        return message if self.is_convert else with_convert_lines(message, self.name, self.start)

    def notify(self, message: str) -> None:
        self.notify_as_is(self.advised(message))

    def batches(self, chunks: Iterator[bytes], is_workbook: bool) -> Iterator[Batch]:
        try:
            if is_workbook:
                yield from self._workbook(chunks)
            elif self.options.sheet is not None:
                raise UsageError(f"--sheet is for workbooks, and {self.name} is not one")
            elif is_folder(self.path):
                yield from self._converted(read_folder(self.path, self._open_text, self.notify))
            else:
                yield from self._text(chunks)
        except DataError as error:
            raise DataError(self.advised(str(error))) from None

    def _open_text(self, path: str) -> Source:
        return Source(path, read_chunks(path), self.options.encoding)

    def _converted(
        self, rows: Iterator[Row | Run], restorer: Restorer | None = None, is_streamed: bool = True
    ) -> Iterator[Batch]:
        converter = Converter(self.schema, self.options.encoding, self.advised, restorer)
        may_block = self.path == STDIN or not (os.path.isfile(self.path) or os.path.isdir(self.path))
        return converter.batches(rows, may_block and is_streamed)

    def _workbook(self, chunks: Iterator[bytes]) -> Iterator[Batch]:
        from textclf_cli.io.tables.workbook_input import read_workbook

        self.options.check_none_for(self.name, "a workbook", but_sheets=True)
        rows = read_workbook(self.name, chunks, self.options, list(self.schema.slots), self.notify)
        # A workbook is read whole, so it needs no thread to watch for pauses. A signal could not stop the process
        # that unpacks it there.
        return self._converted(rows, Restorer(is_text=False), is_streamed=False)

    def _text(self, chunks: Iterator[bytes]) -> Iterator[Batch]:
        if not self.is_convert:
            sample, chunks = _sampled(chunks)
            if _is_damaged_jsonl(sample, self.name):
                return jsonl_batches(chunks, self.name, self.schema)
        source = Source(self.name, chunks, self.options.encoding)
        format = self.options.format or self._guess(source)
        if format in DELIMITERS:
            rows = read_table_blocks(source, DELIMITERS[format], self.options.table, self.notify, self.schema.slots)
            return self._converted(rows, Restorer(is_text=True))
        if format == "fasttext":
            return self._converted(read_fasttext(source, self.options.table.multiline))
        if format == "lines":
            lines = read_lines(source)
            return self._converted(lines if self.options.format else _without_records(lines, source))
        return self._converted(read_json(source) if format == "json" else read_jsonl(source))

    def _guess(self, source: Source) -> Format:
        suffix = format_suffix(source.name)
        if self.options.is_for_a_table:
            return "tsv" if suffix == "tsv" else "csv"
        # JSONL and fastText's lines show in the first line, so a slow pipe need not wait for more.
        first = source.sample(1).strip()
        evident = first.startswith("__label__") or (_is_object(first) and not may_be_one_table(first))
        format = guess_format(first if evident else source.sample(), source.name)
        if format == "lines" and suffix != "txt":
            self.notify_as_is(f"{source.name}: read each line as one text; --from FORMAT says otherwise")
        return format


def text_format(chunks: Iterator[bytes], name: str) -> Format:
    """The format of a text file, as every command but `convert` tells it."""
    sample, _ = _sampled(chunks)
    if _is_damaged_jsonl(sample, name):
        return "jsonl"
    return guess_format(sample, name)


def _is_object(line: str) -> bool:
    return line.startswith("{") and line.endswith("}")


def _sampled(chunks: Iterator[bytes]) -> tuple[str, Iterator[bytes]]:
    """The first lines, as far as they are needed to tell damaged JSONL from other formats, and all the chunks."""
    start = b""
    for chunk in chunks:
        start += chunk
        evident = start.lstrip().startswith(b"__label__") or b"}\n{" in start or (b"\n{" in start and b"}\n" in start)
        if evident or len(start) >= SAMPLE_SIZE or max(start.count(b"\n"), start.count(b"\r")) >= SAMPLE_LINES:
            break
    return start[:SAMPLE_SIZE].decode("utf-8-sig", "replace"), chain([start], chunks)


def _is_damaged_jsonl(sample: str, name: str) -> bool:
    """Whether a file whose first line is no record is JSONL all the same, so that the line is a bad record."""
    format = guess_format(sample, name)
    is_utf16 = sample[:8].count("\0") in (3, 4) or sample.startswith("\ufffd\ufffd")
    if is_utf16 or (ends_lines_with_cr(sample) and format != "lines"):  # the text readers know about both
        return False
    lines = [line.strip() for line in first_lines(sample) if line.strip()]
    if format == "jsonl":
        return True
    if format == "json" or format_suffix(name) in DELIMITERS:
        return False
    if format == "lines":  # anything passes for that, an error message too, so only its name can tell
        return format_suffix(name) != "txt" or any(_TRACE_OF_A_RECORD.search(line) for line in lines)
    return any(map(_is_object, lines)) or (format != "fasttext" and bool(_TRACE_OF_A_RECORD.search(lines[0])))


def _without_records(rows: Iterator[Row], source: Source) -> Iterator[Row]:
    """Plain lines, up to one that is a JSON record: the file may be JSONL under a long log."""
    for row in rows:
        if row.written.startswith('{"') and _is_object(row.written):
            cause = "this line is a JSON record, and those before it are plain text; pass --from jsonl or --from lines"
            raise source.error(row.line, cause)
        yield row
