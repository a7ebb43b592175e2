"""Reads records in any format that textclf knows, and writes them in another."""

import io
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from textclf_cli.core.runtime import Notify
from textclf_cli.errors import UsageError, quote
from textclf_cli.io.batch import Reject
from textclf_cli.io.blocks import STDIN, check_readable, read_chunks, source_name
from textclf_cli.io.decoding import BadRecord, Record
from textclf_cli.io.fields import MISSING, find, no_such_field
from textclf_cli.io.formats.json_input import read_json, read_jsonl
from textclf_cli.io.formats.sniffing import Format, format_suffix, guess_format
from textclf_cli.io.formats.source import ENCODING_ADVICE, Row, Source, is_decoded
from textclf_cli.io.formats.table_input import TableOptions, read_table
from textclf_cli.io.formats.text_input import read_fasttext, read_folder, read_lines
from textclf_cli.io.formats.writers import FastTextWriter, TableWriter, Write, Writer
from textclf_cli.io.rejects import Rejects

Target = Literal["jsonl", "csv", "tsv", "fasttext"]

DELIMITERS = {"csv": ",", "tsv": "\t"}
_READERS = {"json": read_json, "jsonl": read_jsonl, "fasttext": read_fasttext, "lines": read_lines}
_TARGET_OF_SUFFIX: dict[str, Target] = {"csv": "csv", "tsv": "tsv", "ft": "fasttext", "fasttext": "fasttext"}


@dataclass(frozen=True)
class ConvertOptions:
    """The options of `textclf convert`. Making one checks that they go together."""

    source_format: Format | None = None  # by default, what each file looks like
    to: Target = "jsonl"
    encoding: str = "utf-8"
    label_separator: str | None = None
    columns: Sequence[str] = ()
    header: int | None = None
    delimiter: str | None = None
    no_quotes: bool = False
    pad: bool = False
    text: Sequence[str] = ()
    label: str | None = None

    def __post_init__(self) -> None:
        if self.source_format not in (None, *get_args(Format)):
            raise UsageError(f"--from is one of {', '.join(get_args(Format))}, not {quote(self.source_format)}")
        if self.to not in get_args(Target):
            raise UsageError(f"--to is one of {', '.join(get_args(Target))}, not {quote(self.to)}")
        if self.table != TableOptions() and self.source_format not in (None, *DELIMITERS):
            raise UsageError("--columns, --header, --delimiter, --no-quotes and --pad apply only to CSV and TSV input")
        if self.to != "fasttext" and (self.text or (self.label and not self.label_separator)):
            raise UsageError(
                "convert keeps the fields' names, so give --text and --label to the next command; "
                "here they serve --to fasttext and --label-separator"
            )
        if self.label_separator == "":
            raise UsageError("--label-separator is empty; give the text that stands between labels, such as '|'")
        _check_encoding(self.encoding)

    @property
    def table(self) -> TableOptions:
        """The options for reading CSV and TSV."""
        return TableOptions(_delimiter(self.delimiter), tuple(self.columns), self.header, self.no_quotes, self.pad)

    @property
    def label_field(self) -> str:
        return self.label or "label"


def _delimiter(given: str | None) -> str | None:
    delimiter = "\t" if given in ("tab", r"\t") else given
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise UsageError(f"--delimiter takes one character other than a quote, or tab, not {quote(given)}")
    return delimiter


def _check_encoding(name: str) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), name)  # unlike codecs.lookup, refuses codecs such as hex
    except (LookupError, ValueError):
        raise UsageError(f"--encoding takes a name such as utf-8, cp1252 or utf-16, not {quote(name)}") from None


def target_of(path: str | None) -> Target:
    """The format that an output's suffix asks for."""
    return _TARGET_OF_SUFFIX.get(format_suffix(path or ""), "jsonl")


def convert(paths: Sequence[str], write: Write, options: ConvertOptions, rejects: Rejects, notify: Notify) -> None:
    """Reads files, or folders with one subfolder a class, and passes their records to `write` in the new format."""
    if options.source_format and any(map(_is_folder, paths)):
        raise UsageError("--from is for files; in a folder, each file is one text")
    check_readable([path for path in paths if not _is_folder(path)])
    writer = _make_writer(write, options, notify)

    def chunks(path: str) -> Iterator[bytes]:
        for chunk in read_chunks(path):
            yield chunk
            writer.flush()  # the next read may block

    def open_source(path: str) -> Source:
        return Source(source_name(path), chunks(path), options.encoding)

    try:
        for path in paths:
            if _is_folder(path):
                rows = read_folder(path, open_source, notify)
            else:
                rows = _rows(open_source(path), options, notify)
            for row in rows:
                rejects.take(1, _write(row, options, writer))
    finally:
        writer.flush()  # a failure mark follows only what was written
    rejects.finish()
    writer.finish()


def _is_folder(path: str) -> bool:
    return path != STDIN and os.path.isdir(path)


def _make_writer(write: Write, options: ConvertOptions, notify: Notify) -> Writer:
    if options.to in DELIMITERS:
        return TableWriter(write, DELIMITERS[options.to])
    if options.to == "fasttext":
        return FastTextWriter(write, options.text or ["text"], options.label_field, notify)
    return Writer(write)


def _rows(source: Source, options: ConvertOptions, notify: Notify) -> Iterator[Row]:
    format = options.source_format or _guess(source, options.table, notify)
    if format in DELIMITERS:
        return read_table(source, DELIMITERS[format], options.table, notify)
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


def _write(row: Row, options: ConvertOptions, writer: Writer) -> list[Reject]:
    """Writes a row, or returns why not."""
    try:
        if not is_decoded(row.written):
            raise BadRecord(f"the row is not {options.encoding}; {ENCODING_ADVICE}")
        if isinstance(row.record, BadRecord):
            raise row.record
        if options.label_separator:
            _split_label(row.record, options.label_field, options.label_separator)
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
