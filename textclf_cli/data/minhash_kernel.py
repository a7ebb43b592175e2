# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""The loops of near_duplicates.py: counting shingles, one-permutation MinHash, and leader clustering."""

import cython
from cython import Py_ssize_t, bint
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t, uint32_t

if not cython.compiled:
    raise ImportError("textclf's kernels are not compiled: run `pip install .`")

SIGNATURE_SIZE = 16
BINS = cython.declare(Py_ssize_t, SIGNATURE_SIZE)
BIN_SHIFT = cython.declare(uint32_t, 28)  # a shingle's top four bits choose its bin
EMPTY = cython.declare(uint32_t, 0xFFFFFFFF)
BINS_ENTERED = cython.declare(Py_ssize_t, 5)
LEAST_JACCARD = cython.declare(cython.double, 0.4)
LEAST_SHARED = cython.declare(cython.double, 5.5)  # six shingles, which is eight words in a row
# Less will do if the longer text adds this many common shingles: it is the shorter one in a signature or a greeting.
WRAPPING = cython.declare(Py_ssize_t, 6)
LEAST_SHARED_IF_WRAPPED = cython.declare(cython.double, 1.5)


def count_shingles(
    shingles: cython.const[uint32_t][::1], starts: int64_t[::1], ends: int64_t[::1], counts: uint8_t[::1]
) -> None:
    """Adds to a hashed table of counts, whose size is a power of two. A count stops at 255."""
    mask: Py_ssize_t = counts.shape[0] - 1
    text: Py_ssize_t
    at: Py_ssize_t
    with cython.nogil:
        for text in range(starts.shape[0]):
            for at in range(starts[text], ends[text]):
                slot: Py_ssize_t = shingles[at] & mask
                counts[slot] += counts[slot] < 255


def sign(
    shingles: cython.const[uint32_t][::1],
    starts: int64_t[::1],
    ends: int64_t[::1],
    counts: uint8_t[::1],
    most_count: uint8_t,
    signatures: uint32_t[:, ::1],
    sizes: int32_t[::1],
) -> None:
    """Sets each text's lowest shingle in each bin, and its number of shingles. Common shingles are passed over."""
    mask: Py_ssize_t = counts.shape[0] - 1
    text: Py_ssize_t
    at: Py_ssize_t
    with cython.nogil:
        for text in range(starts.shape[0]):
            lowest: cython.pointer[uint32_t] = cython.address(signatures[text, 0])
            for at in range(BINS):
                lowest[at] = EMPTY
            size: int32_t = 0
            for at in range(starts[text], ends[text]):
                shingle: uint32_t = shingles[at]
                is_rare: bint = counts[shingle & mask] <= most_count
                value: uint32_t = shingle if is_rare else EMPTY
                lowest[shingle >> BIN_SHIFT] = min(lowest[shingle >> BIN_SHIFT], value)
                size += is_rare
            sizes[text] = size


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def are_alike(
    first: cython.pointer[uint32_t],
    second: cython.pointer[uint32_t],
    both_sizes: Py_ssize_t,
    least_shared: cython.double,
) -> bint:
    """By the Jaccard similarity of two texts, and the number of shingles that they share, both estimated."""
    equal: int32_t = 0
    filled: int32_t = 0
    at: Py_ssize_t
    for at in range(BINS):
        equal += (first[at] == second[at]) & (first[at] != EMPTY)
        filled += (first[at] != EMPTY) | (second[at] != EMPTY)
    return equal >= LEAST_JACCARD * filled and equal * both_sizes >= least_shared * (equal + filled)


def follow_leaders(
    texts: int64_t[::1],
    signatures: uint32_t[:, ::1],
    sizes: int32_t[::1],
    common: int64_t[::1],
    table: int32_t[::1],
    leaders: int64_t[::1],
) -> None:
    """Each text in turn joins an earlier leader that it is like, or else becomes a leader.

    `sizes` and `common` count each text's rare shingles and its other ones.
    `table` finds leaders by the values of their first bins. Its size is a power of two, and it starts as all -1.
    """
    mask: Py_ssize_t = table.shape[0] - 1
    turn: Py_ssize_t
    at: Py_ssize_t
    slots = cython.declare(Py_ssize_t[16])
    with cython.nogil:
        for turn in range(texts.shape[0]):
            text: Py_ssize_t = texts[turn]
            if sizes[text] < LEAST_SHARED_IF_WRAPPED:
                continue
            signature: cython.pointer[uint32_t] = cython.address(signatures[text, 0])
            filled: Py_ssize_t = 0
            for at in range(BINS):
                slots[filled] = signature[at] & mask
                filled += signature[at] != EMPTY
            # A longer text fills bins that its leader left empty, so it looks up more bins than the leader entered.
            for at in range(min(filled, 2 * BINS_ENTERED)):
                other: Py_ssize_t = table[slots[at]]
                if other < 0:
                    continue
                least: cython.double = (
                    LEAST_SHARED_IF_WRAPPED if common[text] >= common[other] + WRAPPING else LEAST_SHARED
                )
                if are_alike(signature, cython.address(signatures[other, 0]), sizes[text] + sizes[other], least):
                    leaders[text] = other
                    break
            if leaders[text] == text:
                for at in range(min(filled, BINS_ENTERED)):
                    table[slots[at]] = text
