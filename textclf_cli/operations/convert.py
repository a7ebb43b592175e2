"""Reads records in any format that textclf knows, and writes them in another."""

import io
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import get_args

from textclf_cli.core.runtime import Notify
from textclf_cli.data.label_options import LabelOptions, as_label_fields, as_marks, each_field
from textclf_cli.data.label_reading.cells import split_labels
from textclf_cli.data.label_reading.doubts import bare_mark_error
from textclf_cli.data.label_reading.reader import LabelReader
from textclf_cli.data.label_reading.streamed import StreamedLabels
from textclf_cli.errors import UsageError, quote
from textclf_cli.io.batch import Batch, FastSchema, Rows
from textclf_cli.io.blocks import is_folder
from textclf_cli.io.decoding import Record
from textclf_cli.io.fields import MISSING, find, no_such_field
from textclf_cli.io.filtering import run_filter
from textclf_cli.io.formats.fasttext_output import FastTextLines
from textclf_cli.io.formats.options import ReadOptions
from textclf_cli.io.formats.quoting import MISSING_MARKS
from textclf_cli.io.formats.sniffing import Format
from textclf_cli.io.formats.table_input import TableOptions
from textclf_cli.io.formats.values import AS_WRITTEN, to_json
from textclf_cli.io.inputs import check_inputs, read_files
from textclf_cli.io.other_inputs import DELIMITERS
from textclf_cli.io.rejects import Rejects
from textclf_cli.io.writing import JsonlWriter, Target, Write, make_writer


@dataclass(frozen=True)
class ConvertOptions(LabelOptions):
    """The options of `textclf convert`. Making one checks that they go together."""

    source_format: Format | None = None  # by default, what each file looks like
    to: Target = "jsonl"
    encoding: str = "utf-8"
    columns: Sequence[str] = ()
    header: int | None = None
    delimiter: str | None = None
    no_quotes: bool = False
    pad: bool = False
    backslash_escapes: bool = False
    multiline: bool | None = None
    sheet: str | None = None
    text: Sequence[str] = ()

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
        applicable = {"label_separator", "labels_as_is"}
        if MISSING_MARKS.issuperset(self.marks):
            applicable.add("unlabelled")
        if self.label_separator or self.labels_as_is or self.marks:
            applicable.add("label")
        if self.to != "fasttext" and (self.text or self.given_label_options().keys() - applicable):
            raise UsageError(
                "convert keeps the fields' names, so give --text and the label options to the next command; "
                "here they serve --to fasttext, --label-separator and a bare NA among quoted labels"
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
    def marks(self) -> Sequence[str]:
        return as_marks(() if self.unlabelled is None else self.unlabelled)

    @property
    def label_fields(self) -> tuple[str, ...]:
        return each_field(as_label_fields(self.label or "label"))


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
    named = [*options.text, *(options.label_fields if options.label else ())]  # a row that has these is the header
    batches = read_files(paths, FastSchema(named), notify, options.reading)
    if options.to == "fasttext":
        _write_fasttext(batches, write, options, rejects, notify)
        return

    def process(batch: Batch) -> Rows:
        bare = {field: _bare_labels(batch, field, options) for field in options.label_fields}
        if not options.label_separator and not any(bare.values()):
            return batch.unchanged(batch.good_rows())

        def with_labels(row: int) -> bytes:
            record = AS_WRITTEN.decode(batch.line(row).decode())
            for field in options.label_fields:
                key = _key_of(record, field)
                label = bare[field].get(row, record[key])
                is_joined = isinstance(label, str) and options.label_separator
                record[key] = split_labels(label, options.label_separator or "") if is_joined else label
            return to_json(record) + b"\n"

        return _lines(batch, with_labels)

    writer = make_writer(options.to, write, paths)
    run_filter(batches, process, writer.write, rejects, jobs=1)
    writer.finish()


def _write_fasttext(
    batches: Iterable[Batch], write: Write, options: ConvertOptions, rejects: Rejects, notify: Notify
) -> None:
    text_fields = options.text or ["text"]
    labels = StreamedLabels(LabelReader(options, other_fields=text_fields))
    lines = FastTextLines(text_fields, labels.reader.field_names, notify)

    def process(batch: Batch) -> Rows:
        labellings = labels.read(batch)
        return _lines(batch, lambda row: lines.line(batch.records[row], labellings[row]) + b"\n")

    run_filter(batches, process, JsonlWriter(write).write, rejects, jobs=1)
    labels.finish(notify)
    lines.finish()


def _lines(batch: Batch, line_of: Callable[[int], bytes]) -> bytes:
    """The lines of the good rows. A row for which `line_of` raises BadRecord is bad."""
    return b"".join(
        batch.convert(lambda row: b"" if row in batch.faults else line_of(row), list(range(batch.size)), b"")
    )


def _bare_labels(batch: Batch, field: str, options: ConvertOptions) -> dict[int, str]:
    """The rows whose bare NA is a real label. The next command could not tell it from a null, so the doubt is here."""
    bare = {row: mark for row, mark in batch.bare_cells(field).items() if mark not in options.marks}
    if bare and not options.labels_as_is:
        raise bare_mark_error(batch.place(min(bare)), bare[min(bare)])
    return bare


def _key_of(record: Record, field: str) -> str:
    """The record's key that a field's name stands for."""
    key = find({key: key for key in record}, field)
    if key is MISSING:
        raise no_such_field(record, [field], "--label")
    return str(key)
