# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""Numbers feature keys, and rewrites rows of those numbers."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t
from cython.cimports.libc.stdint import int32_t, int64_t, uint32_t
from cython.cimports.textclf_cli.machine import prefetch

LOOK_AHEAD = cython.declare(Py_ssize_t, 24)
Slot = cython.struct(key=uint32_t, id=uint32_t)


@cython.final
@cython.auto_pickle(False)
@cython.cclass
class Vocabulary:
    """Gives each key an id, in order of first sight, and counts its occurrences. It hashes by linear probing."""

    slots: uint32_t[:, ::1]
    key_of: uint32_t[::1]
    count_of: int32_t[::1]
    size: Py_ssize_t
    usual_capacity: Py_ssize_t

    def __init__(self, usual_capacity: Py_ssize_t = 1 << 30) -> None:
        """Its tables stop growing at `usual_capacity`, a power of two, until that is full."""
        self.usual_capacity = usual_capacity
        self.key_of, self.count_of = np.empty(0, np.uint32), np.empty(0, np.int32)
        self._grow(1 << 14)

    @property
    def keys(self) -> Any:
        return np.asarray(self.key_of)[: self.size]

    @property
    def counts(self) -> Any:
        return np.asarray(self.count_of)[: self.size]

    def number(self, keys: uint32_t[::1]) -> None:
        """Replaces each key by its id."""
        done: Py_ssize_t = 0
        while done < keys.shape[0]:
            if self.size == self.key_of.shape[0]:
                self._grow(min(4 * self.size, max(self.usual_capacity, 2 * self.size)))
            with cython.nogil:
                done = self._number_until_full(keys, done)

    def look_up(self, keys: uint32_t[::1]) -> None:
        """As `number`, but an unseen key gets the highest number there is. Threads may call it at once."""
        slots: cython.pointer[Slot] = cython.cast(cython.pointer[Slot], cython.address(self.slots[0, 0]))
        mask: uint32_t = self.slots.shape[0] - 1
        at: Py_ssize_t
        with cython.nogil:
            for at in range(keys.shape[0]):
                prefetch(slots + (keys[min(at + LOOK_AHEAD, keys.shape[0] - 1)] >> 1 & mask))
                keys[at] = find(slots, mask, keys[at]).id - 1

    def prune(self, min_count: int32_t) -> None:
        """Forgets the keys that were seen less often. The others get new ids."""
        kept: Py_ssize_t = 0
        at: Py_ssize_t
        with cython.nogil:
            for at in range(self.size):
                self.key_of[kept], self.count_of[kept] = self.key_of[at], self.count_of[at]
                kept += self.count_of[at] >= min_count
            self.count_of[kept : self.size] = 0
            self.slots[:, :] = 0
            self.size = kept
            self._fill_slots()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _number_until_full(self, keys: uint32_t[::1], start: Py_ssize_t) -> Py_ssize_t:
        slots: cython.pointer[Slot] = cython.cast(cython.pointer[Slot], cython.address(self.slots[0, 0]))
        mask: uint32_t = self.slots.shape[0] - 1
        size: Py_ssize_t = self.size
        at: Py_ssize_t = start
        while at < keys.shape[0] and size < self.key_of.shape[0]:
            prefetch(slots + (keys[min(at + LOOK_AHEAD, keys.shape[0] - 1)] >> 1 & mask))
            slot: cython.pointer[Slot] = find(slots, mask, keys[at])
            if not slot.id:
                self.key_of[size] = slot.key = keys[at]
                size += 1
                slot.id = size  # one too high, so that 0 marks a free slot
            keys[at] = slot.id - 1
            at += 1
        self.size = size
        done: Py_ssize_t
        for done in range(start, at):
            self.count_of[keys[done]] += 1
        return at

    def _grow(self, capacity: Py_ssize_t) -> None:
        keys, counts = np.zeros(capacity, np.uint32), np.zeros(capacity, np.int32)
        keys[: self.size], counts[: self.size] = self.keys, self.counts
        self.key_of, self.count_of = keys, counts
        self.slots = np.zeros((2 * capacity, 2), np.uint32)
        with cython.nogil:
            self._fill_slots()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _fill_slots(self) -> cython.void:
        slots: cython.pointer[Slot] = cython.cast(cython.pointer[Slot], cython.address(self.slots[0, 0]))
        mask: uint32_t = self.slots.shape[0] - 1
        at: Py_ssize_t
        for at in range(self.size):
            prefetch(slots + (self.key_of[min(at + LOOK_AHEAD, self.size - 1)] >> 1 & mask))
            find(slots, mask, self.key_of[at])[0] = Slot(self.key_of[at], at + 1)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def find(slots: cython.pointer[Slot], mask: uint32_t, key: uint32_t) -> cython.pointer[Slot]:
    """The slot that has the key, or the free one where it would go."""
    at: uint32_t = (key >> 1) & mask
    while slots[at].key != key and slots[at].id:
        at = (at + 1) & mask
    return slots + at


def renumber(starts: int64_t[::1], ids: uint32_t[::1], new_ids: int32_t[::1]) -> Py_ssize_t:
    """Maps a CSR matrix's ids in place, drops those that map to nothing or below 0, and returns how many are left."""
    read: Py_ssize_t = 0
    written: Py_ssize_t = 0
    row: Py_ssize_t
    with cython.nogil:
        for row in range(1, starts.shape[0]):
            end: Py_ssize_t = starts[row]
            while read < end:
                new: int32_t = new_ids[ids[read]] if ids[read] < new_ids.shape[0] else -1
                ids[written] = new
                written += new >= 0
                read += 1
            starts[row] = written
    return written
