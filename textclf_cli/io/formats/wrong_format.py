"""What to tell someone who gave another format where JSONL is read."""

import codecs
import shlex

from textclf_cli.errors import DataError, quote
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
_ZIP_STARTS = (b"PK\x03\x04", b"PK\x05\x06")
_WORKBOOK_PARTS = (b"[Content_Types].xml", b"_rels/", b"xl/", b"docProps/", b"mimetype")
_OTHER_ARCHIVES = {b"7z\xbc\xaf\x27\x1c": "a 7z archive", b"Rar!\x1a\x07": "a RAR archive"}


class WrongFormat(DataError):
    """The whole file is something else, so setting its lines aside would not help."""


def container_advice(start: bytes) -> str | None:
    """What to do with a file that not even `convert` reads, or None if it does not start like one."""
    if start.startswith(_ZIP_STARTS):
        return _zip_advice(start)
    if archive := _OTHER_ARCHIVES.get(start[:6]):
        return f"this is {archive}; unpack it and give the files inside"
    if start[257:263] in (b"ustar\0", b"ustar ") and b"\0" in start[:257]:
        return "this is a tar archive; unpack it with `tar -xf` and give the files inside"
    return None


def _zip_advice(start: bytes) -> str:
    """A workbook is a zip file too. The name of the first member, 30 bytes in, tells the two apart."""
    first = start[30 : 30 + int.from_bytes(start[26:28], "little")]
    if first.startswith(_WORKBOOK_PARTS):
        return "this looks like an office document, but not a workbook; save its rows as xlsx or CSV"
    if not first:
        return "this is a zip archive or a spreadsheet that is empty or cut off; get the file again"
    return (
        f"this is a zip archive, which starts with {quote(first.decode(errors='replace'))}; "
        "unpack it with `unzip` and give the files inside, or pipe one in with `unzip -p ARCHIVE FILE`"
    )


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


def _advice(looks: str, source: str, *options: str) -> str:
    files = [] if source == STDIN_NAME else [f"./{source}" if source.startswith("-") else source]
    command = shlex.join(["textclf", "convert", *options, *files])
    return f"this looks like {looks}, not JSONL; pipe it in through `{command}`"
