# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""Decodes a few named fields of each record in a block of JSONL. The other fields are only checked."""

from typing import Any

import cython
import msgspec
import numpy as np
from cython import Py_ssize_t, bint, p_const_char
from cython.cimports.cpython.unicode import PyUnicode_DecodeUTF8
from cython.cimports.libc.stdint import int64_t, uint8_t, uint64_t
from cython.cimports.libc.string import memcmp, memcpy, memset
from cython.cimports.textclf_cli.io.json_kernel import PADDING, Bytes, Member, skip_object, unescape

_decode = msgspec.json.Decoder().decode

# The state of a search for some keys among the members of one record.
Search = cython.struct(
    names=cython.pointer[uint8_t],  # end to end
    bounds=cython.pointer[int64_t],  # of each name
    count=Py_ssize_t,
    sizes_by_initial=cython.pointer[uint64_t],  # see Keys
    scratch=cython.pointer[uint8_t],  # as large as the block
    found=cython.pointer[Member],  # one for each name; its `key` is NULL until it is found
)


@cython.final
@cython.auto_pickle(False)
@cython.cclass
class Keys:
    """The keys that every record must have, and those that none may have."""

    names: uint8_t[::1]
    bounds: int64_t[::1]
    needed: Py_ssize_t  # these come first
    sizes_by_initial: uint64_t[256]  # a bit for the size of each name, which rules out most other keys at once

    def __init__(self, needed: list[str], banned: list[str]) -> None:
        names = [name.encode(errors="surrogatepass") for name in needed + banned]
        self.names = bytearray(b"".join(names) + b"\0")
        self.bounds = np.cumsum([0, *map(len, names)], dtype=np.int64)
        self.needed = len(needed)
        for name in names:
            self.sizes_by_initial[name[0] if name else 0] |= cython.cast(uint64_t, 1) << len(name) % 64

    def columns(self, block: cython.const[uint8_t][::1], spans: cython.const[int64_t][:, ::1]) -> Any:
        """A list of values for each needed key. None if any record lacks one, has a banned key, or is not strict JSON.

        The block must be valid UTF-8, and each span must start with a brace and be within the limit of nesting.
        """
        rows: Py_ssize_t = spans.shape[0]
        size: Py_ssize_t = block.shape[0]
        scratch: uint8_t[::1] = np.empty(2 * size + PADDING + 1, np.uint8)
        memory: uint8_t[::1] = np.zeros((rows * self.needed + len(self.bounds)) * cython.sizeof(Member), np.uint8)
        members: cython.pointer[Member] = cython.cast(cython.pointer[Member], cython.address(memory[0]))
        data: cython.pointer[uint8_t] = cython.address(scratch[size])
        search = cython.declare(Search)
        search.names, search.bounds = cython.address(self.names[0]), cython.address(self.bounds[0])
        search.count, search.sizes_by_initial = len(self.bounds) - 1, cython.address(self.sizes_by_initial[0])
        search.scratch = cython.address(scratch[0])
        fits: bint = True
        row: Py_ssize_t
        name: Py_ssize_t
        with cython.nogil:
            memcpy(data, cython.address(block[0]), size)
            memset(data + size, ord("\n"), PADDING)
            for row in range(rows):
                search.found = members + row * self.needed  # a banned member would go at the start of the next row
                end: Bytes = skip_object(data + spans[row, 0], note_member, cython.address(search))
                fits = end == data + spans[row, 1]
                for name in range(search.count):
                    fits &= (search.found[name].key != cython.NULL) == (name < self.needed)
                if not fits:
                    break
        if not fits:
            return None
        columns = []
        try:
            for name in range(self.needed):
                columns.append(values_of(members + name, rows, self.needed, search.scratch))
        except ValueError:  # such as a number that is out of range
            return None
        return columns


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def note_member(context: cython.p_void, member: cython.pointer[Member]) -> cython.void:
    """Keeps a member if its key is among the names. Of two with one key the last counts, as in a dict."""
    search: cython.pointer[Search] = cython.cast(cython.pointer[Search], context)
    key: Bytes = member.key + 1
    size: Py_ssize_t = member.key_end - 1 - key
    if member.key_has_escapes:
        key, size = search.scratch, unescape(key, key + size, search.scratch)
    if not search.sizes_by_initial[key[0] if size else 0] >> (size & 63) & 1:
        return
    name: Py_ssize_t
    for name in range(search.count):
        start: Py_ssize_t = search.bounds[name]
        if search.bounds[name + 1] - start == size and memcmp(search.names + start, key, size) == 0:
            search.found[name] = member[0]


@cython.cfunc
def values_of(
    members: cython.pointer[Member], count: Py_ssize_t, step: Py_ssize_t, scratch: cython.pointer[uint8_t]
) -> Any:
    values = []
    at: Py_ssize_t
    for at in range(count):
        values.append(value_of(members + at * step, scratch))
    return values


@cython.cfunc
def value_of(member: cython.pointer[Member], scratch: cython.pointer[uint8_t]) -> Any:
    start: Bytes = member.value
    size: Py_ssize_t = member.value_end - start
    if start[0] != ord('"'):
        return _decode(cython.cast(p_const_char, start)[:size])
    start, size = start + 1, size - 2
    if member.value_has_escapes:
        start, size = scratch, unescape(start, start + size, scratch)
    return PyUnicode_DecodeUTF8(cython.cast(p_const_char, start), size, b"surrogatepass")
