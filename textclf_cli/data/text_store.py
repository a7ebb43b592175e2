"""The texts of a training set: a list while they are few, and then a temporary file."""

import pickle
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.spill import SpillArray
from textclf_cli.io.fields import Text

OBJECT_BYTES = 64
ROWS_AT_ONCE = 512
MAPPED_BYTES = 1 << 16  # for the sake of one row, so scattered rows add up fast


class StoredTexts(Sequence[Text]):
    """Texts pickled in a temporary file. Only this process ever wrote the file, so unpickling it is safe."""

    def __init__(self, spill: SpillArray, starts: NDArray[np.int64]) -> None:
        self.spill = spill
        self.starts = starts

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, part: Any) -> Any:
        data = self.spill.values.data
        starts = np.atleast_1d(self.starts[part])
        texts = [pickle.loads(data[start:]) for start in starts.tolist()]  # a pickle knows its own end
        self.spill.release(at_once=len(np.unique(starts // MAPPED_BYTES)) > len(starts) / 2)
        return texts if isinstance(part, slice) else texts[0]

    def __iter__(self) -> Iterator[Text]:
        for at in range(0, len(self), ROWS_AT_ONCE):
            yield from self[at : at + ROWS_AT_ONCE]


def take(texts: Sequence[Any], rows: NDArray[np.int64]) -> Any:
    """Some rows of a list, or of stored texts, which stay on disk."""
    if isinstance(texts, StoredTexts):
        return StoredTexts(texts.spill, texts.starts[rows])
    return list(map(texts.__getitem__, rows.tolist()))


class TextStore:
    """Collects texts, and moves them to a temporary file whenever they take more than `room` bytes.

    Each roomful is written in order of rank, so that reading all by rank moves steadily through the file.
    """

    def __init__(self, room: int) -> None:
        self.room = room
        self.used = 0
        self.spill = SpillArray(np.uint8, 0)
        self.waiting: list[Text] = []
        self.ranks: list[NDArray[Any]] = []
        self.starts: list[NDArray[np.int64]] = []

    def extend(self, texts: Sequence[Text], ranks: NDArray[Any] | None = None) -> None:
        self.waiting += texts
        self.ranks.append(np.zeros(len(texts), np.uint64) if ranks is None else ranks)
        # A character takes up to two bytes in most scripts, and a ready-made token is an object.
        each = 2 if set(map(type, texts)) <= {str} else OBJECT_BYTES
        self.used += each * sum(map(len, texts)) + OBJECT_BYTES * len(texts)
        if self.used > self.room:
            self._write()

    def _write(self) -> None:
        order = np.argsort(np.concatenate(self.ranks), kind="stable")
        starts = np.empty(len(order), np.int64)
        for at in range(0, len(order), ROWS_AT_ONCE):
            rows = order[at : at + ROWS_AT_ONCE]
            pickles = list(map(pickle.dumps, take(self.waiting, rows)))
            sizes = np.fromiter(map(len, pickles), np.int64, len(rows))
            starts[rows] = self.spill.size + np.cumsum(sizes) - sizes
            self.spill.append(np.frombuffer(b"".join(pickles), np.uint8))
        self.starts.append(starts)
        self.waiting = []
        self.ranks = []
        self.used = 0

    def finish(self) -> Sequence[Text]:
        if not self.starts:
            return self.waiting
        if self.waiting:
            self._write()
        return StoredTexts(self.spill.finish(), np.concatenate(self.starts))
