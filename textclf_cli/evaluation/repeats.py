"""Finds the rows of traffic that are one message sent again, or one template filled in again."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Array
from textclf_cli.core.csr import offsets
from textclf_cli.data.inputs import source_hashes
from textclf_cli.data.shingles import Wordings
from textclf_cli.io.fields import Text
from textclf_cli.text.key_set_kernel import KeySet

MOST_SHINGLES = 64  # kept of a text, from its start; a count of them must fit a byte
COMMON_ROWS = 5  # a shingle that is in so many rows may be part of a template
LEAST_SHARED_SHINGLES = 3
MOST_OWN_SHINGLES = 9  # a word that is filled in changes three


class Fingerprints(NamedTuple):
    """What is kept of some texts to tell which are alike. A shingle is a hashed run of a few words."""

    wordings: NDArray[np.uint64]  # equal for texts that differ only in numbers, reply marks and punctuation
    sizes: NDArray[np.int64]  # how many shingles of each text are kept
    shingles: NDArray[np.uint32]  # of all texts, end to end

    @classmethod
    def of(cls, texts: Sequence[Text], wordings: Wordings) -> "Fingerprints":
        hashes, sizes, shingles = wordings.hashes.copy(), wordings.sizes, wordings.shingles
        vague = np.flatnonzero(hashes == 0)  # such as "error 404", whose number is what it says
        hashes[vague] = source_hashes([texts[row] for row in vague.tolist()])[0]
        kept = np.minimum(sizes, MOST_SHINGLES)
        runs = np.stack([kept, sizes - kept], axis=1).ravel()  # of shingles to keep and to drop, in turn
        return cls(hashes, kept, shingles[np.repeat(np.tile([True, False], len(sizes)), runs)])

    @classmethod
    def joined(cls, parts: Sequence["Fingerprints"]) -> "Fingerprints":
        if len(parts) == 1:
            return parts[0]
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def templates(self) -> NDArray[np.uint64]:
        """A key for each text, equal for those that fill in the same template.

        A text's template is the set of its shingles that many rows have. It counts if it is at least half of the
        text and leaves only a few words over. Any other text's key is its wording.
        """
        common = KeySet(_repeated(self.shingles, COMMON_ROWS)).has(self.shingles)
        shared = self._sums(common, np.uint8).astype(np.int64)
        own = self.sizes - shared
        templated = (shared >= LEAST_SHARED_SHINGLES) & (own <= np.minimum(shared, MOST_OWN_SHINGLES))
        sums = self._sums(self.shingles * common, np.uint64)  # a hash of the set
        return np.where(templated, sums, self.wordings)

    def _sums(self, values: Array, dtype: type) -> Array:
        """For each text, the sum of a value for each of its shingles."""
        sums: Array = np.zeros(len(self.sizes), dtype)
        filled = self.sizes > 0
        sums[filled] = np.add.reduceat(values, offsets(self.sizes)[:-1][filled], dtype=dtype)
        return sums


def _repeated(values: Array, times: int) -> Array:
    """The distinct values that occur at least so many times, which must be 2 or more."""
    ordered = np.sort(values)
    is_first = np.append(True, ordered[1:] != ordered[:-1])[: 1 - times]
    return np.asarray(ordered[: 1 - times][is_first & (ordered[times - 1 :] == ordered[: 1 - times])])


def copies_among(keys: Array, others: Array) -> NDArray[np.int64]:
    """For each of `keys`, how many of `others` equal it."""
    ordered, order = np.sort(others), np.argsort(keys)
    wanted = keys[order]  # searching in order is several times faster
    copies = np.empty(len(keys), np.int64)
    copies[order] = np.searchsorted(ordered, wanted, side="right") - np.searchsorted(ordered, wanted, side="left")
    return copies


def first_of_each(keys: Array) -> NDArray[np.bool_]:
    """For each key, whether no earlier one equals it."""
    first = np.zeros(len(keys), bool)
    first[np.unique(keys, return_index=True)[1]] = True
    return first
