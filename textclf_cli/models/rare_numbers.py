"""The rule that keeps rare numbers out of a model: a feature with digits needs five source texts.

A model stores features as hashes, and a PIN has so few values that trying them all against the hashes finds it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Rows
from textclf_cli.data.contexts import MOST_QUOTING, quoted_numbers
from textclf_cli.data.labelled_rows import LabelledRows
from textclf_cli.data.sources import LEAST_SOURCES
from textclf_cli.models.coverage import Coverage

HARMLESS_DIGITS = 2  # a word such as "mp3" or "24" tells no secret, unless its neighbours are known too
CODE_DIGITS = 3  # as in a status code; where most texts are numbers, every number is a code
IN_NGRAM = 255  # in place of a number of digits, as `number_keys` gives it
BITS = 64
RARE_NUMBERS_ONLY = (
    f"nothing is left to learn from: a model keeps a number only if {LEAST_SOURCES} different rows have it, "
    "lest it give away a PIN; add rows, or pass --tokenizer char"
)


class NumberCensus:
    """Counts the sources of the features that have digits, by id. The rows must come in order."""

    def __init__(self, data: LabelledRows, coverage: Coverage, size: int) -> None:
        self.is_numeric = coverage.symbols == "always"
        self.source_of = data.source_numbers
        # Rows that differ only in a code, such as log lines, can be one source however common the code is.
        # So for codes every row counts, unless it is an augmented copy.
        self.original_of = np.cumsum(data.originals | (np.diff(self.source_of, prepend=-1) != 0)) - 1
        self.occurrences = np.zeros(size, np.int32)
        self.owners = np.zeros(size, np.int32)  # how many sources, or for a code how many rows
        self.last_owner = np.full(size, -1, np.int32)
        self.quoting = np.zeros(size, np.int32)  # how many of those sources only repeat a number that another has
        quotes = quoted_numbers(data.inputs.texts, self.source_of)
        self.is_quoting = np.bincount(self.source_of, quotes.repeating) > 0
        self.passages = (
            _WidespreadPassages(quotes.widespread, len(self.is_quoting), size) if quotes.widespread else None
        )

    def add(self, ids: NDArray[Any], rows: Rows, digits: NDArray[np.uint8]) -> None:
        """Takes, for each occurrence, the feature's id, its row, and its digits (IN_NGRAM for an n-gram)."""
        counted = digits > (CODE_DIGITS if self.is_numeric else HARMLESS_DIGITS)
        ids, rows, digits = ids[counted], rows[counted], digits[counted]
        is_code = (digits <= CODE_DIGITS) | self.is_numeric
        owners = np.where(is_code, self.original_of[rows], self.source_of[rows])
        pairs, firsts, repeats = np.unique(ids.astype(np.int64) << 32 | owners, return_index=True, return_counts=True)
        quotes = ~is_code[firsts] & self.is_quoting[self.source_of[rows[firsts]]]
        ids, owners = pairs >> 32, (pairs & 0xFFFFFFFF).astype(np.int32)
        np.add.at(self.occurrences, ids, repeats.astype(np.int32))
        is_new = self.last_owner[ids] != owners
        np.add.at(self.owners, ids, is_new.astype(np.int32))
        np.add.at(self.quoting, ids, (is_new & quotes).astype(np.int32))
        np.maximum.at(self.last_owner, ids, owners)
        if self.passages:
            counts = is_new & ~is_code[firsts]
            self.passages.add(ids[counts], owners[counts], digits[firsts][counts] == IN_NGRAM)

    def rare(self) -> NDArray[np.bool_]:
        """For each id: whether the feature must be left out."""
        rare = (self.owners > 0) & (self.owners <= MOST_QUOTING) & (self.owners - self.quoting < LEAST_SOURCES)
        return rare | self.passages.features(self.owners) if self.passages else rare


class _WidespreadPassages:
    """Finds the features that could spell the number in a passage which very many sources have, such as a footer.

    Each such number has one bit of 64, so the bits that all sources of a feature share say which numbers it goes with.
    """

    def __init__(self, holders: list[Rows], sources: int, size: int) -> None:
        self.source_bits = np.zeros(sources, np.uint64)
        self.fewest = np.full(BITS, sources)  # for each bit, the fewest sources that a number with it has
        for number, held_by in enumerate(holders):
            self.source_bits[held_by] |= np.uint64(1 << number % BITS)
            self.fewest[number % BITS] = min(self.fewest[number % BITS], len(held_by))
        self.shared_bits = np.full(size, 2**BITS - 1, np.uint64)
        self.inside = np.zeros(size, np.int32)  # how many of a feature's sources have such a number
        self.is_ngram = np.zeros(size, bool)

    def add(self, ids: NDArray[Any], sources: NDArray[Any], is_ngram: NDArray[np.bool_]) -> None:
        """Takes each pair of a feature and a source once."""
        self.is_ngram[ids[is_ngram]] = True
        bits = self.source_bits[sources]
        np.bitwise_and.at(self.shared_bits, ids[bits != 0], bits[bits != 0])
        np.add.at(self.inside, ids[bits != 0], 1)

    def features(self, owners: NDArray[np.int32]) -> NDArray[np.bool_]:
        """For each id, whether it must be left out. A word that only some of a passage's sources have is not in it."""
        ids = np.flatnonzero((self.inside > 0) & (owners - self.inside < LEAST_SOURCES - 1))
        found = np.zeros(len(owners), bool)
        for bit, fewest in enumerate(self.fewest.tolist()):
            shares_bit = self.shared_bits[ids] & np.uint64(1 << bit) != 0
            found[ids] |= shares_bit & (self.is_ngram[ids] | (self.inside[ids] >= fewest))
        return found
