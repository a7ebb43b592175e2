"""From texts to token ids, in NumPy. sequences.py puts them on a device."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.csr import offsets, positions_in_rows, row_sums
from textclf_cli.io.fields import Text
from textclf_cli.models.coverage import WordCounts
from textclf_cli.text.keys import Keys
from textclf_cli.text.tokenizer import Tokenizer
from textclf_cli.text.tokens_kernel import token_keys, word_flags

PADDING, UNKNOWN, FIRST_WORD = 0, 1, 2  # token ids; padding has a zero vector
ROWS_AT_ONCE = 4096


def in_chunks(texts: Sequence[Text], size: int = ROWS_AT_ONCE) -> Iterator[Sequence[Text]]:
    """Cuts texts into chunks of `size`. There is always at least one chunk, which may be empty."""
    for start in range(0, max(len(texts), 1), size):
        yield texts[start : start + size]


class Tokenized(NamedTuple):
    """The keys (hashes) of the tokens of some texts, each text truncated to a maximum length."""

    tokens: NDArray[np.int64]  # the length of each text before truncation
    lengths: NDArray[np.int64]  # and after it
    keys: Keys  # of all texts, end to end
    is_word: NDArray[np.bool_]  # for each key

    @classmethod
    def of(cls, tokenizer: Tokenizer, texts: Sequence[Text], max_length: int) -> "Tokenized":
        scanner = tokenizer.scanner(texts)
        tokens, keys = token_keys(scanner)
        is_word = word_flags(scanner)
        if tokens.max(initial=0) > max_length:
            kept = positions_in_rows(tokens) < max_length
            keys, is_word = keys[kept], is_word[kept]
        return cls(tokens=tokens, lengths=np.minimum(tokens, max_length), keys=keys, is_word=is_word)


class TokenIds(NamedTuple):
    """Some texts as rows of an embedding table. All but `ids` have a value for each text."""

    ids: NDArray[np.int32]  # of all texts, end to end
    lengths: NDArray[np.int64]
    tokens: NDArray[Any]  # this and the next two are as in Scores
    known: NDArray[Any]
    cut: NDArray[np.bool_]
    word_counts: WordCounts | None = None


ToIds = Callable[[Sequence[Text]], TokenIds]


def vocabulary_lookup(tokenizer: Tokenizer, vocabulary: Keys, max_length: int) -> ToIds:
    """A function that gives each token the id of its place in an ascending vocabulary, or UNKNOWN."""

    def to_ids(texts: Sequence[Text]) -> TokenIds:
        found = Tokenized.of(tokenizer, texts, max_length)
        # Searching for each distinct key once, in order, is several times faster.
        distinct, inverse = np.unique(found.keys, return_inverse=True)
        places = np.minimum(np.searchsorted(vocabulary, distinct), len(vocabulary) - 1)
        ids = np.where(vocabulary[places] == distinct, places + FIRST_WORD, UNKNOWN).astype(np.int32)[inverse]
        is_known = ids != UNKNOWN
        starts = offsets(found.lengths)
        return TokenIds(
            ids=ids,
            lengths=found.lengths,
            tokens=found.tokens,
            known=row_sums(is_known, starts),
            cut=found.tokens > max_length,
            word_counts=WordCounts(row_sums(found.is_word, starts), row_sums(found.is_word & is_known, starts)),
        )

    return to_ids
