"""Every label's score for every row, kept on disk when that is much, and read back a label at a time."""

import threading
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Floats
from textclf_cli.core.spill import SpillArray
from textclf_cli.io.label_values import Label

SCORES_IN_MEMORY = 1 << 22
MOST_SCORES = 500_000_000  # which take 2 GB of disk
LOWEST = -np.inf  # for a row that has no score


class ScoreTable:
    """A table of rows by labels. Threads may append to it at once; the first reading ends the appending.

    `is_whole` says that these are all the labels that the model knows.
    """

    def __init__(self, labels: Sequence[Label], is_whole: bool) -> None:
        self.labels = list(labels)
        self.is_whole = is_whole
        self.rows = 0
        self._spill = SpillArray(np.float32, room=4 * SCORES_IN_MEMORY)
        self._block_sizes: list[int] = []
        self._lock = threading.Lock()

    @property
    def overflowed(self) -> bool:
        """Whether it was given too many scores to keep. It cannot then be read."""
        return self.rows * len(self.labels) > MOST_SCORES

    def append(self, scores: NDArray[Any]) -> range:
        """Adds some rows, and returns their numbers."""
        by_label = np.ascontiguousarray(scores.T, np.float32)
        with self._lock:
            self.rows += len(scores)
            if not self.overflowed:
                self._spill.append(by_label)
                self._block_sizes.append(len(scores))
            return range(self.rows - len(scores), self.rows)

    def columns(self) -> Iterator[Floats]:
        """Each label's scores in turn."""
        step = max(1, SCORES_IN_MEMORY // max(self.rows, 1))
        for first in range(0, len(self.labels), step):
            yield from np.concatenate([block[first : first + step].copy() for block in self._each_block()], axis=1)

    def likeliest(self, count: int) -> NDArray[np.int32]:
        """For each row, the columns of its `count` highest scores, highest first. A row with no scores has -1."""
        parts = []
        for block in self._each_block():
            order = np.argsort(-block.T, axis=1, kind="stable")[:, :count]
            parts.append(np.where(block.max(axis=0)[:, None] > LOWEST, order, -1).astype(np.int32))
        return np.concatenate(parts)

    def _each_block(self) -> Iterator[Floats]:
        """What each `append` stored, as labels by rows. The pages that were read do not stay in memory."""
        values, start = self._values, 0
        for rows in self._block_sizes:
            end = start + rows * len(self.labels)
            yield values[start:end].reshape(len(self.labels), rows)
            self._spill.release(at_once=True)
            start = end

    @cached_property
    def _values(self) -> Floats:
        return self._spill.finish().values
