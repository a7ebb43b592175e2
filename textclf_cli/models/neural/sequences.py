"""Texts as token ids on a device, and batches of them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from textclf_cli.core.arrays import Rows
from textclf_cli.core.runtime import DEFAULT_MEMORY
from textclf_cli.core.spill import SpillArray
from textclf_cli.io.fields import Text
from textclf_cli.models.architecture import Scores
from textclf_cli.models.coverage import WordCounts, sum_by_text
from textclf_cli.models.neural.network import FIRST_WORD, PADDING, UNKNOWN, within
from textclf_cli.text.features_kernel import token_keys, word_flags
from textclf_cli.text.keys import Keys
from textclf_cli.text.tokenizer import Tokenizer

ROWS_AT_ONCE = 4096


def in_blocks(texts: Sequence[Text]) -> Iterator[Sequence[Text]]:
    """At least one, which may be empty."""
    return (texts[at : at + ROWS_AT_ONCE] for at in range(0, len(texts) or 1, ROWS_AT_ONCE))


class Tokenized(NamedTuple):
    tokens: NDArray[np.int64]  # of each text, before the cut
    lengths: NDArray[np.int64]
    keys: Keys  # end to end
    is_word: NDArray[np.bool_]  # for each key

    @classmethod
    def of(cls, tokenizer: Tokenizer, texts: Sequence[Text], max_length: int) -> "Tokenized":
        scanner = tokenizer.scanner(texts)
        (tokens, keys), is_word = token_keys(scanner), word_flags(scanner)
        if tokens.max(initial=0) > max_length:
            read = np.arange(len(keys)) - np.repeat(np.cumsum(tokens) - tokens, tokens) < max_length
            keys, is_word = keys[read], is_word[read]
        return cls(tokens, np.minimum(tokens, max_length), keys, is_word)


class Numbered(NamedTuple):
    ids: NDArray[np.int32]  # end to end; the others have a value for each text, as in Scores
    lengths: NDArray[np.int64]
    tokens: NDArray[Any]
    known: NDArray[Any]
    cut: NDArray[np.bool_]
    word_counts: WordCounts | None = None


Numbering = Callable[[Sequence[Text]], Numbered]


def by_keys(tokenizer: Tokenizer, known: Keys, max_length: int) -> Numbering:
    """`known` is ascending."""

    def number(texts: Sequence[Text]) -> Numbered:
        tokens, lengths, keys, is_word = Tokenized.of(tokenizer, texts, max_length)
        # Searching for each distinct key once, in order, is several times faster.
        distinct, inverse = np.unique(keys, return_inverse=True)
        places = np.minimum(np.searchsorted(known, distinct), len(known) - 1)
        ids = np.where(known[places] == distinct, places + FIRST_WORD, UNKNOWN).astype(np.int32)[inverse]
        is_known = ids != UNKNOWN
        word_counts = WordCounts(sum_by_text(is_word, lengths), sum_by_text(is_word & is_known, lengths))
        return Numbered(ids, lengths, tokens, sum_by_text(is_known, lengths), tokens > max_length, word_counts)

    return number


class Sequences:
    """The ids stay on the device. The lengths are on the host too, so that batching never waits for it."""

    def __init__(
        self, texts: Sequence[Text], number: Numbering, device: torch.device, memory: int = DEFAULT_MEMORY
    ) -> None:
        self.spill, columns = SpillArray(np.int32, memory // 8), []
        word_counts = []
        for block in map(number, in_blocks(texts)):
            self.spill.append(block.ids)
            columns.append((block.lengths, block.tokens, block.known, block.cut))
            word_counts.append(block.word_counts or WordCounts(block.known, block.known))
        self.word_counts = WordCounts(*map(np.concatenate, zip(*word_counts, strict=True)))
        self.spill.append(np.array([PADDING]))
        self.lengths, self.tokens, self.known, self.cut = map(np.concatenate, zip(*columns, strict=True))
        self.ids = torch.from_numpy(self.spill.finish().values).to(device)
        self.places = torch.from_numpy(np.stack([np.cumsum(self.lengths) - self.lengths, self.lengths])).to(device)

    def scored(self, values: NDArray[np.float32]) -> Scores:
        return Scores(values, self.tokens.astype(np.int32), self.known.astype(np.int32), self.cut)

    def batch(self, rows: Rows, least_length: int) -> tuple[Tensor, Tensor]:
        """Padded ids, and lengths. An empty text counts as one position of padding."""
        self.spill.release()
        starts, lengths = self.places[:, torch.from_numpy(rows).to(self.ids.device)]
        width = max(int(self.lengths[rows].max()), least_length)
        places = starts[:, None] + torch.arange(width, device=self.ids.device)
        return self.ids[places.where(within(lengths, width), -1)].long(), lengths.clamp(min=1)

    def by_length(self, batch_tokens: int, least_length: int, padded: bool = True) -> list[Rows]:
        """Batches for prediction, with next to no padding, or none."""
        order = np.argsort(-self.lengths, kind="stable")
        batches, at = [], 0
        while at < len(order):
            rows = order[at : at + max(batch_tokens // max(self.lengths[order[at]], least_length), 1)]
            batches.append(rows if padded else rows[self.lengths[rows] == self.lengths[rows[0]]])
            at += len(batches[-1])
        return batches


def distinct_tokens(ids: Tensor) -> tuple[Tensor, Tensor]:
    """The ids in a batch, PADDING first, and the batch as indexes into those."""
    distinct, inverse = torch.unique(torch.cat([ids.new_zeros(1), ids.flatten()]), return_inverse=True)
    return distinct, inverse[1:].view_as(ids)
