"""A training set as rows of feature columns, with the features chosen from the data."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from textclf_cli.core.runtime import Runtime
from textclf_cli.core.spill import SpillArray
from textclf_cli.core.threads import ordered_map
from textclf_cli.data.training_set import TrainingSet
from textclf_cli.errors import DataError
from textclf_cli.models.coverage import Coverage
from textclf_cli.models.linear.feature_blocks import Block, FeatureBlocks
from textclf_cli.models.linear.feature_spec import FeatureSpec
from textclf_cli.models.linear.scorer import outputs
from textclf_cli.models.linear.settings import FeatureSettings
from textclf_cli.models.linear.vocabulary_kernel import renumber
from textclf_cli.models.rare_numbers import RARE_NUMBERS_ONLY
from textclf_cli.text.keys import Keys, word_keys
from textclf_cli.text.stop_words import STOP_WORDS
from textclf_cli.text.vocabulary import read_vocabulary

# Character n-grams help small data, and data in which many words are seen just once. Otherwise they
# make training several times slower for nothing.
SMALL_DATA_TOKENS = 1_500_000
NEW_WORD_SHARE = 0.03
# How much of --memory goes with each of these. The rarest features make way.
BYTES_A_ROW, BYTES_A_COLUMN, BYTES_A_DENSE_WEIGHT = 350, 400, 28


class Lists(NamedTuple):
    """List i is `items[starts[i] : starts[i + 1]]`."""

    starts: NDArray[np.int64]
    items: NDArray[np.uint32]


@dataclass(frozen=True)
class Corpus:
    """An entry of a row is a column, or `len(keys) + w`, which stands for all the columns of word w."""

    design: FeatureSpec
    stop_keys: Keys
    keys: Keys  # of each column
    is_gram: NDArray[np.bool_]  # whether the column is part of words' spellings
    least_rows: NDArray[np.float32]  # in fewer rows than this, a column is not learned
    rows: Lists
    words: Lists  # a word's own column, if it has one, then its spelling: character n-grams, frequency
    longest_row: int
    spill: SpillArray  # holds the rows
    coverage: Coverage

    @cached_property
    def by_key(self) -> NDArray[np.int64]:
        return np.argsort(self.keys)

    @property
    def counted(self) -> bool:
        return self.design.counted


def build_corpus(
    data: TrainingSet, settings: FeatureSettings, positional: bool, sparse: bool, runtime: Runtime
) -> Corpus:
    counted = settings.values != "binary"
    design = FeatureSpec(
        settings.ngrams, counted, positional, False, settings.length_feature, settings.frequency_feature
    )
    stop_words = (
        []
        if not settings.stop_words
        else STOP_WORDS
        if settings.stop_words == "english"
        else read_vocabulary(settings.stop_words)
    )
    stop_keys = np.unique(word_keys(data.task.tokenizer, list(stop_words)))
    blocks = FeatureBlocks(data, design, stop_keys, runtime)
    vocabulary = blocks.vocabulary
    counts, is_word = vocabulary.counts.copy(), vocabulary.keys & 1 == 1
    small = data.lengths.sum() * data.unique_fraction <= SMALL_DATA_TOKENS
    least = settings.min_count or (1 if small else 2)
    if not (counts >= least).any():
        raise DataError("no feature is left; lower --min-count, or drop --stop-words")
    many_new = np.count_nonzero(is_word & (counts == 1)) >= NEW_WORD_SHARE * data.lengths.sum()
    helpful = small or (many_new and not sparse and not blocks.pruned)
    design = replace(design, char_ngrams=bool(helpful) if settings.char_ngrams is None else settings.char_ngrams)
    free = max(runtime.memory - BYTES_A_ROW * len(data.inputs), runtime.memory // 4)
    room = free // (BYTES_A_COLUMN + BYTES_A_DENSE_WEIGHT * (1 if sparse else outputs(data.task)))
    coverage = Coverage.of(data)
    if not (design.char_ngrams or design.frequency) or not is_word.any():
        wanted = (counts >= least) & ~blocks.rare_numbers(design, coverage, counts)
        kept, columns = _choose_columns(counts, wanted, room)
        del counts, is_word, wanted
        rows, spill = _joined(blocks, columns, runtime, on_disk=blocks.kept is None)
        no_words, least_rows = Lists(np.zeros(1, np.int64), np.zeros(1, np.uint32)), np.full(len(kept), least, "f")
        is_gram = np.zeros(len(kept), bool)
        return Corpus(design, stop_keys, vocabulary.keys[kept], is_gram, least_rows, rows, no_words, 0, spill, coverage)

    words, sizes, grams = blocks.spellings(design, is_word, counts)
    vocabulary.number(grams)
    gram_counts = np.bincount(grams, np.repeat(counts[words], sizes), len(vocabulary.keys))[len(counts) :]
    least_rows = np.repeat(np.array([least, settings.min_count or 2], np.float32), [len(counts), len(gram_counts)])
    all_counts = np.concatenate([counts, gram_counts])
    wanted = (all_counts >= least_rows) & ~blocks.rare_numbers(design, coverage, all_counts)
    kept, columns = _choose_columns(all_counts, wanted, room)
    spelt = sizes + 1, np.insert(grams, np.cumsum(sizes) - sizes, words)
    word_lists = _joined([spelt], columns, runtime, on_disk=False)[0]
    columns[words] = len(kept) + np.arange(len(words))
    rows, spill = _joined(blocks, columns, runtime, on_disk=blocks.kept is None)
    widths = np.concatenate([np.ones(len(kept), np.int64), np.diff(word_lists.starts)])
    longest = 0
    for part in blocks.parts:
        bounds = rows.starts[part.start : part.stop + 1]
        totals = np.concatenate([[0], np.cumsum(widths[rows.items[bounds[0] : bounds[-1]]])])
        longest = max(longest, np.diff(totals[bounds - bounds[0]]).max())
        spill.release()
    keys, is_gram = vocabulary.keys[kept], kept >= len(counts)
    return Corpus(design, stop_keys, keys, is_gram, least_rows[kept], rows, word_lists, longest, spill, coverage)


def _choose_columns(
    counts: NDArray[Any], wanted: NDArray[np.bool_], room: int
) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    """The ids that become columns, and each id's column or -1. Common ones sit together, in cache."""
    kept = np.flatnonzero(wanted)
    if not len(kept):
        raise DataError(RARE_NUMBERS_ONLY)
    rarity = -np.minimum(counts[kept], 0x7FFF).astype(np.int16)  # NumPy sorts 16 bits in linear time
    kept = kept[np.argsort(rarity, kind="stable")[:room]]
    columns = np.full(len(counts), -1, np.int32)
    columns[kept] = np.arange(len(kept))
    return kept, columns


def _joined(
    blocks: Iterable[Block], columns: NDArray[np.int32], runtime: Runtime, on_disk: bool
) -> tuple[Lists, SpillArray]:
    """Spoils the blocks. A spare item at the end keeps every start a valid index."""
    spill, sizes = SpillArray(np.uint32, 0 if on_disk else runtime.memory), [np.zeros(1, np.int64)]
    for left, items in ordered_map(
        lambda block: (block[0], block[1][: renumber(*block, columns)]), blocks, runtime.jobs
    ):
        sizes.append(left)
        spill.append(items)
    spill.append(np.zeros(1))
    return Lists(np.cumsum(np.concatenate(sizes)), spill.finish().values), spill
