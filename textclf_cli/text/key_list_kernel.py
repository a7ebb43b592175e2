# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""Collects the keys of one text, and leaves out or counts those that repeat. See the .pxd file."""

import cython
from cython import Py_ssize_t, bint, size_t
from cython.cimports.libc.stdint import UINT32_MAX, int32_t, uint32_t, uint64_t
from cython.cimports.libc.stdlib import calloc, free
from cython.cimports.libc.string import memcpy
from cython.cimports.textclf_cli.machine import unlikely
from cython.cimports.textclf_cli.text.key_list_kernel import Occurrence, Seen, leading_zeros
from cython.cimports.textclf_cli.text.scanner_kernel import allocate


@cython.final
@cython.cclass
class KeyList:
    """The keys of one text, in order. Unless `counted`, each is there once. Key 0 is always left out."""

    def __init__(self, most_expected: Py_ssize_t, counted: bint, traced: bint) -> None:
        self.counted, self.traced = counted, traced
        size: Py_ssize_t = set_size(most_expected)
        self.capacity = size
        self.dropped = cython.cast(cython.pointer[Occurrence], allocate(7 * size, 4))
        self.tallies = cython.cast(cython.pointer[uint32_t], self.dropped + size)
        self.keys = self.tallies + size
        self.repeats = self.keys + size
        self.firsts = cython.cast(cython.pointer[int32_t], self.repeats + size)
        self.lasts = self.firsts + size
        self.seen.entries = cython.cast(cython.pointer[uint64_t], calloc(size, 8))
        if self.seen.entries == cython.NULL:
            raise MemoryError

    def __dealloc__(self) -> None:
        free(self.dropped)
        free(self.seen.entries)

    def clear(self, expected: Py_ssize_t) -> cython.void:
        """Starts a text, which may have up to twice as many keys as expected."""
        self.seen.mask = set_size(expected) - 1
        self.seen.stamp += cython.cast(uint64_t, 1) << 32
        self.seen.entries[0] = self.seen.stamp  # as if key 0 had come already
        self.count = 0

    def add(
        self, keys: cython.pointer[uint32_t], count: Py_ssize_t, first: Py_ssize_t, span: Py_ssize_t
    ) -> cython.void:
        """Appends some keys. Key `i` is of the tokens from `first + i` to `first + i + span`."""
        if self.counted or self.traced:
            self._add_fully(keys, count, first, span)
            return
        seen: Seen = self.seen
        kept: cython.pointer[uint32_t] = self.keys
        total: Py_ssize_t = self.count
        at: Py_ssize_t
        for at in range(count):
            key: uint32_t = keys[at]
            is_new: bint = insert(seen, slot_of(seen, key), key)
            kept[total] = key
            total += is_new  # without a branch, which would be unforeseeable
        self.count = total

    def _add_fully(
        self, keys: cython.pointer[uint32_t], count: Py_ssize_t, first: Py_ssize_t, span: Py_ssize_t
    ) -> cython.void:
        """`add`, with each key's tokens and, if counted, its repeats."""
        seen: Seen = self.seen
        total: Py_ssize_t = self.count
        at: Py_ssize_t
        for at in range(count):
            key: uint32_t = keys[at]
            slot: size_t = slot_of(seen, key)
            is_kept: bint = insert(seen, slot, key)
            self.keys[total], self.firsts[total], self.lasts[total] = key, first + at, first + at + span
            if self.counted:
                self.repeats[total] = self.tallies[slot] = 0 if is_kept or not key else self.tallies[slot] + 1
                is_kept = key != 0
            total += is_kept
        self.count = total

    def add_words(self, keys: cython.pointer[uint32_t], count: Py_ssize_t, sublinear: bint) -> Py_ssize_t:
        """As `add`, for the key of each token. They must come first. Returns how many keys there are then.

        If `sublinear`, it goes on to append a word again for its 2nd, 4th, 8th... occurrence. A word thus counts
        `1 + floor(log2(occurrences))` times.
        """
        if self.counted:
            self._add_fully(keys, count, 0, 0)
            return self.count
        seen: Seen = self.seen
        kept: cython.pointer[uint32_t] = self.keys
        firsts: cython.pointer[int32_t] = self.firsts
        dropped: cython.pointer[Occurrence] = self.dropped
        distinct: Py_ssize_t = 0
        token: Py_ssize_t
        for token in range(count):
            key: uint32_t = keys[token]
            slot: size_t = slot_of(seen, key)
            is_new: bint = insert(seen, slot, key)
            kept[distinct], firsts[distinct] = key, token
            dropped[token - distinct].token, dropped[token - distinct].slot = token, slot
            distinct += is_new
        self.count = distinct
        if sublinear:
            self._add_repeated_words(keys, count - distinct)
        if self.traced:
            memcpy(self.lasts, firsts, 4 * self.count)
        return distinct

    def _add_repeated_words(self, keys: cython.pointer[uint32_t], count: Py_ssize_t) -> cython.void:
        total: Py_ssize_t = self.count
        at: Py_ssize_t
        for at in range(count):
            self.tallies[self.dropped[at].slot] = 1
        for at in range(count):
            token: uint32_t = self.dropped[at].token
            key: uint32_t = keys[token]
            self.tallies[self.dropped[at].slot] += 1
            occurrences: uint32_t = self.tallies[self.dropped[at].slot]
            self.keys[total], self.firsts[total] = key, token
            self.repeats[total] = 31 - leading_zeros(occurrences)
            total += (occurrences & (occurrences - 1) == 0) & (key != 0)
        self.count = total


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def slot_of(seen: Seen, key: uint32_t) -> size_t:
    """The slot that has a key, or else the free one where it belongs."""
    slot: size_t = key >> 1 & seen.mask
    while unlikely((seen.entries[slot] ^ (seen.stamp | key)) - 1 < UINT32_MAX):  # the same stamp, but another key
        slot = (slot + 1) & seen.mask
    return slot


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def insert(seen: Seen, slot: size_t, key: uint32_t) -> bint:
    """Puts a key in its slot, and returns whether it is new."""
    is_new: bint = seen.entries[slot] < seen.stamp
    seen.entries[slot] = seen.stamp | key
    return is_new


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def set_size(keys: Py_ssize_t) -> Py_ssize_t:
    """The size of a hash set for so many keys: a power of two, with room for over twice as many."""
    size: Py_ssize_t = 2048
    while size < min(16 * keys, 2 * keys + 4096):
        size *= 2
    return size
