"""A training set as a sparse matrix of rows by features, with the features chosen from the data."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from textclf_cli.core.csr import Csr, offsets, row_sums
from textclf_cli.core.runtime import Runtime
from textclf_cli.core.spill import SpillArray
from textclf_cli.core.threads import ordered_map
from textclf_cli.data.labelled_rows import LabelledRows
from textclf_cli.errors import DataError
from textclf_cli.models.coverage import Coverage
from textclf_cli.models.linear.feature_blocks import FeatureBlocks
from textclf_cli.models.linear.feature_spec import FeatureSpec
from textclf_cli.models.linear.scorer import output_count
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
SHORT_TEXT_TOKENS = 100  # with hundreds of labels and longer texts, they do harm and take most of the time
# How much of --memory goes with each of these. The rarest features make way.
BYTES_A_ROW, BYTES_A_COLUMN, BYTES_A_DENSE_WEIGHT = 350, 400, 28


@dataclass(frozen=True)
class Corpus:
    """The feature matrix of a training set, which all fits on it use.

    A word's *subwords* are the features that it brings along: its character n-grams and its frequency bucket. They
    are stored once, in `words`. An entry of `rows` is then a column, or `len(keys) + w` for all the columns of word w.
    """

    spec: FeatureSpec
    stop_keys: Keys
    keys: Keys  # of each column
    is_subword: NDArray[np.bool_]  # for each column
    min_rows: NDArray[np.float32]  # in fewer rows than this, a column is not learned
    rows: Csr
    words: Csr  # a word's own column, if it has one, then its subwords'; no rows in a corpus without subwords
    longest_row: int  # in columns, once its words are expanded; 0 in a corpus without subwords
    spill: SpillArray  # holds the ids of `rows`
    coverage: Coverage

    @cached_property
    def by_key(self) -> NDArray[np.int64]:
        """The columns in ascending order of key."""
        return np.argsort(self.keys)


def build_corpus(
    data: LabelledRows, settings: FeatureSettings, runtime: Runtime, *, positional: bool, sparse: bool
) -> Corpus:
    """Counts the features, keeps those that are common enough and fit in memory, and lists each row's."""
    spec = FeatureSpec(
        ngrams=settings.ngrams,
        counted=settings.values in ("count", "tfidf"),
        sublinear=settings.values == "sublinear",
        positional=positional,
        length=settings.length_feature,
        frequency=settings.frequency_feature,
    )
    stop_keys = np.unique(word_keys(data.task.tokenizer, _stop_words(settings.stop_words)))
    blocks = FeatureBlocks(data, spec, stop_keys, runtime)
    small = bool(data.lengths.sum() * data.unique_fraction <= SMALL_DATA_TOKENS)
    min_count = settings.min_count or (1 if small else 2)
    if not (blocks.vocabulary.counts >= min_count).any():
        raise DataError("no feature is left; lower --min-count, or drop --stop-words")

    char_ngrams = settings.char_ngrams
    if char_ngrams is None:
        if sparse:
            char_ngrams = small and bool(data.lengths.mean() <= SHORT_TEXT_TOKENS)
        else:
            char_ngrams = small or (not blocks.pruned and _has_many_new_words(blocks))
    spec = replace(spec, char_ngrams=char_ngrams)

    free_bytes = max(runtime.memory - BYTES_A_ROW * len(data.inputs), runtime.memory // 4)
    weights_per_column = 1 if sparse else output_count(data.task)
    max_columns = free_bytes // (BYTES_A_COLUMN + BYTES_A_DENSE_WEIGHT * weights_per_column)
    if spec.has_subwords and _is_word(blocks).any():
        return _corpus_with_subwords(blocks, spec, max_columns, min_count, min_subword_count=settings.min_count or 2)
    return _corpus_without_subwords(blocks, spec, max_columns, min_count)


def _stop_words(option: str | None) -> Sequence[str]:
    if not option:
        return []
    return list(STOP_WORDS) if option == "english" else read_vocabulary(option)


def _is_word(blocks: FeatureBlocks) -> NDArray[np.bool_]:
    """For each id, whether it is a single token's. Only those have odd keys."""
    return np.asarray(blocks.vocabulary.keys & 1 == 1)


def _has_many_new_words(blocks: FeatureBlocks) -> bool:
    seen_once = np.count_nonzero(_is_word(blocks) & (blocks.vocabulary.counts == 1))
    return bool(seen_once >= NEW_WORD_SHARE * blocks.data.lengths.sum())


def _corpus_without_subwords(blocks: FeatureBlocks, spec: FeatureSpec, max_columns: int, min_count: int) -> Corpus:
    counts = blocks.vocabulary.counts
    coverage = Coverage.of(blocks.data)
    wanted = (counts >= min_count) & ~blocks.rare_numbers(spec, coverage, counts)
    kept, column_of = _choose_columns(counts, wanted, max_columns)
    rows, spill = _stack(blocks, column_of, blocks.runtime, on_disk=blocks.cache is None)
    return Corpus(
        spec=spec,
        stop_keys=blocks.stop_keys,
        keys=blocks.vocabulary.keys[kept],
        is_subword=np.zeros(len(kept), bool),
        min_rows=np.full(len(kept), min_count, np.float32),
        rows=rows,
        words=Csr(offsets([]), np.zeros(1, np.uint32)),
        longest_row=0,
        spill=spill,
        coverage=coverage,
    )


def _corpus_with_subwords(
    blocks: FeatureBlocks, spec: FeatureSpec, max_columns: int, min_count: int, min_subword_count: int
) -> Corpus:
    vocabulary = blocks.vocabulary
    counts = vocabulary.counts.copy()
    coverage = Coverage.of(blocks.data)
    words, subwords = blocks.subwords(spec, _is_word(blocks), counts)

    # Subwords get the ids after those of all other features. One occurs as often as its words do.
    first_subword = len(counts)
    vocabulary.number(subwords.ids)
    subword_counts = np.bincount(subwords.ids, np.repeat(counts[words], subwords.sizes), len(vocabulary.keys))
    all_counts = np.concatenate([counts, subword_counts[first_subword:]])
    del subword_counts
    min_rows = np.full(len(all_counts), min_count, np.float32)
    min_rows[first_subword:] = min_subword_count
    wanted = (all_counts >= min_rows) & ~blocks.rare_numbers(spec, coverage, all_counts)
    kept, column_of = _choose_columns(all_counts, wanted, max_columns)

    words_then_subwords = Csr.from_sizes(subwords.sizes + 1, np.insert(subwords.ids, subwords.starts[:-1], words))
    word_columns, _ = _stack([words_then_subwords], column_of, blocks.runtime, on_disk=False)
    column_of[words] = len(kept) + np.arange(len(words))
    rows, spill = _stack(blocks, column_of, blocks.runtime, on_disk=blocks.cache is None)

    entry_widths = np.concatenate([np.ones(len(kept), np.int64), word_columns.sizes])
    longest_row = 0
    for part in blocks.parts:
        starts = rows.starts[part.start : part.stop + 1]
        row_widths = row_sums(entry_widths[rows.ids[starts[0] : starts[-1]]], starts - starts[0])
        longest_row = max(longest_row, int(row_widths.max()))
        spill.release()
    return Corpus(
        spec=spec,
        stop_keys=blocks.stop_keys,
        keys=vocabulary.keys[kept],
        is_subword=kept >= first_subword,
        min_rows=min_rows[kept],
        rows=rows,
        words=word_columns,
        longest_row=longest_row,
        spill=spill,
        coverage=coverage,
    )


def _choose_columns(
    counts: NDArray[Any], wanted: NDArray[np.bool_], max_columns: int
) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    """The ids that become columns, and each id's column or -1. The commonest come first, so they stay in cache."""
    kept = np.flatnonzero(wanted)
    if not len(kept):
        raise DataError(RARE_NUMBERS_ONLY)
    rarity = -np.minimum(counts[kept], 0x7FFF).astype(np.int16)  # NumPy sorts 16 bits in linear time
    kept = kept[np.argsort(rarity, kind="stable")[:max_columns]]
    column_of = np.full(len(counts), -1, np.int32)
    column_of[kept] = np.arange(len(kept))
    return kept, column_of


def _stack(
    blocks: Iterable[Csr], column_of: NDArray[np.int32], runtime: Runtime, on_disk: bool
) -> tuple[Csr, SpillArray]:
    """Joins blocks of ids into one matrix of columns, and gives the array that holds it. Overwrites the blocks."""

    def to_columns(block: Csr) -> Csr:
        entries = renumber(block.starts, block.ids, column_of)
        return Csr(block.starts, block.ids[:entries])

    spill = SpillArray(np.uint32, 0 if on_disk else runtime.memory)
    starts = [offsets([])]
    for block in ordered_map(to_columns, blocks, runtime.jobs):
        starts.append(block.starts[1:] + spill.size)
        spill.append(block.ids)
    spill.append(np.zeros(1))  # a spare id keeps every start a valid index
    return Csr(np.concatenate(starts), spill.finish().values), spill
