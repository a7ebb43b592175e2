"""Reads records in any format that textclf knows, and writes them in another."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import get_args

from textclf_cli.core.runtime import Notify
from textclf_cli.errors import UsageError, quote
from textclf_cli.io.batch import Batch, FastSchema, Rows
from textclf_cli.io.decoding import Record, decode_record
from textclf_cli.io.fields import MISSING, find, no_such_field
from textclf_cli.io.filtering import run_filter
from textclf_cli.io.formats.fasttext_output import FastTextLines
from textclf_cli.io.formats.options import ReadOptions
from textclf_cli.io.formats.sniffing import Format
from textclf_cli.io.formats.table_input import TableOptions
from textclf_cli.io.formats.values import AS_WRITTEN, to_json
from textclf_cli.io.inputs import check_inputs, is_folder, read_files
from textclf_cli.io.other_inputs import DELIMITERS
from textclf_cli.io.rejects import Rejects
from textclf_cli.io.writing import JsonlWriter, Target, Write, make_writer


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
    backslash_escapes: bool = False
    multiline: bool | None = None
    sheet: str | None = None
    text: Sequence[str] = ()
    label: str | None = None

    def __post_init__(self) -> None:
        if self.source_format not in (None, *get_args(Format)):
            raise UsageError(f"--from is one of {', '.join(get_args(Format))}, not {quote(self.source_format)}")
        if self.to not in get_args(Target):
            raise UsageError(f"--to is one of {', '.join(get_args(Target))}, not {quote(self.to)}")
        if self.reading.is_for_a_table and self.source_format not in (None, *DELIMITERS):
            raise UsageError(
                "--columns, --header, --delimiter, --no-quotes, --backslash-escapes and --pad "
                "apply only to CSV and TSV input"
            )
        if self.multiline is not None and self.source_format not in (None, "fasttext", *DELIMITERS):
            raise UsageError("--multiline and --no-multiline apply only to CSV, TSV and fastText's lines")
        if self.to != "fasttext" and (self.text or (self.label and not self.label_separator)):
            raise UsageError(
                "convert keeps the fields' names, so give --text and --label to the next command; "
                "here they serve --to fasttext and --label-separator"
            )
        if self.label_separator == "":
            raise UsageError("--label-separator is empty; give the text that stands between labels, such as '|'")
        _check_encoding(self.encoding)

    @property
    def reading(self) -> ReadOptions:
        table = TableOptions(
            delimiter=_delimiter(self.delimiter),
            columns=tuple(self.columns),
            header=self.header,
            no_quotes=self.no_quotes,
            pad=self.pad,
            backslash_escapes=self.backslash_escapes,
            multiline=self.multiline,
        )
        return ReadOptions(self.source_format, self.encoding, table, self.sheet)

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


def convert(paths: Sequence[str], write: Write, options: ConvertOptions, rejects: Rejects, notify: Notify) -> None:
    """Reads files, or folders with one subfolder a class, and passes their records to `write` in the new format."""
    if options.source_format and any(map(is_folder, paths)):
        raise UsageError("--from is for files; in a folder, each file is one text")
    check_inputs(paths)
    fasttext = (
        FastTextLines(options.text or ["text"], options.label_field, notify) if options.to == "fasttext" else None
    )
    writer = JsonlWriter(write) if fasttext else make_writer(options.to, write)

    def rewritten(row: int, batch: Batch) -> bytes:
        if row in batch.faults:
            return b""
        line = batch.line(row)
        if options.label_separator:
            record = AS_WRITTEN.decode(line.decode())
            _split_label(record, options.label_field, options.label_separator)
            line = to_json(record)
        return (fasttext.line(decode_record(line)) if fasttext else line) + b"\n"

    def process(batch: Batch) -> Rows:
        if not (fasttext or options.label_separator):
            return batch.unchanged(batch.good_rows())
        return b"".join(batch.convert(partial(rewritten, batch=batch), list(range(batch.size)), b""))

    run_filter(read_files(paths, FastSchema([]), notify, options.reading), process, writer.write, rejects, jobs=1)
    writer.finish()
    if fasttext:
        fasttext.finish()


def _split_label(record: Record, field: str, separator: str) -> None:
    """Makes a list of a label such as "billing|urgent". An empty one is a row with no class."""
    # Looking among the keys themselves tells which of them the field's name stands for.
    key = find({key: key for key in record}, field)
    if key is MISSING:
        raise no_such_field(record, [field], "--label")
    if isinstance(record[key], str):
        record[key] = [label.strip() for label in record[key].split(separator) if label.strip()]
