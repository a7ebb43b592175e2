"""JSON values whose numbers stay as they were written: a 20-digit id, 1.10, NaN."""

import json
from typing import Any

import msgspec

from textclf_cli.records.decoding import decode_record

# A Raw is text that msgspec writes out untouched.
AS_WRITTEN = json.JSONDecoder(parse_int=msgspec.Raw, parse_float=msgspec.Raw, parse_constant=msgspec.Raw, strict=False)


def to_json(value: Any) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:  # half an emoji, which only an escape can hold
        if isinstance(value, dict):
            return b"{%s}" % b",".join(to_json(key) + b":" + to_json(inner) for key, inner in value.items())
        if isinstance(value, list):
            return b"[%s]" % b",".join(map(to_json, value))
        return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace")


def with_python_numbers(record: dict[str, Any]) -> dict[str, Any]:
    """The record as every other command sees it."""
    return decode_record(to_json(record))
