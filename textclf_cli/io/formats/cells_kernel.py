# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""Turns lines of compact JSON into the rows of a CSV or TSV file."""

from collections.abc import Callable

import cython
import numpy as np
from cython import Py_ssize_t, bint, p_char, p_const_char
from cython.cimports.cpython.bytes import PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cython.cimports.libc.stdint import int64_t, uint8_t
from cython.cimports.libc.string import memchr, memcmp, memmove

ROW_END = b"\xff"  # never part of UTF-8, so it can be replaced by more cells and a newline


@cython.cfunc
@cython.exceptval(check=False)
def find(data: p_const_char, at: Py_ssize_t, size: Py_ssize_t, byte: cython.char) -> Py_ssize_t:
    """The next place of a byte, or `size`."""
    found: p_const_char = cython.cast(p_const_char, memchr(data + at, byte, size - at)) if at < size else cython.NULL
    return found - data if found else size


def has_needless_escapes(jsonl: bytes) -> bool:
    r"""Whether a character that JSON can hold as it is has an escape, as in \/ or \u00e9."""
    data: p_const_char = jsonl
    size: Py_ssize_t = len(jsonl)
    at: Py_ssize_t = find(data, 0, size, ord("\\"))
    while at + 1 < size:
        if data[at + 1] == ord("/"):
            return True
        if data[at + 1] == ord("u") and jsonl[at + 2 : at + 5] not in (b"000", b"001"):
            return True
        at = find(data, at + 2, size, ord("\\"))
    return False


@cython.cfunc
@cython.exceptval(check=False)
def string_end(data: p_const_char, at: Py_ssize_t, size: Py_ssize_t) -> Py_ssize_t:
    """The place after the string that starts at `at`."""
    backslashes: Py_ssize_t = 1
    while backslashes % 2 and at < size:
        at = find(data, at + 1, size, ord('"'))
        backslashes = 0
        while data[at - backslashes - 1] == ord("\\"):  # stops at the opening quote at the latest
            backslashes += 1
    return min(at + 1, size)


@cython.cfunc
@cython.exceptval(check=False)
def value_end(data: p_const_char, at: Py_ssize_t, size: Py_ssize_t) -> Py_ssize_t:
    """The place after the value that starts at `at`, or -1 if there is space in it."""
    depth: Py_ssize_t = 0
    while at < size:
        byte: uint8_t = data[at]
        if byte == ord('"'):
            at = string_end(data, at, size)
            continue
        if byte <= ord(" "):
            return -1
        if depth == 0 and (byte == ord(",") or byte == ord("}")):
            return at
        depth += (byte == ord("[") or byte == ord("{")) - (byte == ord("]") or byte == ord("}"))
        at += 1
    return -1


@cython.cfunc
def find_cells(data: p_const_char, at: Py_ssize_t, size: Py_ssize_t, keys: list, spans: int64_t[:, ::1]) -> Py_ssize_t:  # type: ignore[type-arg]
    """Notes each column's value in the line at `at`. Returns where the next line starts, or -1 if it cannot be read."""
    width: Py_ssize_t = len(keys)
    column: Py_ssize_t
    for column in range(width):
        spans[column, 0] = spans[column, 1] = 0
    if data[at] != ord("{"):
        return -1
    at += 1
    column = 0
    while at < size and data[at] != ord("}"):
        at += data[at] == ord(",")
        for _ in range(width):
            key: bytes = keys[column]
            if len(key) < size - at and memcmp(data + at, PyBytes_AS_STRING(key), len(key)) == 0:
                break
            column = (column + 1) % width
        else:
            return -1
        spans[column, 0] = at + len(key)
        at = spans[column, 1] = value_end(data, at + len(key), size)
        if at < 0:
            return -1
        column = (column + 1) % width
    return at + 2 if at + 1 < size and data[at + 1] == ord("\n") else -1


@cython.cfunc
@cython.exceptval(check=False)
def unescape(text: p_const_char, size: Py_ssize_t, out: p_char) -> Py_ssize_t:
    r"""Copies the inside of a JSON string, and returns its length. A \u escape stays, but for a control character."""
    length: Py_ssize_t = 0
    at: Py_ssize_t = 0
    while True:
        escape: Py_ssize_t = find(text, at, size, ord("\\"))
        memmove(out + length, text + at, escape - at)
        length += escape - at
        if escape + 1 >= size:
            return length
        byte: cython.char = ord("\\")
        at = escape + 1
        if text[at] != ord("u"):
            byte = text[at]
            at += 1
            if byte == ord("n"):
                byte = ord("\n")
            elif byte == ord("t"):
                byte = ord("\t")
            elif byte == ord("r"):
                byte = ord("\r")
            elif byte == ord("b"):
                byte = ord("\b")
            elif byte == ord("f"):
                byte = ord("\f")
        elif at + 5 <= size and text[at + 1] == ord("0"):
            byte = (text[at + 3] & 1) * 16 + (text[at + 4] & 15) + 9 * (text[at + 4] > ord("9"))
            at += 5
        out[length] = byte
        length += 1


@cython.cfunc
@cython.exceptval(check=False)
def may_start_a_formula(byte: uint8_t) -> bint:
    """Whether a text's first byte is that of a sign, an apostrophe or a space, in ASCII or beyond."""
    is_sign: bint = byte == ord("=") or byte == ord("+") or byte == ord("-") or byte == ord("@")
    return is_sign or byte == ord("'") or byte <= ord(" ") or byte == 0xC2 or 0xE1 <= byte <= 0xE3 or byte == 0xEF


@cython.cfunc
@cython.exceptval(check=False)
def quote_if_needed(cell: p_char, size: Py_ssize_t, delimiter: cython.char) -> Py_ssize_t:
    """Quotes a cell where it stands, and returns its length."""
    quotes: cython.int = 0
    breaks: uint8_t = 0
    at: Py_ssize_t
    for at in range(size):
        byte: cython.char = cell[at]
        quotes += byte == ord('"')
        breaks |= (byte == delimiter) | (byte == ord("\n")) | (byte == ord("\r"))
    if not (quotes or breaks):
        return size
    length: Py_ssize_t = size + quotes + 2
    while quotes:
        size -= 1
        cell[size + quotes + 1] = cell[size]
        if cell[size] == ord('"'):
            cell[size + quotes] = ord('"')
            quotes -= 1
    memmove(cell + 1, cell, size)
    cell[0] = cell[length - 1] = ord('"')
    return length


def table_rows(jsonl: bytes, keys: list[bytes], delimiter: int, is_formula: Callable[[bytes], bool]) -> bytes | None:
    r"""A row for each line, ended by ROW_END, with a cell for each of `keys`, which are spelt as in `"name":`.

    A list or an object stays JSON, null is empty, and a text for which `is_formula` holds gets an apostrophe.
    Returns None if a line has space between its parts or another key. There may be no needless escapes.
    """
    data: p_const_char = jsonl
    size: Py_ssize_t = len(jsonl)
    width: Py_ssize_t = len(keys)
    separator: cython.char = delimiter
    spans: int64_t[:, ::1] = np.zeros((width, 2), np.int64)
    room: bytes = PyBytes_FromStringAndSize(cython.NULL, 2 * size + jsonl.count(b"\n") * (width + 3))
    out: p_char = PyBytes_AS_STRING(room)
    used: Py_ssize_t = 0
    at: Py_ssize_t = 0
    column: Py_ssize_t
    while at < size:
        at = find_cells(data, at, size, keys, spans)
        if at < 0:
            return None
        for column in range(width):
            value: p_const_char = data + spans[column, 0]
            length: Py_ssize_t = spans[column, 1] - spans[column, 0]
            cell: p_char = out + used
            if length > 1 and value[0] == ord('"'):
                length = unescape(value + 1, length - 2, cell)
                if length and may_start_a_formula(cell[0]) and is_formula(cell[:length]):
                    memmove(cell + 1, cell, length)
                    cell[0] = ord("'")
                    length += 1
            elif length and value[0] == ord("n"):
                length = 0
            else:
                memmove(cell, value, length)
            used += quote_if_needed(cell, length, separator)
            if width == 1 and not length:  # an empty line would be no row
                out[used] = out[used + 1] = ord('"')
                used += 2
            out[used] = separator
            used += 1
        used -= width > 0
        out[used] = cython.cast(cython.char, 0xFF)
        used += 1
    return out[:used]
