"""Reads records in any format that textclf knows, and writes them in another."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from textclf_cli.core.runtime import Notify
from textclf_cli.errors import UsageError, quote
from textclf_cli.io.batch import FastSchema
from textclf_cli.io.decoding import BadRecord, Record
from textclf_cli.io.fields import MISSING, find, no_such_field
from textclf_cli.io.formats.options import ReadOptions
from textclf_cli.io.formats.sniffing import Format, format_suffix
from textclf_cli.io.formats.table_input import TableOptions
from textclf_cli.io.formats.values import AS_WRITTEN
from textclf_cli.io.formats.writers import FastTextWriter, TableWriter, Write, Writer
from textclf_cli.io.inputs import check_inputs, is_folder, read_files
from textclf_cli.io.rejects import Rejects

Target = Literal["jsonl", "csv", "tsv", "fasttext"]

DELIMITERS = {"csv": ",", "tsv": "\t"}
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


def target_of(path: str | None) -> Target:
    """The format that an output's suffix asks for."""
    return _TARGET_OF_SUFFIX.get(format_suffix(path or ""), "jsonl")


def convert(paths: Sequence[str], write: Write, options: ConvertOptions, rejects: Rejects, notify: Notify) -> None:
    """Reads files, or folders with one subfolder a class, and passes their records to `write` in the new format."""
    if options.source_format and any(map(is_folder, paths)):
        raise UsageError("--from is for files; in a folder, each file is one text")
    check_inputs(paths)
    writer = _make_writer(write, options, notify)
    try:
        for batch in read_files(paths, FastSchema([]), notify, options.reading):
            for row in range(batch.size):
                try:
                    if row not in batch.faults:
                        record = AS_WRITTEN.decode(batch.line(row).decode())
                        if options.label_separator:
                            _split_label(record, options.label_field, options.label_separator)
                        writer.add(record)
                except BadRecord as fault:
                    batch.faults[row] = fault
                rejects.take(1, [batch.reject(row)] if row in batch.faults else [])
            writer.flush()
    finally:
        writer.flush()  # a failure mark follows only what was written
    rejects.finish()
    writer.finish()


def _make_writer(write: Write, options: ConvertOptions, notify: Notify) -> Writer:
    if options.to in DELIMITERS:
        return TableWriter(write, DELIMITERS[options.to])
    if options.to == "fasttext":
        return FastTextWriter(write, options.text or ["text"], options.label_field, notify)
    return Writer(write)


def _split_label(record: Record, field: str, separator: str) -> None:
    """Makes a list of a label such as "billing|urgent". An empty one is a row with no class."""
    # Looking among the keys themselves tells which of them the field's name stands for.
    key = find({key: key for key in record}, field)
    if key is MISSING:
        raise no_such_field(record, [field], "--label")
    if isinstance(record[key], str):
        record[key] = [label.strip() for label in record[key].split(separator) if label.strip()]
