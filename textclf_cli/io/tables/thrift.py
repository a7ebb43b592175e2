"""As much of Thrift's compact encoding as editing a Parquet footer takes. Values that are not edited stay bytes."""

from typing import NamedTuple

from textclf_cli.io.tables.thrift_kernel import value_end

FALSE, BINARY, LIST, STRUCT = 2, 8, 9, 12


class Value(NamedTuple):
    kind: int
    data: bytes


Struct = dict[int, Value]  # by field number


def read_struct(data: bytes) -> Struct:
    fields = {}
    at = number = 0
    while header := data[at]:
        at += 1
        if header >> 4:
            number += header >> 4
        else:
            zigzag, at = _read_varint(data, at)
            number = zigzag >> 1
        kind = header & 15
        end = at if kind <= FALSE else value_end(data, at, kind)
        fields[number] = Value(kind, data[at:end])
        at = end
    return fields


def write_struct(fields: Struct) -> bytes:
    pieces = []
    previous = 0
    for number, (kind, data) in sorted(fields.items()):
        step = number - previous
        pieces += [bytes([step << 4 | kind]) if 0 < step < 16 else bytes([kind]) + _varint(number << 1), data]
        previous = number
    return b"".join([*pieces, b"\0"])


def read_list(value: Value) -> list[bytes]:
    """The items of a list of structs."""
    data = value.data
    count, at = (data[0] >> 4, 1) if data[0] >> 4 < 15 else _read_varint(data, 1)
    items = []
    for _ in range(count):
        end = value_end(data, at, STRUCT)
        items.append(data[at:end])
        at = end
    return items


def write_list(structs: list[bytes]) -> Value:
    count = len(structs)
    header = bytes([count << 4 | STRUCT]) if count < 15 else bytes([0xF0 | STRUCT]) + _varint(count)
    return Value(LIST, b"".join([header, *structs]))


def write_binary(data: bytes) -> Value:
    return Value(BINARY, _varint(len(data)) + data)


def read_integer(value: Value) -> int:
    zigzag = _read_varint(value.data, 0)[0]
    return (zigzag >> 1) ^ -(zigzag & 1)


def added(first: Value, second: Value) -> Value:
    """The sum of two integers that are not negative."""
    return Value(first.kind, _varint(_read_varint(first.data, 0)[0] + _read_varint(second.data, 0)[0]))


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while data[at] & 0x80:
        value |= (data[at] & 0x7F) << shift
        shift += 7
        at += 1
    return value | data[at] << shift, at + 1


def _varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])
