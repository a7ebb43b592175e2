"""Finds the uses of a word that only repeat another source's, as a quoted or copied passage does.

Replies that quote one message are different sources if each has much text of its own. A password in that message
is still one person's, so for the five-source rule its uses count once. They are known by the words round them.
"""

import re
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Rows
from textclf_cli.data import contexts_kernel
from textclf_cli.data.contexts_kernel import WORDS_ALIKE, WORDS_EACH_SIDE
from textclf_cli.data.near_duplicates import MOST_WITH_A_WORDING
from textclf_cli.data.sources import LEAST_SOURCES
from textclf_cli.data.text_store import ROWS_AT_ONCE, take
from textclf_cli.io.fields import Text
from textclf_cli.text.keys import Keys
from textclf_cli.text.tokenizer import WORDS, Tokenizer

MOST_QUOTING = MOST_WITH_A_WORDING  # a number that more sources have is widespread
MOST_LOOKED_AT = 200  # of the sources of a widespread number or piece; if they show too few uses, that settles it
LONG_NUMBER = 3  # digits
ROW_BITS = 31
_WITH_DIGIT = r"[^\s\d]*\d\S*"  # from one space to the next
_NUMBERS = re.compile(rf"(?<!\S){_WITH_DIGIT}(?:\W*\s{_WITH_DIGIT})*")


class Uses(NamedTuple):
    counts: NDArray[np.int32]  # for each word, its uses that repeat no other, up to LEAST_SOURCES
    repeating: NDArray[np.bool_]  # for each text, whether it repeats a use that was needed to reach that number
    contexts: NDArray[np.uint32]  # for each word, the keys of the words round its first use


class Quotes(NamedTuple):
    """The long numbers that sources have only because they repeat a passage."""

    repeating: NDArray[np.bool_]  # for each text, whether it repeats one that at most MOST_QUOTING sources have
    widespread: NDArray[np.int64]  # the keys of those that more have
    holding: NDArray[np.bool_]  # for each text, whether it has one of those


def count_uses(tokenizer: Tokenizer, texts: Sequence[Text], sources: Rows, keys: Keys) -> Uses:
    """Counts the uses of the words with these ascending keys. The texts of a source must come together."""
    contexts = np.zeros((len(keys), LEAST_SOURCES, 2 * WORDS_EACH_SIDE), np.uint32)
    uses = Uses(np.zeros(len(keys), np.int32), np.zeros(len(texts), bool), contexts[:, 0])
    if not len(keys):
        return uses
    last_sources = np.full(len(keys), -1, np.int64)
    present = np.zeros(1 << (16 * len(keys)).bit_length(), bool)  # spares most searches
    present[keys & (len(present) - 1)] = True
    for start in range(0, len(texts), ROWS_AT_ONCE):
        part = slice(start, start + ROWS_AT_ONCE)
        sizes, found, _ = contexts_kernel.read_words(tokenizer.scanner(texts[part]))
        ids = np.full(len(found), -1, np.int32)
        likely = np.flatnonzero(present[found & (len(present) - 1)])
        places = np.searchsorted(keys, found[likely]) % len(keys)
        ids[likely] = np.where(keys[places] == found[likely], places, -1)
        repeating = uses.repeating[part].view(np.uint8)
        contexts_kernel.mark_repeats(sizes, found, ids, sources[part], contexts, uses.counts, last_sources, repeating)
    return uses


def only_quoted(words: list[str], tokenizer: Tokenizer, texts: Sequence[Text]) -> set[str]:
    """Those of these tokens that have too few uses in the texts, each of which is from another source."""
    _, word_keys, _ = contexts_kernel.read_words(tokenizer.scanner([[word] for word in words]))
    keys, ids = np.unique(word_keys, return_inverse=True)
    uses = count_uses(tokenizer, texts, np.arange(len(texts)), keys)
    return set(compress(words, uses.counts[ids] < LEAST_SOURCES))


def quoted_numbers(texts: Sequence[Text], sources: Rows) -> Quotes:
    """Finds the long numbers in passages that several sources have. `sources` ascend."""
    parts = [np.zeros(0, np.int64)]
    for start in range(0, len(texts), ROWS_AT_ONCE):
        scanner = WORDS.scanner(texts[start : start + ROWS_AT_ONCE])
        sizes, keys, digits = contexts_kernel.read_words(scanner, LONG_NUMBER)
        numbers = np.flatnonzero(digits >= LONG_NUMBER)
        rows = start + np.searchsorted(np.cumsum(sizes), numbers, "right")
        parts.append(keys[numbers].astype(np.int64) << ROW_BITS | rows)
    pairs = np.sort(np.concatenate(parts))
    keys, rows = pairs >> ROW_BITS, pairs % (1 << ROW_BITS)
    is_first = (np.diff(keys, prepend=-1) != 0) | (np.diff(sources[rows], prepend=-1) != 0)
    distinct, starts, owners = np.unique(keys[is_first], return_index=True, return_counts=True)
    doubtful = distinct[(owners >= LEAST_SOURCES) & (owners <= MOST_QUOTING)]
    doubtful_rows = np.unique(rows[np.isin(keys, doubtful)])
    repeating = np.zeros(len(texts), bool)
    repeating[doubtful_rows] = _number_uses(texts, sources, doubtful_rows, doubtful).repeating

    widespread = np.flatnonzero(owners > MOST_QUOTING)
    first_rows = rows[is_first]
    holders = [first_rows[starts[number] : starts[number] + owners[number]] for number in widespread]
    looked_at = np.unique(np.concatenate([rows[:0], *(held[:MOST_LOOKED_AT] for held in holders)]))
    uses = _number_uses(texts, sources, looked_at, distinct[widespread])
    quoted = np.flatnonzero(uses.counts < LEAST_SOURCES)
    quoted_keys = distinct[widespread[quoted[~_are_codes(uses.contexts[quoted])]]]
    return Quotes(repeating, quoted_keys, np.bincount(rows[np.isin(keys, quoted_keys)], minlength=len(texts)) > 0)


def without_numbers(texts: Sequence[Text], keys: NDArray[np.int64]) -> list[Text]:
    """The texts with `_` in place of the numbers that have these keys. A list of tokens loses all its numbers."""
    found = list({numbers for text in texts if isinstance(text, str) for numbers in _NUMBERS.findall(text)})
    sizes, word_keys, _ = contexts_kernel.read_words(WORDS.scanner(found))
    unwanted = {found[at] for at in np.repeat(np.arange(len(found)), sizes)[np.isin(word_keys, keys)].tolist()}
    return [
        _NUMBERS.sub(lambda numbers: "_" if numbers[0] in unwanted else numbers[0], text)
        if isinstance(text, str)
        else [_NUMBERS.sub("_", token) for token in text]
        for text in texts
    ]


def _number_uses(texts: Sequence[Text], sources: Rows, rows: Rows, keys: Rows) -> Uses:
    return count_uses(WORDS, take(texts, rows), sources[rows], keys.astype(np.uint32))


def _are_codes(contexts: NDArray[np.uint32]) -> NDArray[np.bool_]:
    """For each widespread number, whether another fills the same place of a template, as error codes do.

    A model needs those. It does not need the only number of a passage, since it has the words round it.
    """
    alike = (((contexts == context) & (context != 0)).sum(axis=1) >= WORDS_ALIKE for context in contexts)
    return np.array([others.sum() > 1 for others in alike], bool)


def is_repeat(context: Sequence[str], earlier: Sequence[Sequence[str]]) -> bool:
    """The kernel's rule, for a use that is no whole word. A context has the nearest words, and "" past an end."""
    return any(sum(a == b != "" for a, b in zip(context, other, strict=True)) >= WORDS_ALIKE for other in earlier)
