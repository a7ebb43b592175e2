"""The rule that keeps rare numbers out of a model: a feature with digits needs five source texts.

A model stores features as hashes, and a PIN has so few values that trying them all against the hashes finds it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from textclf_cli.models.architecture import TrainingSet
from textclf_cli.models.coverage import Coverage

LEAST_SOURCES = 5
HARMLESS_DIGITS = 2  # a word such as "mp3" or "24" tells no secret, unless its neighbours are known too
HARMLESS_DIGITS_IN_NUMERIC_DATA = 3  # where the texts are numbers, such as status codes
RARE_NUMBERS_ONLY = (
    f"nothing is left to learn from: a model keeps a number only if {LEAST_SOURCES} different rows have it, "
    "lest it give away a PIN; add rows, or pass --tokenizer char"
)


class NumberRule:
    """Whose count a row adds to, and how many digits a word may have without being counted."""

    def __init__(self, data: TrainingSet, coverage: Coverage) -> None:
        self.owners = data.source_numbers
        self.harmless_digits = HARMLESS_DIGITS
        if coverage.symbols == "always":
            # All rows with one code are duplicates, so they would be one source however common the code is.
            starts = data.originals | (np.diff(self.owners, prepend=-1) != 0)
            self.owners = np.cumsum(starts) - 1
            self.harmless_digits = HARMLESS_DIGITS_IN_NUMERIC_DATA


class SourceCounter:
    """Counts the sources of some features, by id. The rows must come in order, so that a source's are together."""

    def __init__(self, size: int) -> None:
        self.occurrences = np.zeros(size, np.int32)
        self.sources = np.zeros(size, np.int32)
        self.last_source = np.full(size, -1, np.int32)

    def add(self, ids: NDArray[Any], sources: NDArray[np.int64]) -> None:
        """Takes the id and the source of each occurrence."""
        pairs, repeats = np.unique(ids.astype(np.int64) << 32 | sources, return_counts=True)
        ids, sources = pairs >> 32, pairs & 0xFFFFFFFF
        np.add.at(self.occurrences, ids, repeats.astype(np.int32))
        np.add.at(self.sources, ids, (self.last_source[ids] != sources).astype(np.int32))
        np.maximum.at(self.last_source, ids, sources.astype(np.int32))

    def rare(self) -> NDArray[np.bool_]:
        """For each id: whether it occurred, but in too few sources."""
        return (self.sources > 0) & (self.sources < LEAST_SOURCES)
