"""What to tell someone who gave another format where JSONL is read."""

import codecs
import shlex

from textclf_cli.errors import DataError
from textclf_cli.io.decoding import BadRecord
from textclf_cli.io.formats.sniffing import SAMPLE_SIZE, ends_lines_with_cr, guess_format

STDIN_NAME = "<stdin>"
_LOOKS = {
    "csv": "CSV",
    "tsv": "TSV",
    "json": "a JSON array or pretty-printed JSON",
    "fasttext": "fastText's __label__ lines",
    "lines": "plain lines of text",
}
_CONTAINERS = {b"PK\x03\x04": "a spreadsheet or zip file", b"\xd0\xcf\x11\xe0": "a spreadsheet", b"PAR1": "Parquet"}


class WrongFormat(DataError):
    """The whole file is something else, so setting its lines aside would not help."""


def container_advice(start: bytes) -> str | None:
    """What to do with a file that not even `convert` reads, or None if it does not start like one."""
    kind = _CONTAINERS.get(start[:4])
    if kind is None:
        return None
    return f"this looks like {kind}; save its rows as CSV, which `textclf convert` reads"


def wrong_format(start: bytes | memoryview, source: str) -> DataError | None:
    """The fault of a file whose first record is unreadable, or None if it is JSONL all the same."""
    start = bytes(start[:SAMPLE_SIZE])
    if advice := container_advice(start):
        return WrongFormat(advice)
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return WrongFormat(_advice("UTF-16 text", source, "--encoding", "utf-16"))
    sample = start.decode("utf-8-sig", "replace")
    format = guess_format(sample, source)
    if format == "jsonl":
        return WrongFormat(_advice("lines that end in CR alone", source)) if ends_lines_with_cr(sample) else None
    advice = _advice(_LOOKS[format], source)
    if format == "lines":  # any stray line looks like plain text, so `--rejects` may go on past it
        return BadRecord(advice)
    return WrongFormat(advice)


def class_folder(path: str) -> DataError:
    """The error for a folder of classes that was given where JSONL is read."""
    advice = _advice("a folder with one subfolder a class", path)
    return WrongFormat(f"{path}: {advice}, or name the JSONL files in it")


def _advice(looks: str, source: str, *options: str) -> str:
    files = [] if source == STDIN_NAME else [f"./{source}" if source.startswith("-") else source]
    command = shlex.join(["textclf", "convert", *options, *files])
    return f"this looks like {looks}, not JSONL; pipe it in through `{command}`"
