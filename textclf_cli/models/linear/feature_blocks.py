"""The features of a training set, counted, and as blocks of their ids."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.runtime import Runtime
from textclf_cli.core.threads import ordered_map, slices
from textclf_cli.data.training_set import TrainingSet
from textclf_cli.models.coverage import Coverage
from textclf_cli.models.linear.feature_spec import FeatureSpec
from textclf_cli.models.linear.vocabulary_kernel import Vocabulary
from textclf_cli.models.rare_numbers import NumberCensus
from textclf_cli.text.keys import Keys
from textclf_cli.text.numbers_kernel import number_keys

BLOCK_TOKENS = 1 << 16
COLLISION_ROWS = 20
BYTES_A_KEY, BYTES_A_KEPT_ID = 100, 24  # how much of --memory goes with each

Block = tuple[NDArray[np.int64], NDArray[np.uint32]]  # the size of each list, and all items


class FeatureBlocks:
    """Blocks are kept if they fit in memory. If not, each pass finds their features again."""

    def __init__(self, data: TrainingSet, design: FeatureSpec, stop_keys: Keys, runtime: Runtime) -> None:
        self.data, self.design, self.stop_keys, self.runtime = data, design, stop_keys, runtime
        self.parts, room = slices(data.lengths, BLOCK_TOKENS), 1 << (runtime.memory // BYTES_A_KEY).bit_length() - 1
        self.vocabulary, self.pruned = Vocabulary(room), False
        small = data.lengths.sum() * design.ngrams * BYTES_A_KEPT_ID <= runtime.memory
        self.kept: list[Block] | None = [] if small else None
        for sizes, keys in ordered_map(self._keys, self.parts, runtime.jobs):
            if len(self.vocabulary.keys) + min(len(keys), room // 4) > room:
                self._prune()
            self.vocabulary.number(keys)
            if self.kept is not None:
                self.kept.append((sizes, keys))
            runtime.progress("Finding features", len(sizes) / len(data.inputs))

    def _prune(self) -> None:
        """Frees half the room or more. The rows are shuffled, so a key that is rare so far is rare in all."""
        counts, least = self.vocabulary.counts, 2
        while np.count_nonzero(counts >= least) > len(counts) // 2:
            least += (least + 3) // 4
        self.vocabulary.prune(least)
        self.kept, self.pruned = None, True

    def _features(self, design: FeatureSpec, part: slice, traced: bool = False) -> Any:
        return design.features(self.data.task.tokenizer, self.stop_keys, self.data.inputs[part], traced)

    def _keys(self, part: slice) -> Block:
        block: Block = self._features(self.design, part).all_keys()
        return block

    def __iter__(self) -> Iterator[Block]:
        def find_again(part: slice) -> Block:
            sizes, keys = self._keys(part)
            self.vocabulary.look_up(keys)
            self.runtime.progress("Numbering features", len(sizes) / len(self.data.inputs))
            return sizes, keys

        return ordered_map(find_again, self.parts, self.runtime.jobs) if self.kept is None else iter(self.kept)

    def rare_numbers(self, design: FeatureSpec, coverage: Coverage, counts: NDArray[Any]) -> NDArray[np.bool_]:
        """For each id, whether its feature has digits and too few sources. `counts` has each id's occurrences."""

        def find(part: slice) -> tuple[Any, Any, Any]:
            sizes, ids, digits = number_keys(self._features(design, part, traced=True))
            self.vocabulary.look_up(ids)
            rows, listed = part.start + np.repeat(np.arange(len(sizes)), sizes), ids < len(counts)
            return ids[listed], rows[listed], digits[listed]

        census = NumberCensus(self.data, coverage, len(counts))
        for found in ordered_map(find, self.parts, self.runtime.jobs):
            census.add(*found)
        # A key that is much commoner than that belongs to an ordinary feature too, by a hash collision.
        return census.rare() & (counts < census.occurrences + COLLISION_ROWS)

    def spellings(self, design: FeatureSpec, is_word: NDArray[np.bool_], counts: NDArray[np.int32]) -> tuple[Any, ...]:
        """The ids of the words, the number of keys that each one's spelling has, and those keys end to end."""
        unspelt = np.append(is_word, False)

        def first_sightings() -> Iterator[tuple[Any, ...]]:
            for part, (sizes, ids) in zip(self.parts, self, strict=True):
                at = np.flatnonzero(unspelt.take(ids, mode="clip"))
                at = np.sort(at[np.unique(ids[at], return_index=True)[1]])
                unspelt[ids[at]] = False
                ends = np.cumsum(sizes)
                rows = np.searchsorted(ends, at, side="right")
                yield part, ids[at], rows, at - (ends - sizes)[rows]

        def spell(sighting: tuple[Any, ...]) -> tuple[Any, ...]:
            part, words, rows, places = sighting
            return words, *self._features(design, part).all_spellings(rows, places, counts[words])

        return tuple(map(np.concatenate, zip(*ordered_map(spell, first_sightings(), self.runtime.jobs), strict=True)))
