"""Deletes fields from a protocol buffer message, which is not worth a dependency on protobuf."""

from collections.abc import Container, Mapping
from typing import Any

VARINT, DELIMITED, GROUP_START, GROUP_END = 0, 2, 3, 4
FIXED_SIZES = {1: 8, 5: 4}


def without_fields(message: bytes, unwanted: Mapping[int, Any]) -> bytes:
    """Deletes string and message fields by their numbers.

    `unwanted` maps a number to None, to delete the whole field, or to what is unwanted within it.
    """
    kept = []
    at = 0
    groups = 0  # how many are open
    while at < len(message):
        start = at
        tag, at = _read_varint(message, at)
        tag_end = at
        number, kind = tag >> 3, tag & 7
        value, body = _read_varint(message, at) if kind in (VARINT, DELIMITED) else (0, at)
        at = body + (value if kind == DELIMITED else FIXED_SIZES.get(kind, 0))
        if kind == GROUP_START:
            groups += 1
        elif kind == GROUP_END:
            groups -= 1
        if number not in unwanted or kind != DELIMITED or groups:  # then the number means some other field
            kept.append(message[start:at])
        elif unwanted[number] is not None:
            inner = without_fields(message[body:at], unwanted[number])
            kept.append(message[start:tag_end] + _varint(len(inner)) + inner)
    return b"".join(kept)


def without_first_fields(message: bytes, unwanted: Container[int]) -> bytes:
    """Deletes fields by their indexes, from a message that starts with the items of a repeated field number 1."""
    kept = []
    at = index = 0
    while message[at : at + 1] == bytes([1 << 3 | DELIMITED]):
        length, body = _read_varint(message, at + 1)
        if index not in unwanted:
            kept.append(message[at : body + length])
        at = body + length
        index += 1
    return b"".join(kept) + message[at:]


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    """The number that starts at `at`, and where it ends."""
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        at += 1
        shift += 7
        if data[at - 1] < 0x80:
            return value, at


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)
