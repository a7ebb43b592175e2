"""Holds the wordings and shingles of a collection of texts, on disk if they are many."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Rows
from textclf_cli.core.csr import positions_in_rows
from textclf_cli.core.spill import SpillArray
from textclf_cli.data.shingles import Wordings

DEFAULT_ROOM = 1 << 26  # bytes of shingles, and of signatures, before they move to a temporary file
TEXTS_AT_ONCE = 4096
MOST_SHINGLES = 64  # that `first_shingles` reads of a text
COMMON_FRACTION = 0.02
NEVER_COMMON = 8

Hashes = NDArray[np.uint64]


class Shingled(NamedTuple):
    """Texts as their wording hashes, and the places of their shingles in `spill`."""

    wordings: Hashes
    cores: Hashes
    starts: Rows
    ends: Rows
    spill: SpillArray

    def take(self, rows: Rows) -> "Shingled":
        return Shingled(self.wordings[rows], self.cores[rows], self.starts[rows], self.ends[rows], self.spill)

    def first_shingles(self) -> tuple[Rows, NDArray[np.uint32]]:
        """The text and the value of each shingle, up to MOST_SHINGLES for a text."""
        sizes = np.minimum(self.ends - self.starts, MOST_SHINGLES)
        owners = np.repeat(np.arange(len(sizes)), sizes)
        shingles = self.spill.values[self.starts[owners] + positions_in_rows(sizes)]
        self.spill.release()
        return owners, shingles


class ShingleStore:
    """Collects the wordings of one batch after another."""

    def __init__(self, room: int = DEFAULT_ROOM) -> None:
        self.spill = SpillArray(np.uint32, room)
        self.hashes, self.cores, self.sizes = (
            [np.zeros(0, np.uint64)],
            [np.zeros(0, np.uint64)],
            [np.zeros(0, np.int64)],
        )

    def extend(self, wordings: Wordings) -> None:
        self.hashes.append(wordings.hashes)
        self.cores.append(wordings.cores)
        self.sizes.append(wordings.sizes)
        self.spill.append(wordings.shingles)

    def finish(self) -> Shingled:
        sizes = np.concatenate(self.sizes)
        ends = np.cumsum(sizes)
        return Shingled(
            np.concatenate(self.hashes), np.concatenate(self.cores), ends - sizes, ends, self.spill.finish()
        )


def most_sharing(distinct_texts: int, limit: int) -> int:
    """How many texts may share something before it is common to the collection: a fiftieth, within bounds."""
    return min(max(int(distinct_texts * COMMON_FRACTION), NEVER_COMMON), limit)
