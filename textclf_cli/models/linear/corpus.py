"""A training set as rows of feature columns, with the features chosen from the data."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.models.architecture import Runtime, TrainingSet
from textclf_cli.models.linear.scorer import outputs
from textclf_cli.models.linear.vocabulary_kernel import Vocabulary, renumber
from textclf_cli.records.parallel import ordered_map, slices
from textclf_cli.text.features_kernel import Features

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

    keys: NDArray[np.uint32]  # of each column
    is_gram: NDArray[np.bool_]  # whether the column is a character n-gram
    least_rows: NDArray[np.float32]  # in fewer rows than this, a column is not learned
    rows: Lists
    words: Lists  # a word's own column, if it has one, then its character n-grams
    longest_row: int

    @cached_property
    def by_key(self) -> NDArray[np.int64]:
        return np.argsort(self.keys)

    @property
    def char_ngrams(self) -> bool:
        return len(self.words.starts) > 1


def build_corpus(data: TrainingSet, runtime: Runtime) -> Corpus:
    parts = slices(data.lengths, BLOCK_TOKENS)

    def features(part: slice) -> Features:
        return Features(data.task.tokenizer.scanner(data.texts[part]))

    vocabulary, blocks = Vocabulary(), []
    for sizes, keys in ordered_map(lambda part: features(part).all_keys(), parts, runtime.jobs):
        vocabulary.number(keys)
        blocks.append((sizes, keys))
        runtime.progress("Finding features", len(sizes) / len(data.texts))
    keys, counts = vocabulary.keys, vocabulary.counts
    is_word = keys & 1 == 1
    tokens = data.lengths.sum()
    small = tokens <= SMALL_DATA_TOKENS
    least_rows = np.full(len(keys), 1 if small else 2, np.float32)
    room = MOST_WEIGHTS // outputs(data.task)
    if not small and np.count_nonzero(is_word & (counts == 1)) < NEW_WORD_SHARE * tokens:
        kept, columns = _choose_columns(counts, least_rows, room)
        rows = _joined(blocks, columns, runtime)
        no_words = Lists(np.zeros(1, np.int64), np.zeros(1, np.uint32))
        return Corpus(keys[kept], np.zeros(len(kept), bool), least_rows[kept], rows, no_words, 0)

    sightings = zip(parts, _first_sightings(blocks, is_word), strict=True)
    spellings = list(ordered_map(lambda job: features(job[0]).all_spellings(*job[1]), sightings, runtime.jobs))
    return _with_spellings(vocabulary, blocks, spellings, least_rows, room, runtime)


def _first_sightings(blocks: list[Block], is_word: NDArray[np.bool_]) -> list[tuple[Any, Any]]:
    """For each block, the row and the place in it of each word that no earlier row holds."""
    sightings, highest = [], -1
    for sizes, ids in blocks:
        so_far = np.maximum.accumulate(np.concatenate([[highest], ids]))  # ids rise with first sight
        at = np.flatnonzero(so_far[1:] > so_far[:-1])
        at, highest = at[is_word[ids[at]]], so_far[-1]
        ends = np.cumsum(sizes)
        rows = np.searchsorted(ends, at, side="right")
        sightings.append((rows, at - (ends - sizes)[rows]))
    return sightings


def _with_spellings(
    vocabulary: Vocabulary,
    blocks: list[Block],
    spellings: list[Block],
    least_rows: NDArray[np.float32],
    room: int,
    runtime: Runtime,
) -> Corpus:
    plain_counts = vocabulary.counts.copy()
    words = np.flatnonzero(vocabulary.keys & 1)
    sizes, grams = map(np.concatenate, zip(*spellings, strict=True))
    vocabulary.number(grams)
    counts = np.bincount(grams, np.repeat(plain_counts[words], sizes), len(vocabulary.keys))
    counts[: len(plain_counts)] += plain_counts
    least_rows = np.concatenate([least_rows, np.full(len(counts) - len(least_rows), 2, np.float32)])
    kept, columns = _choose_columns(counts, least_rows, room)
    word_lists = _joined([(sizes + 1, np.insert(grams, np.cumsum(sizes) - sizes, words))], columns, runtime)
    columns[words] = len(kept) + np.arange(len(words))
    rows = _joined(blocks, columns, runtime)
    widths = np.concatenate([np.ones(len(kept), np.int64), np.diff(word_lists.starts)])
    longest = np.add.reduceat(widths[rows.items], rows.starts[:-1]).max()
    return Corpus(vocabulary.keys[kept], kept >= len(plain_counts), least_rows[kept], rows, word_lists, longest)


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
