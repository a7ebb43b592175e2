# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""A set of 32-bit hashes. A look-up in it takes a tenth of the time of NumPy's binary search."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, bint
from cython.cimports.libc.stdint import uint8_t, uint32_t, uint64_t

SLOTS_A_KEY = 4


@cython.final
@cython.auto_pickle(False)
@cython.cclass
class KeySet:
    """An open-addressing table in which 0 marks a free slot. Threads may share one."""

    slots: uint32_t[::1]
    has_zero: bint

    def __init__(self, keys: cython.const[uint32_t][:]) -> None:
        self.slots = np.zeros(min(SLOTS_A_KEY * keys.shape[0] + 1, 1 << 32), np.uint32)
        at: Py_ssize_t
        with cython.nogil:
            for at in range(keys.shape[0]):
                self.slots[self._slot(keys[at])] = keys[at]
                self.has_zero |= keys[at] == 0

    def has(self, keys: cython.const[uint32_t][::1]) -> Any:
        """For each key, whether it is in the set."""
        result = np.empty(keys.shape[0], np.uint8)
        found: uint8_t[::1] = result
        at: Py_ssize_t
        with cython.nogil:
            for at in range(keys.shape[0]):
                found[at] = self.slots[self._slot(keys[at])] != 0 if keys[at] else self.has_zero
        return result.view(np.bool_)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _slot(self, key: uint32_t) -> Py_ssize_t:
        """The slot that has the key, or else the free one that it would get."""
        size: Py_ssize_t = self.slots.shape[0]
        slot: Py_ssize_t = cython.cast(uint64_t, key) * size >> 32
        # One test for "neither free nor this key's", as a branch on either would be unforeseeable.
        while cython.cast(uint64_t, self.slots[slot]) * (self.slots[slot] ^ key) != 0:
            slot = slot + 1 if slot + 1 < size else 0
        return slot
