"""Finds the rows of traffic that are one message sent again, or one template filled in again."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.csr import positions_in_rows
from textclf_cli.data.inputs import source_hashes
from textclf_cli.data.shingles import read_wordings
from textclf_cli.io.fields import Text

MOST_SHINGLES = 64  # kept of a text, from its start
COMMON_ROWS = 5  # a shingle that is in so many rows may be part of a template
LEAST_SHARED_SHINGLES = 3
MOST_OWN_SHINGLES = 9  # a word that is filled in changes three

Array = NDArray[Any]


class Fingerprints(NamedTuple):
    """What is kept of some texts to tell which are alike. A shingle is a hashed run of a few words."""

    wordings: NDArray[np.uint64]  # equal for texts that differ only in numbers, reply marks and punctuation
    sizes: NDArray[np.int64]  # how many shingles of each text are kept
    shingles: NDArray[np.uint32]  # of all texts, end to end

    @classmethod
    def of(cls, texts: Sequence[Text]) -> "Fingerprints":
        hashes, sizes, shingles = read_wordings(texts)
        vague = np.flatnonzero(hashes == 0)  # such as "error 404", whose number is what it says
        hashes[vague] = source_hashes([texts[row] for row in vague.tolist()])[0]
        positions = positions_in_rows(sizes)
        return cls(hashes, np.minimum(sizes, MOST_SHINGLES), shingles[positions < MOST_SHINGLES])

    @classmethod
    def joined(cls, parts: Sequence["Fingerprints"]) -> "Fingerprints":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def templates(self) -> NDArray[np.uint64]:
        """A key for each text, equal for those that fill in the same template.

        A text's template is the set of its shingles that many rows have. It counts if it is at least half of the
        text and leaves only a few words over. Any other text's key is its wording.
        """
        rows = len(self.sizes)
        _, kinds, counts = np.unique(self.shingles, return_inverse=True, return_counts=True)
        common = counts[kinds] >= COMMON_ROWS
        owners = np.repeat(np.arange(rows), self.sizes)[common]
        shared = np.bincount(owners, minlength=rows)
        own = self.sizes - shared
        templated = (shared >= LEAST_SHARED_SHINGLES) & (own <= np.minimum(shared, MOST_OWN_SHINGLES))
        sums = np.bincount(owners, self.shingles[common], rows).astype(np.uint64)  # a hash of the set
        return np.where(templated, sums, self.wordings)


def copies_among(keys: Array, others: Array) -> NDArray[np.int64]:
    """For each of `keys`, how many of `others` equal it."""
    ordered = np.sort(others)
    return np.searchsorted(ordered, keys, side="right") - np.searchsorted(ordered, keys, side="left")


def first_of_each(keys: Array) -> NDArray[np.bool_]:
    """For each key, whether no earlier one equals it."""
    first = np.zeros(len(keys), bool)
    first[np.unique(keys, return_index=True)[1]] = True
    return first
