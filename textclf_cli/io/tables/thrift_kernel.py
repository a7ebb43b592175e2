# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""Finds the end of a value in Thrift's compact encoding. The footer of a large Parquet file has millions of them."""

import cython
from cython import Py_ssize_t, p_const_uchar

# The types of values, numbered as in the encoding. Those from 4 to 6 are integers.
TRUE = cython.declare(cython.int, 1)
FALSE = cython.declare(cython.int, 2)
BYTE = cython.declare(cython.int, 3)
DOUBLE = cython.declare(cython.int, 7)
BINARY = cython.declare(cython.int, 8)
LIST = cython.declare(cython.int, 9)
STRUCT = cython.declare(cython.int, 12)
DEEPEST = cython.declare(cython.int, 64)

Reader = cython.struct(data=p_const_uchar, size=Py_ssize_t, at=Py_ssize_t)


@cython.cfunc
@cython.exceptval(-1)
def next_byte(reader: cython.pointer[Reader]) -> cython.int:
    if not 0 <= reader.at < reader.size:
        raise ValueError("the footer ends within a value")
    reader.at += 1
    return reader.data[reader.at - 1]


@cython.cfunc
@cython.exceptval(-1)
def next_size(reader: cython.pointer[Reader]) -> Py_ssize_t:
    """Passes a variable-length integer, and returns its low 35 bits."""
    value: Py_ssize_t = 0
    shift: cython.int = 0
    byte: Py_ssize_t = 0x80
    while byte & 0x80:
        byte = next_byte(reader)
        if shift < 35:
            value |= (byte & 0x7F) << shift
            shift += 7
    return value


@cython.cfunc
@cython.exceptval(-1)
def skip(reader: cython.pointer[Reader], kind: cython.int, depth: cython.int) -> cython.int:
    header: cython.int
    count: Py_ssize_t
    if depth > DEEPEST or not (TRUE <= kind <= LIST or kind == STRUCT):
        raise ValueError("the footer has a value of an unknown kind")
    if kind == STRUCT:
        header = next_byte(reader)
        while header:
            if header < 16:  # the field's number follows
                next_size(reader)
            if header & 15 > FALSE:  # a boolean field is all in its header
                skip(reader, header & 15, depth + 1)
            header = next_byte(reader)
    elif kind == LIST:
        header = next_byte(reader)
        count = header >> 4 if header >> 4 < 15 else next_size(reader)
        for _ in range(count):
            skip(reader, header & 15, depth + 1)
    elif kind in (BINARY, DOUBLE):
        count = next_size(reader) if kind == BINARY else 8
        reader.at += count
    elif kind <= BYTE:
        next_byte(reader)
    else:
        next_size(reader)
    return 0


def value_end(data: bytes, at: int, kind: int) -> int:
    """Where the value of this type that starts at `at` ends."""
    reader: Reader = Reader(data, len(data), at)
    skip(cython.address(reader), kind, 0)
    return reader.at
