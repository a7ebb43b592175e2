"""The rule that keeps rare numbers out of a model: a feature with digits needs five source texts.

A model stores features as hashes, and a PIN has so few values that trying them all against the hashes finds it.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Rows
from textclf_cli.core.threads import ordered_map
from textclf_cli.data.contexts import MOST_QUOTING, quoted_numbers, without_numbers
from textclf_cli.data.inputs import Inputs
from textclf_cli.data.labelled_rows import LabelledRows
from textclf_cli.data.sources import LEAST_SOURCES
from textclf_cli.models.coverage import Coverage

HARMLESS_DIGITS = 2  # a word such as "mp3" or "24" tells no secret, unless its neighbours are known too
CODE_DIGITS = 3  # as in a status code; where most texts are numbers, every number is a code
RARE_NUMBERS_ONLY = (
    f"nothing is left to learn from: a model keeps a number only if {LEAST_SOURCES} different rows have it, "
    "lest it give away a PIN; add rows, or pass --tokenizer char"
)


class Numbers(NamedTuple):
    """Each occurrence, in some inputs, of a feature that has digits."""

    ids: NDArray[Any]
    rows: Rows  # among those inputs
    digits: NDArray[np.uint8]  # how many it has; an n-gram has the most possible


class NumberCensus:
    """Counts the sources of the features that have digits, by id."""

    def __init__(self, data: LabelledRows, coverage: Coverage, size: int) -> None:
        self.inputs = data.inputs
        self.is_numeric = coverage.symbols == "always"
        self.source_of = data.source_numbers
        # Rows that differ only in a code, such as log lines, can be one source however common the code is.
        # So for codes every row counts, unless it is an augmented copy.
        self.original_of = np.cumsum(data.originals | (np.diff(self.source_of, prepend=-1) != 0)) - 1
        self.occurrences = np.zeros(size, np.int32)
        self.owners = np.zeros(size, np.int32)  # how many sources, or for a code how many rows
        self.last_owner = np.full(size, -1, np.int32)
        self.quoting = np.zeros(size, np.int32)  # how many of those sources only repeat a number that another has
        self.in_passage = np.zeros(size, np.int32)  # how many have it only from a passage that very many sources have
        self.quotes = quoted_numbers(data.inputs.texts, self.source_of)
        self.is_quoting = np.bincount(self.source_of, self.quotes.repeating) > 0

    def count(self, find: Callable[[Inputs], Numbers], parts: Sequence[slice], jobs: int = 1) -> None:
        """Counts what `find` finds in each part of the rows. The parts must be in order."""

        def look(part: slice) -> tuple[Numbers, NDArray[np.bool_]]:
            inputs = self.inputs[part]
            found = find(inputs)
            in_passage = self._in_passage(found, find, inputs, self.quotes.holding[part])
            return found._replace(rows=found.rows + part.start), in_passage

        for found, in_passage in ordered_map(look, parts, jobs):
            self._add(*found, in_passage)

    def _in_passage(
        self, found: Numbers, find: Callable[[Inputs], Numbers], inputs: Inputs, holding: NDArray[np.bool_]
    ) -> NDArray[np.bool_]:
        """For each occurrence, whether its row would lack the feature but for the numbers of such a passage."""
        in_passage = holding[found.rows]
        if in_passage.any():
            rows = np.flatnonzero(holding)
            holders = inputs.take(rows)
            left = find(Inputs(without_numbers(holders.texts, self.quotes.widespread), holders.categories))
            in_passage &= ~np.isin(_pairs(found.ids, found.rows), _pairs(left.ids, rows[left.rows]))
        return in_passage

    def _add(self, ids: NDArray[Any], rows: Rows, digits: NDArray[np.uint8], in_passage: NDArray[np.bool_]) -> None:
        counted = digits > (CODE_DIGITS if self.is_numeric else HARMLESS_DIGITS)
        ids, rows, digits, in_passage = ids[counted], rows[counted], digits[counted], in_passage[counted]
        is_code = (digits <= CODE_DIGITS) | self.is_numeric
        owners = np.where(is_code, self.original_of[rows], self.source_of[rows])
        pairs, firsts, repeats = np.unique(_pairs(ids, owners), return_index=True, return_counts=True)
        quotes = ~is_code[firsts] & self.is_quoting[self.source_of[rows[firsts]]]
        ids, owners = pairs >> 32, (pairs & 0xFFFFFFFF).astype(np.int32)
        np.add.at(self.occurrences, ids, repeats.astype(np.int32))
        is_new = self.last_owner[ids] != owners
        np.add.at(self.owners, ids, is_new.astype(np.int32))
        np.add.at(self.quoting, ids, (is_new & quotes).astype(np.int32))
        np.add.at(self.in_passage, ids, (is_new & (in_passage & ~is_code)[firsts]).astype(np.int32))
        np.maximum.at(self.last_owner, ids, owners)

    def rare(self) -> NDArray[np.bool_]:
        """For each id: whether the feature must be left out."""
        rare = (self.owners > 0) & (self.owners <= MOST_QUOTING) & (self.owners - self.quoting < LEAST_SOURCES)
        return rare | (self.in_passage > 0) & (self.owners - self.in_passage + 1 < LEAST_SOURCES)


def _pairs(ids: NDArray[Any], owners: NDArray[Any]) -> NDArray[np.int64]:
    return np.asarray(ids.astype(np.int64) << 32 | owners)
