"""Finds where the values of fields stand in a line, so that they can be replaced and the rest stay as written."""

from collections.abc import Sequence
from typing import Any

import msgspec

from textclf_cli.records.decoding import _BEFORE_KEY, _BEFORE_VALUE, _LENIENT, _skip
from textclf_cli.records.fields import MISSING, find

_MEMBERS = msgspec.json.Decoder(dict[str, msgspec.Raw])

Span = tuple[int, int]


def value_spans(line: bytes, fields: Sequence[str]) -> list[Span | None]:
    """For each key or dotted path, the bytes of its value in a valid record; None if it has no such field."""
    try:
        members = _MEMBERS.decode(line)
        spans: list[Span | None] = []
        for field in fields:
            value = bytes(members[field])
            start = line.find(value)
            if line.find(value, start + 1) >= 0:  # a value that is written just once needs no parsing
                return _parsed_spans(line, fields)
            spans.append((start, start + len(value)))
        return spans
    except (ValueError, KeyError, RecursionError):
        return _parsed_spans(line, fields)


class _Place(dict[str, Any]):
    """Where a value stands. It has the keys of that value, so `find` follows paths in it as in the record."""

    span: Span


def _parsed_spans(line: bytes, fields: Sequence[str]) -> list[Span | None]:
    text = line.decode()
    record = _place(text, 0, 1 + max((field.count(".") for field in fields), default=0))
    places = [find(record, field) for field in fields]
    return [
        None if place is MISSING else (len(text[: place.span[0]].encode()), len(text[: place.span[1]].encode()))
        for place in places
    ]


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


def with_values(line: bytes, spans: Sequence[Span | None], values: Sequence[bytes | None]) -> bytes:
    """Puts encoded values in place of those at the spans, where neither is None."""
    edits = {span: value for span, value in zip(spans, values, strict=True) if span and value is not None}
    for (start, end), value in sorted(edits.items(), reverse=True):
        line = line[:start] + value + line[end:]
    return line
