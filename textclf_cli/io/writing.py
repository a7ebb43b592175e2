"""The one way to open an output of records."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

from textclf_cli.errors import UsageError
from textclf_cli.io.batch import Rows, as_jsonl
from textclf_cli.io.decoding import Record, decode_record
from textclf_cli.io.formats.sniffing import format_suffix
from textclf_cli.io.output import Sink, open_stream
from textclf_cli.io.record_writer import RecordWriter as RecordWriter
from textclf_cli.io.record_writer import Write as Write

Target = Literal["jsonl", "json", "csv", "tsv", "parquet", "arrow", "xlsx", "ods", "fasttext"]

BINARY_TARGETS = ("parquet", "arrow", "xlsx", "ods")
_TARGET_OF_SUFFIX: dict[str, Target] = {
    "json": "json",
    "csv": "csv",
    "tsv": "tsv",
    "parquet": "parquet",
    "pq": "parquet",
    "arrow": "arrow",
    "feather": "arrow",
    "xlsx": "xlsx",
    "ods": "ods",
    "ft": "fasttext",
    "fasttext": "fasttext",
}
_UNWRITTEN_SUFFIXES = (
    "xls",
    "xlsm",
    "xlsb",
    "orc",
    "avro",
    "xml",
    "html",
    "yaml",
    "yml",
    "sqlite",
    "pkl",
    "zip",
    "pdf",
)


class JsonlWriter(RecordWriter):
    """Passes records on as JSONL. Lines stay as they were written."""

    def __init__(self, write_bytes: Write) -> None:
        self._write_bytes = write_bytes

    def write(self, rows: Rows) -> None:
        self._write_bytes(as_jsonl(rows))


class JsonWriter(RecordWriter):
    """Writes one JSON array, a record a line. A report, which comes alone as a list of one dict, stays an object."""

    def __init__(self, write_bytes: Write) -> None:
        self._write_bytes = write_bytes
        self._report = b""
        self._started = False

    def write(self, rows: Rows) -> None:
        if isinstance(rows, list) and len(rows) == 1 and not (self._started or self._report):
            self._report = as_jsonl(rows)
        elif lines := as_jsonl(rows):
            lines, self._report = self._report + lines, b""
            self._write_bytes((b",\n" if self._started else b"[\n") + lines[:-1].replace(b"\n", b",\n"))
            self._started = True

    def finish(self) -> None:
        self._write_bytes(b"\n]\n" if self._started else self._report or b"[]\n")


class ListWriter(RecordWriter):
    """Collects the records in `records`, for a Python program."""

    def __init__(self) -> None:
        self.records: list[Record] = []

    def write(self, rows: Rows) -> None:
        if isinstance(rows, list):
            self.records += rows
        else:
            self.records += [decode_record(line) for line in as_jsonl(rows).split(b"\n") if line]


def target_of(path: str | None) -> Target:
    """The format that an output's suffix asks for. A name that says nothing gets JSONL."""
    suffix = format_suffix(path or "")
    if suffix in _UNWRITTEN_SUFFIXES:
        raise UsageError(
            f"records cannot be written as .{suffix}; "
            "end the name with .jsonl, .json, .csv, .tsv, .parquet, .arrow, .xlsx or .ods"
        )
    return _TARGET_OF_SUFFIX.get(suffix, "jsonl")


def make_writer(
    target: Target, write_bytes: Write, inputs: Sequence[str] = (), draft: Sink | None = None
) -> RecordWriter:
    """A writer of this format. Each is imported only now, so that JSONL starts as fast as ever.

    `draft` is the file behind `write_bytes`, if what is written to it can be taken back.
    """
    if target in ("csv", "tsv"):
        from textclf_cli.io.formats.table_output import TableWriter

        return TableWriter(write_bytes, "," if target == "csv" else "\t")
    if target in ("parquet", "arrow"):
        from textclf_cli.io.tables.arrow_output import ArrowWriter

        return ArrowWriter(write_bytes, as_parquet=target == "parquet", inputs=inputs, draft=draft)
    if target in ("xlsx", "ods"):
        from textclf_cli.io.tables.workbook_output import WorkbookWriter

        return WorkbookWriter(write_bytes, as_ods=target == "ods")
    if target == "fasttext":
        raise UsageError("fastText's lines would keep only the text and the label; pipe into `textclf convert -o FILE`")
    return JsonWriter(write_bytes) if target == "json" else JsonlWriter(write_bytes)


@contextmanager
def open_output(path: str | None, target: Target | None = None, inputs: Sequence[str] = ()) -> Iterator[RecordWriter]:
    """Opens a file, or standard output for None or "-", to write records as `target` or else the file's suffix says.

    A file appears only if the `with` block ends well. A typed table takes its types from `inputs` where it can.
    """
    target = target or target_of(path)
    with open_stream(path) as stream:
        draft = stream if isinstance(stream, Sink) and stream.is_draft else None
        writer = make_writer(target, stream.write, inputs, draft)
        yield writer
        writer.finish()
