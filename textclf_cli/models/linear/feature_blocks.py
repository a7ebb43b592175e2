"""Finds, numbers and counts the features of a training set, a block of rows at a time."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Rows
from textclf_cli.core.csr import Csr
from textclf_cli.core.runtime import Runtime
from textclf_cli.core.threads import ordered_map, slices
from textclf_cli.data.inputs import Inputs
from textclf_cli.data.labelled_rows import LabelledRows
from textclf_cli.models.coverage import Coverage
from textclf_cli.models.linear.feature_spec import FeatureSpec
from textclf_cli.models.linear.vocabulary_kernel import Vocabulary
from textclf_cli.models.rare_numbers import NumberCensus, Numbers
from textclf_cli.text.features_kernel import Features
from textclf_cli.text.keys import Keys
from textclf_cli.text.numbers_kernel import number_keys

BLOCK_TOKENS = 1 << 16
COLLISION_ROWS = 20
BYTES_PER_KEY, BYTES_PER_CACHED_ID = 100, 24  # how much of --memory goes with each


class _NewWords(NamedTuple):
    """The words that first occur in one block, and where."""

    part: slice
    ids: NDArray[np.uint32]
    rows: Rows  # within the block
    positions: Rows  # among the row's features


class FeatureBlocks:
    """Iterates over the rows' feature ids, as one CSR matrix for each block of rows.

    The blocks are cached if they fit in memory. If not, each pass extracts their features again.
    """

    def __init__(self, data: LabelledRows, spec: FeatureSpec, stop_keys: Keys, runtime: Runtime) -> None:
        self.data, self.spec, self.stop_keys, self.runtime = data, spec, stop_keys, runtime
        self.parts = slices(data.lengths, BLOCK_TOKENS)
        capacity = 1 << ((runtime.memory // BYTES_PER_KEY).bit_length() - 1)  # rounded down to a power of two
        self.vocabulary = Vocabulary(capacity)
        self.pruned = False
        fits_in_memory = data.lengths.sum() * spec.ngrams * BYTES_PER_CACHED_ID <= runtime.memory
        self.cache: list[Csr] | None = [] if fits_in_memory else None
        for block in ordered_map(self._keys, self.parts, runtime.jobs):
            if len(self.vocabulary.keys) + min(len(block.ids), capacity // 4) > capacity:
                self._prune()
            self.vocabulary.number(block.ids)
            if self.cache is not None:
                self.cache.append(block)
            runtime.advance("Finding features", block.row_count / len(data.inputs))

    def _prune(self) -> None:
        """Drops the rarer half of the vocabulary, or more. Rows are shuffled, so what is rare so far is rare in all."""
        counts = self.vocabulary.counts
        min_count = 2
        while np.count_nonzero(counts >= min_count) > len(counts) // 2:
            min_count += (min_count + 3) // 4
        self.vocabulary.prune(min_count)
        self.cache = None  # its ids are out of date
        self.pruned = True

    def _features(self, spec: FeatureSpec, part: slice) -> Features:
        return spec.features(self.data.task.tokenizer, self.stop_keys, self.data.inputs[part])

    def _keys(self, part: slice) -> Csr:
        return Csr.from_sizes(*self._features(self.spec, part).all_keys())

    def __iter__(self) -> Iterator[Csr]:
        def extract_again(part: slice) -> Csr:
            block = self._keys(part)
            self.vocabulary.look_up(block.ids)
            self.runtime.advance("Numbering features", block.row_count / len(self.data.inputs))
            return block

        if self.cache is not None:
            return iter(self.cache)
        return ordered_map(extract_again, self.parts, self.runtime.jobs)

    def rare_numbers(self, spec: FeatureSpec, coverage: Coverage, counts: NDArray[Any]) -> NDArray[np.bool_]:
        """For each id, whether its feature has digits and too few sources. `counts` has each id's occurrences."""

        def find(inputs: Inputs) -> Numbers:
            features = spec.features(self.data.task.tokenizer, self.stop_keys, inputs, traced=True)
            sizes, ids, digits = number_keys(features)
            self.vocabulary.look_up(ids)
            rows = np.repeat(np.arange(len(inputs)), sizes)
            in_vocabulary = ids < len(counts)
            return Numbers(ids[in_vocabulary], rows[in_vocabulary], digits[in_vocabulary])

        census = NumberCensus(self.data, coverage, len(counts))
        census.count(find, self.parts, self.runtime.jobs)
        # A key that is much commoner than that belongs to an ordinary feature too, by a hash collision.
        return census.rare() & (counts < census.occurrences + COLLISION_ROWS)

    def subwords(
        self, spec: FeatureSpec, is_word: NDArray[np.bool_], counts: NDArray[np.int32]
    ) -> tuple[NDArray[np.uint32], Csr]:
        """The ids of all words, and a row of subword keys for each."""

        def extract(new: _NewWords) -> tuple[Any, Any, Any]:
            sizes, keys = self._features(spec, new.part).all_subwords(new.rows, new.positions, counts[new.ids])
            return new.ids, sizes, keys

        by_block = ordered_map(extract, self._new_words(is_word), self.runtime.jobs)
        words, sizes, keys = map(np.concatenate, zip(*by_block, strict=True))
        return words, Csr.from_sizes(sizes, keys)

    def _new_words(self, is_word: NDArray[np.bool_]) -> Iterator[_NewWords]:
        """Finds where each word first occurs. A key is a hash, so only the text has the word's letters."""
        unseen = np.append(is_word, False)  # the last stands for all ids past the vocabulary
        for part, block in zip(self.parts, self, strict=True):
            entries = np.flatnonzero(unseen.take(block.ids, mode="clip"))
            entries = np.sort(entries[np.unique(block.ids[entries], return_index=True)[1]])
            unseen[block.ids[entries]] = False
            rows = np.searchsorted(block.starts[1:], entries, side="right")
            yield _NewWords(part, block.ids[entries], rows, entries - block.starts[rows])
