"""Replaces or removes fields of a line, and leaves the rest as it was written."""

import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import msgspec

from textclf_cli.io.decoding import LENIENT
from textclf_cli.io.fields import find

_MEMBERS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_NEXT_TOKEN = re.compile(r"[^ \t\r,:]")


class _Member(NamedTuple):
    key: str
    gap_start: int  # where the member before it ended
    key_start: int
    value_start: int
    end: int


def _members(text: str, start: int) -> Iterator[_Member]:
    """The members of the valid JSON object that starts at `start`, with their places."""

    def next_token(at: int) -> int:
        return next(_NEXT_TOKEN.finditer(text, at)).start()

    at = start + 1
    while text[key_start := next_token(at)] != "}":
        key, key_end = LENIENT.raw_decode(text, key_start)
        value_start = next_token(key_end)
        _, end = LENIENT.raw_decode(text, value_start)
        yield _Member(key, gap_start=at, key_start=key_start, value_start=value_start, end=end)
        at = end


def without_fields(line: bytes, names: Collection[str]) -> bytes:
    """A line less these keys. The other members keep their spelling and spacing."""
    text = line.decode()
    kept = [member for member in _members(text, 0) if member.key not in names]
    parts = (text[member.gap_start if index else member.key_start : member.end] for index, member in enumerate(kept))
    return ("{" + "".join(parts) + "}").encode()


def with_value(line: bytes, field: str, value: bytes) -> bytes:
    """A line with the JSON `value` in place of a field's. The line is a valid record with that key or dotted path."""
    try:
        old = bytes(_MEMBERS.decode(line)[field])
        start = line.find(old)
        if line.find(old, start + 1) < 0:  # a value that is written just once needs no parsing
            return line[:start] + value + line[start + len(old) :]
    except (ValueError, KeyError):
        pass
    text = line.decode()
    start, end = find(_place(text, 0, len(text), 1 + field.count(".")), field).span
    return text[:start].encode() + value + text[end:].encode()


class _Place(dict[str, Any]):
    """Where a value stands. It has the keys of that value, so `find` follows paths in it as in the record."""

    span: tuple[int, int]


def _place(text: str, start: int, end: int, depth: int) -> _Place:
    place = _Place()
    place.span = start, end
    if depth and text[start] == "{":
        for member in _members(text, start):
            place[member.key] = _place(text, member.value_start, member.end, depth - 1)
    return place
