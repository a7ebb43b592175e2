"""Decodes a line of JSONL or says what is wrong with it, and encodes lines."""

import codecs
import json
from typing import Any

import msgspec

from textclf_cli.errors import DataError
from textclf_cli.io.lines_kernel import NESTING_LIMIT, Skimmer, nests_too_deeply

FAILURE_MARK = b'{"textclf_failed":'
UPSTREAM_FAILED = "an earlier stage of the pipeline failed, so the data is not whole"
CUT_OFF = (
    "the input ends in the middle of this record, so the data is not whole; "
    "make it again, or end the line with a newline for --rejects to set it aside"
)
TOO_DEEP = f"the record is nested past the limit of {NESTING_LIMIT} levels; flatten it"

Record = dict[str, Any]


class BadRecord(DataError):
    """One record is unusable. Whoever knows its place adds that, or sets it aside under `--rejects`."""


class UpstreamFailed(DataError):
    """An earlier stage of the pipeline died, so the data is not whole."""


def _integer(digits: str) -> int | float:
    return int(digits) if len(digits) < 4000 else float(digits)  # Python refuses longer integers


RECORD_DECODER = msgspec.json.Decoder(Record)
LENIENT = json.JSONDecoder(parse_int=_integer, strict=False)


def check_last_line(line: bytes) -> None:
    """Raises UpstreamFailed if a last line, which has no newline, shows that the input is not whole.

    A stage that fails writes FAILURE_MARK. One that is killed cannot, but may leave half a record.
    """
    if line.endswith(FAILURE_MARK):
        raise UpstreamFailed(UPSTREAM_FAILED)
    line = line.removeprefix(codecs.BOM_UTF8).lstrip()
    if line.startswith(b"{") and Skimmer().is_unfinished_after(line):
        raise UpstreamFailed(CUT_OFF)


def decode_record(line: bytes) -> Record:
    """Decodes one line that has no space round it. Raises BadRecord, or UpstreamFailed for the failure mark."""
    if nests_too_deeply(line):
        raise BadRecord(TOO_DEEP)
    try:
        return RECORD_DECODER.decode(line)
    except ValueError:
        return _decode_leniently(line)


def _decode_leniently(line: bytes) -> Record:
    """Python's parser takes what msgspec refuses: NaN, control characters, lone surrogates and huge numbers."""
    try:
        record = LENIENT.decode(line.decode())
    except ValueError as error:
        if line.startswith(FAILURE_MARK) or line.endswith(FAILURE_MARK):
            raise UpstreamFailed(UPSTREAM_FAILED) from None
        raise BadRecord(_cause(error)) from None
    if not isinstance(record, dict):
        raise BadRecord("the line is JSON but not an object; put one {...} a line, as `jq -c '.[]'` does")
    return record


def _cause(error: Exception) -> str:
    if not isinstance(error, json.JSONDecodeError):
        return "the line is not UTF-8; pipe the file in through `textclf convert --encoding NAME`"
    return f"not JSON ({error.msg.removesuffix(' at')} at column {error.colno}); put one JSON object a line"


def encode_lines(records: list[Any]) -> bytes:
    """Encodes compact JSONL. A lone surrogate, which UTF-8 cannot hold, goes out as the escape that it came in as."""
    try:
        return _ENCODER.encode_lines(records)
    except UnicodeEncodeError:
        lines = (json.dumps(record, ensure_ascii=False, separators=(",", ":")) + "\n" for record in records)
        return "".join(lines).encode(errors="backslashreplace")


_ENCODER = msgspec.json.Encoder()
