# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""A perfect hash function: it gives each of a fixed set of keys a slot of its own, so a look-up never searches.

The method is hash and displace. Keys fall into small buckets. Each bucket, the largest first, tries one factor after
another, until its keys all land on free slots. That factor is the bucket's *pilot*. See the .pxd file for the look-up.
"""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, bint
from cython.cimports.libc.stdint import int64_t, uint8_t, uint16_t, uint32_t
from cython.cimports.textclf_cli.models.linear.perfect_hash_kernel import Hashing, bucket_of, slot_of

FIRST_MULTIPLIER = 0x9E3779B1
KEYS_A_BUCKET = 4  # on average, and at most; the number of buckets is a power of two
LARGEST_BUCKET = 32  # that is worth trying
SLOTS_A_KEY = 1.5  # fewer would take longer to fill
SPARE_SLOTS = 16


@cython.final
@cython.auto_pickle(False)
@cython.cclass
class PerfectHash:
    """Maps some distinct keys to distinct slots, below `slots`."""

    def __init__(self, keys: Any) -> None:
        bits = max((len(keys) // KEYS_A_BUCKET).bit_length(), 1)
        self.pilots = np.zeros(1 << bits, np.uint16)
        slots = int(len(keys) * SLOTS_A_KEY) + SPARE_SLOTS
        self.hashing = Hashing(FIRST_MULTIPLIER, 32 - bits, slots)
        while not find_pilots(self, keys):  # only keys that were chosen to collide need another try
            if len(np.unique(keys)) < len(keys):
                raise AssertionError("the keys must be distinct")
            self.hashing.multiplier = np.random.default_rng().integers(1 << 32) | 1

    @property
    def slots(self) -> int:
        return self.hashing.slots


@cython.cfunc
def find_pilots(self: PerfectHash, keys: cython.const[uint32_t][::1]) -> bint:
    """Fills `pilots`, and returns whether every bucket found one."""
    starts: uint32_t[::1]
    sorted_keys: uint32_t[::1]
    starts, sorted_keys = sort_into_buckets(self.hashing, self.pilots.shape[0], keys)
    sizes = np.diff(starts)
    if sizes.max() > LARGEST_BUCKET:
        return False
    largest_first: int64_t[::1] = np.argsort(~sizes.astype(np.uint8), kind="stable")[: np.count_nonzero(sizes)]
    taken: uint8_t[::1] = np.zeros(self.hashing.slots, np.uint8)
    at: Py_ssize_t
    with cython.nogil:
        for at in range(largest_first.shape[0]):
            bucket: Py_ssize_t = largest_first[at]
            size: Py_ssize_t = starts[bucket + 1] - starts[bucket]
            own_keys: cython.pointer[uint32_t] = cython.address(sorted_keys[starts[bucket]])
            self.pilots[bucket] = take_slots(self.hashing, own_keys, size, cython.address(taken[0]))
            if not self.pilots[bucket]:
                return False
    return True


@cython.cfunc
def sort_into_buckets(hashing: Hashing, buckets: Py_ssize_t, keys: cython.const[uint32_t][::1]) -> Any:
    """A counting sort. Returns where each bucket starts, and the keys, bucket by bucket."""
    sizes: uint32_t[::1] = np.zeros(buckets + 1, np.uint32)
    at: Py_ssize_t
    for at in range(keys.shape[0]):
        sizes[bucket_of(hashing, keys[at])] += 1
    starts: uint32_t[::1] = np.cumsum(sizes, dtype=np.uint32)  # the ends, until each is counted down
    sorted_keys: uint32_t[::1] = np.empty(keys.shape[0], np.uint32)
    for at in range(keys.shape[0]):
        bucket: uint32_t = bucket_of(hashing, keys[at])
        starts[bucket] -= 1
        sorted_keys[starts[bucket]] = keys[at]
    return starts, sorted_keys


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def take_slots(
    hashing: Hashing, keys: cython.pointer[uint32_t], size: Py_ssize_t, taken: cython.pointer[uint8_t]
) -> uint16_t:
    """Finds a pilot for one bucket, and marks its keys' slots as taken. Returns 0 if there is none."""
    pilot: uint32_t
    at: Py_ssize_t
    for pilot in range(1, 0x10000, 2):
        clashes: uint8_t = 0
        for at in range(size):
            clashes |= taken[slot_of(hashing, keys[at], pilot)]
        if clashes:
            continue
        marked: Py_ssize_t = 0  # the keys may yet clash with each other
        while marked < size and not taken[slot_of(hashing, keys[marked], pilot)]:
            taken[slot_of(hashing, keys[marked], pilot)] = True
            marked += 1
        if marked == size:
            return pilot
        for at in range(marked):
            taken[slot_of(hashing, keys[at], pilot)] = False
    return 0
