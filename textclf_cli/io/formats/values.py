"""JSON values whose numbers stay as they were written: a 20-digit id, 1.10, NaN."""

import json
from typing import Any

import msgspec

# A Raw is text that msgspec writes out untouched.
AS_WRITTEN = json.JSONDecoder(parse_int=msgspec.Raw, parse_float=msgspec.Raw, parse_constant=msgspec.Raw, strict=False)


def to_json(value: Any) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:  # a lone surrogate, which only an escape can hold
        return _piece_by_piece(value)


def _piece_by_piece(value: Any) -> bytes:
    """Encodes JSON with its lone surrogates escaped. Comprehensions here would double the depth of the recursion."""
    pieces = []
    if isinstance(value, dict):
        for key, inner in value.items():
            pieces.append(_piece_by_piece(key) + b":" + _piece_by_piece(inner))
        return b"{%s}" % b",".join(pieces)
    if isinstance(value, list):
        for inner in value:
            pieces.append(_piece_by_piece(inner))
        return b"[%s]" % b",".join(pieces)
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace")
    return msgspec.json.encode(value)


def records_as_written(jsonl: bytes) -> list[dict[str, Any]]:
    """The records of some good lines, each with a newline."""
    return [AS_WRITTEN.decode(line) for line in jsonl.decode().split("\n")[:-1]]
