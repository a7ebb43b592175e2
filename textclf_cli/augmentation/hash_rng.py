"""A counter-based random generator, keyed by a record's content, so that order, threads and sharding change nothing."""

from collections.abc import Sequence
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

Keys = NDArray[np.uint64]
Draws = NDArray[np.float64]


def branch(keys: Keys, by: str | int | NDArray[np.int64]) -> Keys:
    """Derives new keys, independent of the old ones and of those for any other `by`, with SplitMix64's mixer."""
    steps = by.astype(np.uint64) if isinstance(by, np.ndarray) else np.full(1, crc32(str(by).encode()), np.uint64)
    mixed = keys + (steps + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(mixed ^ mixed >> np.uint64(31), np.uint64)


def uniform(keys: Keys) -> Draws:
    """A uniform random number in [0, 1) for each key."""
    return np.asarray((keys >> np.uint64(11)).view(np.int64) * 2.0**-53, np.float64)


def pick(options: Sequence[str], draw: float) -> str:
    """The option that a uniform random number in [0, 1) selects."""
    return options[int(draw * len(options))]
