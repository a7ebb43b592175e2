"""Deletes fields from a protocol buffer message, which is not worth a dependency on protobuf."""

from collections.abc import Container, Mapping
from typing import Any

VARINT, DELIMITED, GROUP_START, GROUP_END = 0, 2, 3, 4
FIXED_SIZES = {1: 8, 5: 4}


def without_fields(message: bytes, unwanted: Mapping[int, Any]) -> bytes:
    """`unwanted` maps the number of a string or message to None, or to what is unwanted within it."""
    kept, at, groups = [], 0, 0
    while at < len(message):
        start = at
        tag, at = _read_varint(message, at)
        number, kind, tag_end = tag >> 3, tag & 7, at
        value, body = _read_varint(message, at) if kind in (VARINT, DELIMITED) else (0, at)
        at = body + (value if kind == DELIMITED else FIXED_SIZES.get(kind, 0))
        groups += (kind == GROUP_START) - (kind == GROUP_END)
        if number not in unwanted or kind != DELIMITED or groups:  # then the number means some other field
            kept.append(message[start:at])
        elif unwanted[number] is not None:
            inner = without_fields(message[body:at], unwanted[number])
            kept.append(message[start:tag_end] + _varint(len(inner)) + inner)
    return b"".join(kept)


def without_first_fields(message: bytes, unwanted: Container[int]) -> bytes:
    """Deletes fields by their places, from a message that starts with the items of a repeated field number 1."""
    kept, at, place = [], 0, 0
    while message[at : at + 1] == bytes([1 << 3 | DELIMITED]):
        length, body = _read_varint(message, at + 1)
        if place not in unwanted:
            kept.append(message[at : body + length])
        at, place = body + length, place + 1
    return b"".join(kept) + message[at:]


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)
