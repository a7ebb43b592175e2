# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""Decodes a few named fields of each record in a block of JSONL. The other fields are only checked."""

from typing import Any

import cython
import msgspec
import numpy as np
from cython import Py_ssize_t, bint, p_const_char
from cython.cimports.cpython.unicode import PyUnicode_FromKindAndData
from cython.cimports.libc.stdint import int64_t, uint8_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.textclf_cli.io.json_kernel import PADDING, Bytes, Member, decode_string, skip_object

_decode = msgspec.json.Decoder().decode

# The state of a search for some keys among the members of one record.
Search = cython.struct(
    names=cython.pointer[uint32_t],  # their code points, end to end
    bounds=cython.pointer[int64_t],  # of each name
    count=Py_ssize_t,
    needed=Py_ssize_t,
    has_banned=bint,
    sizes_by_initial=cython.pointer[uint64_t],  # see Keys
    scratch=cython.pointer[uint32_t],  # with room for any string of the block
    found=cython.pointer[Member],  # the latest for each name
)


@cython.final
@cython.auto_pickle(False)
@cython.cclass
class Keys:
    """The keys that every record must have, and those that none may have."""

    names: uint32_t[::1]
    bounds: int64_t[::1]
    needed: Py_ssize_t  # these come first
    sizes_by_initial: uint64_t[256]  # a bit for the length of each name, which rules out most other keys at once

    def __init__(self, needed: list[str], banned: list[str]) -> None:
        names = needed + banned
        self.names = np.array([*map(ord, "".join(names)), 0], np.uint32)
        self.bounds = np.cumsum([0, *map(len, names)], dtype=np.int64)
        self.needed = len(needed)
        for name in names:
            self.sizes_by_initial[ord(name[0]) & 0xFF if name else 0] |= cython.cast(uint64_t, 1) << len(name) % 64

    def find(self, block: cython.const[uint8_t][::1], lines: cython.const[int64_t][:, ::1]) -> Any:
        """The needed values, as some memory and their spans in it (see `unpack`): a table of rows for each key.

        None if any record lacks one, has a banned key, or is not strict JSON. The block must be valid UTF-8, and each
        of its `lines` must start with a brace and be within the limit of nesting.
        """
        size: Py_ssize_t = block.shape[0]
        padded_size: Py_ssize_t = (size + 2 * PADDING) & -8
        memory = np.empty(5 * padded_size, np.uint8)  # a copy of the block, and then the strings that need decoding
        memory_view: uint8_t[::1] = memory
        data: cython.pointer[uint8_t] = cython.address(memory_view[0])
        result = np.empty((self.needed, lines.shape[0], 3), np.int64)
        spans: int64_t[:, :, ::1] = result
        members: uint8_t[::1] = np.zeros(len(self.bounds) * cython.sizeof(Member), np.uint8)
        search = cython.declare(Search)
        search.names, search.bounds = cython.address(self.names[0]), cython.address(self.bounds[0])
        search.count, search.sizes_by_initial = len(self.bounds) - 1, cython.address(self.sizes_by_initial[0])
        search.scratch = cython.cast(cython.pointer[uint32_t], data + padded_size)
        search.found = cython.cast(cython.pointer[Member], cython.address(members[0]))
        search.needed, search.has_banned = self.needed, False
        fits: bint = True
        row: Py_ssize_t
        name: Py_ssize_t
        with cython.nogil:
            memcpy(data, cython.address(block[0]), size)
            memset(data + size, ord("\n"), PADDING)
            for row in range(lines.shape[0]):
                fits = skip_object(data + lines[row, 0], note_member, cython.address(search)) == data + lines[row, 1]
                for name in range(self.needed):
                    fits &= search.found[name].key > data + lines[row, 0]  # not of an earlier row
                if not fits or search.has_banned:
                    break
                for name in range(self.needed):
                    search.scratch += pack(
                        search.found + name, data, search.scratch, cython.address(spans[name, row, 0])
                    )
        return (memory, result) if fits and not search.has_banned else None


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def note_member(context: cython.p_void, member: cython.pointer[Member]) -> cython.void:
    """Keeps a member if its key is among the names. Of two with one key the last counts, as in a dict."""
    search: cython.pointer[Search] = cython.cast(cython.pointer[Search], context)
    length: Py_ssize_t = member.key_end - member.key - 2
    if member.key_is_plain and not search.sizes_by_initial[member.key[1] if length else 0] >> (length & 63) & 1:
        return
    if not member.key_is_plain:
        length = decode_string(member.key, search.scratch)
    name: Py_ssize_t
    for name in range(search.count):
        if search.bounds[name + 1] - search.bounds[name] == length and is_key(
            search.names + search.bounds[name], length, member, search.scratch
        ):
            search.found[name] = member[0]
            search.has_banned |= name >= search.needed


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def is_key(
    name: cython.pointer[uint32_t],
    length: Py_ssize_t,
    member: cython.pointer[Member],
    decoded: cython.pointer[uint32_t],
) -> bint:
    """Whether a name is a member's key, which has that length. A key that is not plain has been `decoded`."""
    at: Py_ssize_t = 0
    while at < length and name[at] == (member.key[at + 1] if member.key_is_plain else decoded[at]):
        at += 1
    return at == length


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def pack(
    member: cython.pointer[Member], data: Bytes, out: cython.pointer[uint32_t], span: cython.pointer[int64_t]
) -> Py_ssize_t:
    """Writes the span of a member's value, and returns how many code points it had to decode into `out`."""
    if member.value[0] != ord('"'):
        span[0], span[1], span[2] = member.value - data, member.value_end - member.value, 0
        return 0
    if member.value_is_plain:
        span[0], span[1], span[2] = member.value + 1 - data, member.value_end - member.value - 2, 1
        return 0
    span[0], span[1], span[2] = cython.cast(Bytes, out) - data, decode_string(member.value, out), 4
    return span[1]


def unpack(memory: cython.const[uint8_t][::1], spans: cython.const[int64_t][:, ::1]) -> list[Any]:
    """The value for each span: an offset, a length, and the bytes to a character. That is 0 for JSON that is no string.

    Raises ValueError for JSON that msgspec refuses, such as a number that is out of range.
    """
    values = []
    row: Py_ssize_t
    for row in range(spans.shape[0]):
        start: p_const_char = cython.cast(p_const_char, cython.address(memory[spans[row, 0]]))
        if spans[row, 2]:
            values.append(PyUnicode_FromKindAndData(spans[row, 2], start, spans[row, 1]))
        else:
            values.append(_decode(start[: spans[row, 1]]))
    return values
