# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""Rewrites the plain rows of a CSV or TSV file as JSONL, and stops at any row that needs a closer look."""

from collections.abc import Iterable

import cython
from cython import Py_ssize_t, bint, p_const_uchar, p_uchar
from cython.cimports.libc.string import memcpy

ROOM = cython.declare(Py_ssize_t, 1 << 20)  # for the JSONL of one call
HASHES = cython.declare(Py_ssize_t, 1 << 16)
HEX_DIGITS = cython.declare(p_const_uchar, b"0123456789abcdef")


@cython.cfunc
@cython.exceptval(check=False)
def name_hash(cell: p_const_uchar, size: Py_ssize_t) -> Py_ssize_t:
    """A hash of how a cell starts, which ignores spaces, quotes and the case of ASCII letters."""
    value: Py_ssize_t = 0
    count: Py_ssize_t = 0
    at: Py_ssize_t = 0
    while at < size and count < 8:
        if cell[at] > ord('"'):
            value = value * 31 + (cell[at] | 0x20)
            count += 1
        at += 1
    return value & (HASHES - 1)


@cython.cfunc
@cython.exceptval(check=False)
def starts_visibly(cell: p_const_uchar, size: Py_ssize_t) -> bint:
    """Whether a cell surely starts with something other than one of Unicode's spaces."""
    if size == 0 or cell[0] <= ord(" "):
        return False
    if cell[0] == 0xE3:
        return cell[1] != 0x80
    return cell[0] != 0xC2 and cell[0] != 0xE1 and cell[0] != 0xE2


@cython.auto_pickle(False)
@cython.final
@cython.cclass
class PlainRows:
    """Rewrites rows that have one well-formed cell for each column, and that cannot be blank or a header.

    `keys` holds `"name":` for each column. An empty cell of an `unnamed` column is left out, and a cell of a `quoted`
    column is plain only in quotes. `names` are the values that a header might hold.
    """

    keys: list  # type: ignore[type-arg]
    unnamed: bytes
    quoted: bytes
    is_name: bytearray
    special: bytearray  # for each byte, whether it ends a cell or needs an escape
    delimiter: cython.int
    quote: cython.int
    buffer: bytearray
    # The block that is being read, and how far the reading and the writing have come.
    data: p_const_uchar
    size: Py_ssize_t
    at: Py_ssize_t
    line: Py_ssize_t
    out: p_uchar
    filled: Py_ssize_t

    def __init__(
        self, keys: list[bytes], unnamed: bytes, quoted: bytes, names: Iterable[bytes], delimiter: str, quotes: bool
    ) -> None:
        self.keys = keys
        self.unnamed = unnamed
        self.quoted = quoted
        self.delimiter = ord(delimiter)
        self.quote = ord('"') if quotes else -1
        self.special = bytearray([byte < 32 or byte in (34, 92, self.delimiter) for byte in range(256)])
        self.is_name = bytearray(HASHES)
        name: bytes
        for name in names:
            self.is_name[name_hash(name, len(name))] = 1
        self.buffer = bytearray(ROOM)
        self.out = self.buffer

    def rewrite(self, data: bytes, start: Py_ssize_t, line: Py_ssize_t) -> tuple[bytes, list[int], int, int]:
        """Reads whole lines of UTF-8 from `start`, which is on `line`.

        Returns the JSONL, the line of each row, and the offset and line of the first row that it did not take.
        """
        self.data = data
        self.size = len(data)
        self.at = start
        self.line = line
        self.filled = 0
        done: Py_ssize_t = 0
        lines = []
        while self.take_row():
            lines.append(line)
            start, line, done = self.at, self.line, self.filled
        return self.out[:done], lines, start, line

    @cython.cfunc
    def take_row(self) -> bint:
        width: Py_ssize_t = len(self.keys)
        is_name: p_uchar = self.is_name
        names: Py_ssize_t = 0
        visible: bint = False
        opening: cython.uchar = ord("{")
        start: Py_ssize_t = self.at
        line: Py_ssize_t = self.line
        column: Py_ssize_t
        if self.size - self.at >= 3 and self.data[self.at] == 0xEF and self.data[self.at + 1] == 0xBB:
            return False  # a BOM, so another file starts here
        for column in range(width):
            key: bytes = self.keys[column]
            before: Py_ssize_t = self.filled
            if self.at >= self.size or before + len(key) + 16 > ROOM:
                return False
            self.put(opening)
            memcpy(self.out + self.filled, cython.cast(p_const_uchar, key), len(key))
            self.filled += len(key)
            self.put(ord('"'))
            in_quotes: bint = self.data[self.at] == self.quote
            self.at += in_quotes
            cell: p_const_uchar = self.data + self.at
            if not self.take_cell(in_quotes):
                return False
            size: Py_ssize_t = self.data + self.at - cell - in_quotes
            self.put(ord('"'))
            if size and self.quoted[column] and not in_quotes:
                return False
            if starts_visibly(cell, size):
                visible = True
            elif size and self.unnamed[column]:
                return False
            if size == 0 and self.unnamed[column]:
                self.filled = before
            else:
                opening = ord(",")
                names += size > 0 and is_name[name_hash(cell, size)]
            if not self.take_separator(column == width - 1):
                return False
        self.put(ord("}"))
        self.put(ord("\n"))
        return visible and names < 2 and not (self.line > line + 1 and self.may_hide_rows(start, width))

    @cython.cfunc
    @cython.exceptval(check=False)
    def may_hide_rows(self, start: Py_ssize_t, width: Py_ssize_t) -> bint:
        """Whether the row just read would be several but for its quotes: its first line, its last, and most others."""
        lines: Py_ssize_t = 0
        rows: Py_ssize_t = 0
        cells: Py_ssize_t = 1
        is_row: bint = False
        at: Py_ssize_t
        for at in range(start, self.at):
            cells += self.data[at] == self.delimiter
            if self.data[at] == ord("\n"):
                is_row = cells == width
                if not (is_row or rows):
                    return False
                while self.data[start] == ord(" "):
                    start += 1
                rows += is_row
                lines += starts_visibly(self.data + start, at - start)
                start, cells = at + 1, 1
        return is_row and rows >= 2 and rows * 4 >= lines * 3

    @cython.cfunc
    @cython.exceptval(check=False)
    def take_cell(self, in_quotes: bint) -> bint:
        """Copies a cell with JSON's escapes, and moves past its closing quote. Returns whether it is whole."""
        special: p_uchar = self.special
        data: p_const_uchar = self.data
        while True:
            end: Py_ssize_t = self.at
            limit: Py_ssize_t = min(self.size, self.at + ROOM - 16 - self.filled)
            while end < limit and not special[data[end]]:
                end += 1
            if end >= limit:
                return False
            memcpy(self.out + self.filled, data + self.at, end - self.at)
            self.filled += end - self.at
            self.at = end
            byte: cython.uchar = data[end]
            if not in_quotes:
                if byte == self.delimiter or byte == ord("\n") or byte == ord("\r"):
                    return True
            elif byte == self.quote:
                self.at += 1
                if data[self.at] != self.quote:  # bytes end in a NUL, so there is one to read
                    return True
            elif byte == ord("\n"):
                self.line += 1
            elif byte == ord("\r") and data[end + 1] != ord("\n"):
                return False  # it may count as a line's end
            self.put_escaped(byte)
            self.at += 1

    @cython.cfunc
    @cython.exceptval(check=False)
    def take_separator(self, ends_row: bint) -> bint:
        """Moves past what must follow a cell: the delimiter, or else the end of the line."""
        if ends_row:
            self.at += self.data[self.at] == ord("\r")
            self.line += 1
        self.at += 1
        return self.data[self.at - 1] == (ord("\n") if ends_row else self.delimiter)

    @cython.cfunc
    @cython.exceptval(check=False)
    def put_escaped(self, byte: cython.uchar) -> cython.void:
        if byte < 32 or byte == ord('"') or byte == ord("\\"):
            self.put(ord("\\"))
        if byte >= 32:
            self.put(byte)
        elif byte == ord("\n"):
            self.put(ord("n"))
        elif byte == ord("\r"):
            self.put(ord("r"))
        elif byte == ord("\t"):
            self.put(ord("t"))
        else:
            self.put(ord("u"))
            self.put(ord("0"))
            self.put(ord("0"))
            self.put(HEX_DIGITS[byte >> 4])
            self.put(HEX_DIGITS[byte & 15])

    @cython.cfunc
    @cython.exceptval(check=False)
    def put(self, byte: cython.uchar) -> cython.void:
        self.out[self.filled] = byte
        self.filled += 1
