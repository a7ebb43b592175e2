"""Replaces the value of one field in a line, and leaves the rest as it was written."""

from typing import Any

import msgspec

from textclf_cli.records.decoding import _BEFORE_KEY, _BEFORE_VALUE, _LENIENT, _skip
from textclf_cli.records.fields import find

_MEMBERS = msgspec.json.Decoder(dict[str, msgspec.Raw])


def with_value(line: bytes, field: str, value: bytes) -> bytes:
    """`line` is a valid record that has the key or dotted path `field`, and `value` is JSON."""
    try:
        old = bytes(_MEMBERS.decode(line)[field])
        start = line.find(old)
        if line.find(old, start + 1) < 0:  # a value that is written just once needs no parsing
            return line[:start] + value + line[start + len(old) :]
    except (ValueError, KeyError, RecursionError):
        pass
    text = line.decode()
    start, end = find(_place(text, 0, 1 + field.count(".")), field).span
    return text[:start].encode() + value + text[end:].encode()


class _Place(dict[str, Any]):
    """Where a value stands. It has the keys of that value, so `find` follows paths in it as in the record."""

    span: tuple[int, int]


def _place(text: str, start: int, depth: int) -> _Place:
    place = _Place()
    if not depth or text[start] != "{":
        place.span = start, _LENIENT.raw_decode(text, start)[1]
        return place
    at = start + 1
    while text[at := _skip(_BEFORE_KEY, text, at)] != "}":
        key, at = _LENIENT.raw_decode(text, at)
        place[key] = _place(text, _skip(_BEFORE_VALUE, text, at), depth - 1)
        at = place[key].span[1]
    place.span = start, at + 1
    return place
