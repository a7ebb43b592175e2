"""Joins the readers to a writer."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from textclf_cli.core.runtime import Notify
from textclf_cli.io.batch import Reject
from textclf_cli.io.blocks import STDIN, read_chunks, source_name
from textclf_cli.io.decoding import BadRecord, Record
from textclf_cli.io.fields import MISSING, find, no_such_field
from textclf_cli.io.formats.json_input import read_json, read_jsonl
from textclf_cli.io.formats.sniffing import Format, format_suffix, guess_format
from textclf_cli.io.formats.source import ENCODING_ADVICE, Row, Source, is_decoded
from textclf_cli.io.formats.table_input import TableOptions, read_table
from textclf_cli.io.formats.text_input import read_fasttext, read_folder, read_lines
from textclf_cli.io.formats.writers import Writer
from textclf_cli.io.rejects import Rejects

DELIMITERS = {"csv": ",", "tsv": "\t"}
_READERS = {"json": read_json, "jsonl": read_jsonl, "fasttext": read_fasttext, "lines": read_lines}


@dataclass(frozen=True)
class Reading:
    format: Format | None
    encoding: str
    table: TableOptions
    label: str
    label_separator: str | None


def is_folder(path: str) -> bool:
    return path != STDIN and os.path.isdir(path)


def convert(paths: Sequence[str], reading: Reading, writer: Writer, rejects: Rejects, notify: Notify) -> None:
    def chunks(path: str) -> Iterator[bytes]:
        for chunk in read_chunks(path):
            yield chunk
            writer.flush()  # the next read may block

    def open_source(path: str) -> Source:
        return Source(source_name(path), chunks(path), reading.encoding)

    try:
        for path in paths:
            folder = is_folder(path)
            for row in read_folder(path, open_source, notify) if folder else _rows(open_source(path), reading, notify):
                rejects.take(1, _write(row, reading, writer))
    finally:
        writer.flush()  # a failure mark follows only what was written
    rejects.finish()
    writer.finish()


def _rows(source: Source, reading: Reading, notify: Notify) -> Iterator[Row]:
    format = reading.format or _guess(source, reading.table, notify)
    if format in DELIMITERS:
        return read_table(source, DELIMITERS[format], reading.table, notify)
    return _READERS[format](source)


def _guess(source: Source, table: TableOptions, notify: Notify) -> Format:
    if table != TableOptions():
        return "tsv" if format_suffix(source.name) == "tsv" else "csv"
    # JSONL and fastText's lines show in the first line, so a slow pipe need not wait for more.
    first = source.sample(1).strip()
    evident = first.startswith("__label__") or (first.startswith("{") and first.endswith("}"))
    format = guess_format(first if evident else source.sample(), source.name)
    if format == "lines" and format_suffix(source.name) != "txt":
        notify(f"{source.name}: read each line as one text; --from FORMAT says otherwise")
    return format


def _write(row: Row, reading: Reading, writer: Writer) -> list[Reject]:
    """Writes a row, or returns why not."""
    try:
        if not is_decoded(row.written):
            raise BadRecord(f"the row is not {reading.encoding}; {ENCODING_ADVICE}")
        if isinstance(row.record, BadRecord):
            raise row.record
        if reading.label_separator:
            _split_label(row.record, reading.label, reading.label_separator)
        writer.add(row.record)
    except BadRecord as fault:
        return [Reject(row.source, row.line, str(fault), row.written.encode(errors="surrogateescape"), fatal=False)]
    return []


def _split_label(record: Record, field: str, separator: str) -> None:
    """Makes a list of a label such as "billing|urgent". An empty one is a row with no class."""
    # Looking among the keys themselves tells which of them the field's name stands for.
    key = find({key: key for key in record}, field)
    if key is MISSING:
        raise no_such_field(record, [field], "--label")
    if isinstance(record[key], str):
        record[key] = [label.strip() for label in record[key].split(separator) if label.strip()]
