"""A training set as rows of feature columns, with the features chosen from the data."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from textclf_cli.errors import DataError
from textclf_cli.models.architecture import Runtime, TrainingSet
from textclf_cli.models.linear.scorer import outputs
from textclf_cli.models.linear.settings import FeatureSettings
from textclf_cli.models.linear.vocabulary_kernel import Vocabulary, renumber
from textclf_cli.records.parallel import ordered_map, slices
from textclf_cli.text.design import Design, Keys, word_keys
from textclf_cli.text.stop_words import STOP_WORDS
from textclf_cli.text.vocabulary import read_vocabulary

# Character n-grams help small data, and data in which many words are seen just once. Otherwise they
# make training several times slower for nothing.
SMALL_DATA_TOKENS = 1_500_000
NEW_WORD_SHARE = 0.03
MOST_WEIGHTS = 1 << 26  # features times labels in training; the rarest features make way
BLOCK_TOKENS = 1 << 16


class Lists(NamedTuple):
    """List i is `items[starts[i] : starts[i + 1]]`."""

    starts: NDArray[np.int64]
    items: NDArray[np.uint32]


Block = tuple[NDArray[np.int64], NDArray[np.uint32]]  # the size of each list, and all items


@dataclass(frozen=True)
class Corpus:
    """An entry of a row is a column, or `len(keys) + w`, which stands for all the columns of word w."""

    design: Design
    stop_keys: Keys
    keys: Keys  # of each column
    is_gram: NDArray[np.bool_]  # whether the column is part of words' spellings
    least_rows: NDArray[np.float32]  # in fewer rows than this, a column is not learned
    rows: Lists
    words: Lists  # a word's own column, if it has one, then its spelling: character n-grams, frequency
    longest_row: int

    @cached_property
    def by_key(self) -> NDArray[np.int64]:
        return np.argsort(self.keys)

    @property
    def counted(self) -> bool:
        return self.design.counted


def build_corpus(data: TrainingSet, settings: FeatureSettings, positional: bool, runtime: Runtime) -> Corpus:
    counted = settings.values != "binary"
    design = Design(settings.ngrams, counted, positional, False, settings.length_feature, settings.frequency_feature)
    stop_words = (
        []
        if not settings.stop_words
        else STOP_WORDS
        if settings.stop_words == "english"
        else read_vocabulary(settings.stop_words)
    )
    stop_keys = np.unique(word_keys(data.task.tokenizer, list(stop_words)))
    parts = slices(data.lengths, BLOCK_TOKENS)

    def features(part: slice) -> Any:
        return design.features(data.task.tokenizer, stop_keys, data.inputs[part])

    vocabulary, blocks = Vocabulary(), []
    for sizes, keys in ordered_map(lambda part: features(part).all_keys(), parts, runtime.jobs):
        vocabulary.number(keys)
        blocks.append((sizes, keys))
        runtime.progress("Finding features", len(sizes) / len(data.inputs))
    counts, is_word = vocabulary.counts.copy(), vocabulary.keys & 1 == 1
    small = data.lengths.sum() * data.novelty <= SMALL_DATA_TOKENS
    least_rows = np.full(len(counts), settings.min_count or (1 if small else 2), np.float32)
    if not (counts >= least_rows).any():
        raise DataError("no feature is left; lower --min-count, or drop --stop-words")
    helpful = small or np.count_nonzero(is_word & (counts == 1)) >= NEW_WORD_SHARE * data.lengths.sum()
    design = replace(design, char_ngrams=bool(helpful) if settings.char_ngrams is None else settings.char_ngrams)
    room = MOST_WEIGHTS // outputs(data.task)
    if not (design.char_ngrams or design.frequency) or not is_word.any():
        kept, columns = _choose_columns(counts, least_rows, room)
        rows, no_words = _joined(blocks, columns, runtime), Lists(np.zeros(1, np.int64), np.zeros(1, np.uint32))
        is_gram = np.zeros(len(kept), bool)
        return Corpus(design, stop_keys, vocabulary.keys[kept], is_gram, least_rows[kept], rows, no_words, 0)

    sightings = zip(parts, _first_sightings(blocks, is_word, counts), strict=True)
    spellings = ordered_map(lambda job: features(job[0]).all_spellings(*job[1]), sightings, runtime.jobs)
    sizes, grams = map(np.concatenate, zip(*spellings, strict=True))
    vocabulary.number(grams)
    words = np.flatnonzero(is_word)
    gram_counts = np.bincount(grams, np.repeat(counts[words], sizes), len(vocabulary.keys))[len(counts) :]
    least_rows = np.concatenate([least_rows, np.full(len(gram_counts), settings.min_count or 2, np.float32)])
    kept, columns = _choose_columns(np.concatenate([counts, gram_counts]), least_rows, room)
    word_lists = _joined([(sizes + 1, np.insert(grams, np.cumsum(sizes) - sizes, words))], columns, runtime)
    columns[words] = len(kept) + np.arange(len(words))
    rows = _joined(blocks, columns, runtime)
    widths = np.concatenate([np.ones(len(kept), np.int64), np.diff(word_lists.starts)])
    longest = np.add.reduceat(widths[rows.items], rows.starts[:-1]).max()
    return Corpus(
        design, stop_keys, vocabulary.keys[kept], kept >= len(counts), least_rows[kept], rows, word_lists, longest
    )


def _first_sightings(
    blocks: list[Block], is_word: NDArray[np.bool_], counts: NDArray[np.int32]
) -> list[tuple[Any, ...]]:
    """For each block, the row, the place in it and the count of each word that no earlier row holds."""
    sightings, highest = [], -1
    for sizes, ids in blocks:
        so_far = np.maximum.accumulate(np.concatenate([[highest], ids]))  # ids rise with first sight
        at = np.flatnonzero(so_far[1:] > so_far[:-1])
        at, highest = at[is_word[ids[at]]], so_far[-1]
        ends = np.cumsum(sizes)
        rows = np.searchsorted(ends, at, side="right")
        sightings.append((rows, at - (ends - sizes)[rows], counts[ids[at]]))
    return sightings


def _choose_columns(
    counts: NDArray[Any], least_rows: NDArray[np.float32], room: int
) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    """The ids that become columns, and each id's column or -1. Common ones sit together, in cache."""
    kept = np.flatnonzero(counts >= least_rows)
    rarity = -np.minimum(counts[kept], 0x7FFF).astype(np.int16)  # NumPy sorts 16 bits in linear time
    kept = kept[np.argsort(rarity, kind="stable")[:room]]
    columns = np.full(len(counts), -1, np.int32)
    columns[kept] = np.arange(len(kept))
    return kept, columns


def _joined(blocks: list[Block], columns: NDArray[np.int32], runtime: Runtime) -> Lists:
    """Consumes the blocks. A spare item at the end keeps every start a valid index."""
    left = list(ordered_map(lambda block: block[1][: renumber(*block, columns)], blocks, runtime.jobs))
    starts = np.cumsum(np.concatenate([[0], *(sizes for sizes, _ in blocks)]))
    blocks.clear()
    return Lists(starts, np.concatenate([*left, np.zeros(1, np.uint32)]))
