# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""Finds the lines of a block of JSONL and how deep they nest, and writes them out again with more fields."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, bint, p_char, p_const_char
from cython.cimports.cpython.bytes import PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cython.cimports.libc.stdint import int64_t, uint8_t
from cython.cimports.libc.string import memchr, memcpy
from cython.cimports.textclf_cli.machine import wide_void

NESTING_LIMIT = 900  # far enough below Python's recursion limit for every parser and encoder, on any thread
DEEPEST = cython.declare(Py_ssize_t, NESTING_LIMIT)

# How far a scan of JSON has come. It has `ended` once the outermost bracket or quote is closed.
Nesting = cython.struct(depth=Py_ssize_t, quoted=bint, escaped=bint, ended=bint)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def line_end(data: p_const_char, start: Py_ssize_t, size: Py_ssize_t) -> Py_ssize_t:
    found: p_const_char = cython.cast(p_const_char, memchr(data + start, ord("\n"), size - start))
    return found - data if found else size


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def is_space(byte: cython.char) -> bint:
    return byte == ord(" ") or byte == ord("\r") or byte == ord("\t")


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def starts_with_bom(data: p_const_char, size: Py_ssize_t) -> bint:
    octets: cython.pointer[uint8_t] = cython.cast(cython.pointer[uint8_t], data)
    return size >= 3 and octets[0] == 0xEF and octets[1] == 0xBB and octets[2] == 0xBF


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def follow(nesting: Nesting, data: p_const_char, size: Py_ssize_t) -> Nesting:
    """Stops at the end of the value, or past the limit."""
    at: Py_ssize_t
    for at in range(size):
        byte: cython.char = data[at]
        if nesting.ended or nesting.depth > DEEPEST:
            break
        if nesting.quoted:
            nesting.quoted = nesting.escaped or byte != ord('"')
            nesting.escaped = not nesting.escaped and byte == ord("\\")
        else:
            nesting.quoted = byte == ord('"')
            nesting.depth += (byte == ord("[") or byte == ord("{")) - (byte == ord("]") or byte == ord("}"))
        nesting.ended = nesting.depth <= 0 and not nesting.quoted
    return nesting


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def is_too_deep(data: p_const_char, size: Py_ssize_t) -> bint:
    """Few lines have enough brackets to need following, and memchr counts them many times faster."""
    if size <= DEEPEST or count_some(data, size, ord("[")) + count_some(data, size, ord("{")) <= DEEPEST:
        return False
    return follow(Nesting(0, False, False, False), data, size).depth > DEEPEST


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def count_some(data: p_const_char, size: Py_ssize_t, byte: cython.char) -> Py_ssize_t:
    """Stops just past the limit of nesting."""
    count: Py_ssize_t = 0
    found: p_const_char = cython.cast(p_const_char, memchr(data, byte, size))
    while found and count <= DEEPEST:
        count += 1
        found = cython.cast(p_const_char, memchr(found + 1, byte, data + size - found - 1))
    return count


def nests_too_deeply(value: bytes) -> bool:
    """For JSON with no space before it."""
    return is_too_deep(value, len(value))


@cython.final
@cython.cclass
class Skimmer:
    """Finds where an object, array or string ends, without parsing it."""

    nesting: Nesting

    def is_unfinished_after(self, piece: bytes) -> bool:
        """Takes the value piece by piece. One that nests too deeply counts as finished: no more of it is needed."""
        self.nesting = follow(self.nesting, piece, len(piece))
        return not self.nesting.ended and self.nesting.depth <= DEEPEST


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def is_utf8(data: cython.pointer[uint8_t], size: Py_ssize_t) -> bint:
    """For data that starts and ends with ASCII. Decoding just to check would take a tenth of a prediction's time."""
    wrong: uint8_t = size < 3 or data[0] | data[1] | data[2] | data[size - 1] >= 0x80
    at: Py_ssize_t
    for at in range(3, size):
        byte: uint8_t = data[at]
        last: uint8_t = data[at - 1]
        awaited: uint8_t = (last >= 0xC0) | (data[at - 2] >= 0xE0) | (data[at - 3] >= 0xF0)
        wrong |= awaited ^ (byte & 0xC0 == 0x80) | (byte & 0xFE == 0xC0) | (byte > 0xF4)
        wrong |= (last == 0xE0) & (byte < 0xA0) | (last == 0xF0) & (byte < 0x90)  # longer than need be
        wrong |= (last == 0xED) & (byte > 0x9F) | (last == 0xF4) & (byte > 0x8F)  # a surrogate, or past Unicode
    return not wrong


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def survey(
    data: cython.pointer[uint8_t], size: Py_ssize_t, lines: cython.pointer[Py_ssize_t], utf8: cython.pointer[bint]
) -> wide_void:
    """Counts the lines, and finds out whether all is surely UTF-8."""
    total: Py_ssize_t = size > 0 and data[size - 1] != ord("\n")
    bits: uint8_t = 0
    start: Py_ssize_t
    at: Py_ssize_t
    for start in range(0, size, 224):
        newlines: uint8_t = 0  # counting in bytes lets a vector take 32 at once
        for at in range(start, min(start + 224, size)):
            newlines += data[at] == ord("\n")
            bits |= data[at]
        total += newlines
    lines[0], utf8[0] = total, bits < 0x80 or is_utf8(data, size)


def find_lines(block: cython.const[uint8_t][::1]) -> tuple[Any, int, bool, bool]:
    """Returns four things: (start, end, line index) of each line that is not blank, less its outer space and BOM;
    the number of all lines; whether each is in braces and within the limit of nesting; and whether all is surely UTF-8.
    """
    size: Py_ssize_t = block.shape[0]
    data: p_const_char = cython.cast(p_const_char, cython.address(block[0]))
    lines: Py_ssize_t = 0
    utf8: bint = False
    with cython.nogil:
        survey(cython.cast(cython.pointer[uint8_t], data), size, cython.address(lines), cython.address(utf8))
    result = np.empty((lines, 3), np.int64)
    spans: int64_t[:, ::1] = result
    count: Py_ssize_t = 0
    braced: bint = True
    line: Py_ssize_t
    at: Py_ssize_t = 0
    with cython.nogil:
        for line in range(lines):
            start: Py_ssize_t = at + 3 * starts_with_bom(data + at, size - at)
            end: Py_ssize_t = line_end(data, at, size)
            at = end + 1
            while start < end and is_space(data[start]):
                start += 1
            while start < end and is_space(data[end - 1]):
                end -= 1
            if start < end:
                spans[count, 0], spans[count, 1], spans[count, 2] = start, end, line
                braced &= data[start] == ord("{") and data[end - 1] == ord("}")
                braced &= not is_too_deep(data + start, end - start)
                count += 1
    return result[:count], lines, braced, utf8


def splice(block: cython.const[uint8_t][::1], spans: cython.const[int64_t][:, ::1], additions: bytes) -> bytes:
    """Merges line i of `additions`, a compact JSON object with fields, into the object at `spans[i]`."""
    data: p_const_char = cython.cast(p_const_char, cython.address(block[0]))
    added: p_const_char = additions
    added_size: Py_ssize_t = len(additions)
    size: Py_ssize_t = added_size
    row: Py_ssize_t
    for row in range(spans.shape[0]):
        size += spans[row, 1] - spans[row, 0] - 1 - (spans[row, 1] - spans[row, 0] == 2)
    result = PyBytes_FromStringAndSize(cython.NULL, size)
    out: p_char = PyBytes_AS_STRING(result)
    at: Py_ssize_t = 0
    merged: Py_ssize_t = 0
    with cython.nogil:
        for row in range(spans.shape[0]):
            end: Py_ssize_t = line_end(added, at, added_size)
            if not at < end < added_size:
                break
            length: Py_ssize_t = spans[row, 1] - spans[row, 0] - 1
            memcpy(out, data + spans[row, 0], length)
            out += length
            if length > 1:  # `{}` needs no comma
                out[0] = ord(",")
                out += 1
            memcpy(out, added + at + 1, end - at)
            out += end - at
            at = end + 1
            merged += 1
    if merged != spans.shape[0] or at != added_size:
        raise AssertionError("there must be one addition for each record")
    return result
