"""Decodes one line, words what is wrong with it, and encodes lines."""

import json
from typing import Any

import msgspec

from textclf_cli.errors import DataError

FAILURE_MARK = b'{"textclf_failed":'
UPSTREAM_FAILED = "an earlier stage of the pipeline failed, so the data is not whole"

Record = dict[str, Any]


class BadRecord(DataError):
    """One record is unusable. Whoever knows its place adds that, or sets it aside under `--rejects`."""


class UpstreamFailed(DataError):
    """An earlier stage of the pipeline died, so the data is not whole."""


def _integer(digits: str) -> int | float:
    return int(digits) if len(digits) < 4000 else float(digits)  # Python refuses longer integers


RECORD_DECODER = msgspec.json.Decoder(Record)
LENIENT = json.JSONDecoder(parse_int=_integer, strict=False)


def decode_record(line: bytes) -> Record:
    try:
        return RECORD_DECODER.decode(line)
    except (ValueError, RecursionError):
        return _decode_leniently(line)


def _decode_leniently(line: bytes) -> Record:
    try:
        record = LENIENT.decode(line.decode())
    except (ValueError, RecursionError) as error:
        if line.startswith(FAILURE_MARK) or line.endswith(FAILURE_MARK):
            raise UpstreamFailed(UPSTREAM_FAILED) from None
        raise BadRecord(_cause(line, error)) from None
    if not isinstance(record, dict):
        raise BadRecord("the line is JSON but not an object; put one {...} a line, as `jq -c '.[]'` does")
    return record


def _cause(line: bytes, error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "the record is nested too deeply; flatten it"
    if not isinstance(error, json.JSONDecodeError):
        return "the line is not UTF-8; pipe the file in through `textclf convert --encoding NAME`"
    return f"not JSON ({error.msg.removesuffix(' at')} at column {error.colno}); put one JSON object a line"


def encode_lines(records: list[Any]) -> bytes:
    """Compact JSONL. Half an emoji, which UTF-8 cannot hold, goes out as the escape that it came in as."""
    try:
        return _ENCODER.encode_lines(records)
    except UnicodeEncodeError:
        lines = (json.dumps(record, ensure_ascii=False, separators=(",", ":")) + "\n" for record in records)
        return "".join(lines).encode(errors="backslashreplace")


_ENCODER = msgspec.json.Encoder()
