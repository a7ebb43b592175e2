"""Where the words of some records are. Whatever a model's tokens, people are shown words."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.csr import offsets
from textclf_cli.explanation import items_kernel
from textclf_cli.io.fields import Text, as_string
from textclf_cli.text.tokenizer import WORDS, Tokenizer

Ints = NDArray[np.int64]


class Layout:
    """The words of a batch, numbered from its first text to its last.

    A part is one text field of one row. The parts are the lines of one string, `page`.
    """

    def __init__(self, columns: list[list[Text]], fields: Sequence[str]) -> None:
        self.fields = fields
        parts = columns[0] if len(columns) == 1 else [part for row in zip(*columns, strict=True) for part in row]
        self.parts: list[str] = parts if set(map(type, parts)) <= {str} else list(map(as_string, parts))  # type: ignore[assignment]
        self.page = "\n".join(self.parts)
        self.part_starts = offsets(np.fromiter(map(len, self.parts), np.int64, len(parts)) + 1)
        sizes, self.spans = WORDS.all_spans(parts)  # within each word's own field
        self.part_of_word = np.repeat(np.arange(len(parts)), sizes)
        self.row_of_word = self.part_of_word if len(fields) == 1 else self.part_of_word // len(fields)
        self.row_words = offsets(sizes)[:: len(fields)]  # the first word of each row, and the end

    @cached_property
    def places(self) -> Ints:
        """Each word's span on the page."""
        return self.spans + self.part_starts[self.part_of_word, None]

    def are_alphanumeric(self, words: Ints) -> NDArray[np.bool_]:
        """Whether each of these words starts with a letter or a digit."""
        starts = self.spans[words, 0] + self.part_starts[self.part_of_word[words]]
        return np.asarray(items_kernel.are_alphanumeric(self.page, starts))

    def words_of(
        self, tokenizer: Tokenizer, texts: Sequence[Text], rows: Ints, firsts: Ints, lasts: Ints
    ) -> tuple[Ints, Ints]:
        """The first and last word that each run of a model's tokens covers. A space goes to the word after it."""
        first_words = self.row_words.take(rows)
        if tokenizer.settings.name == WORDS.settings.name:
            return firsts + first_words, lasts + first_words
        sizes, spans = tokenizer.all_spans(texts)
        first_tokens = offsets(sizes)[rows]
        shifts = self.part_starts[rows * len(self.fields)]
        low = np.searchsorted(self.places[:, 1], spans[first_tokens + firsts, 0] + shifts, side="right")
        high = np.searchsorted(self.places[:, 0], spans[first_tokens + lasts, 1] + shifts) - 1
        split = np.array([isinstance(text, str) for text in texts])[rows]  # a list's tokens are its words
        low = np.where(split, low, firsts + first_words).clip(max=self.row_words[rows + 1] - 1)
        return low, np.where(split, high, lasts + first_words).clip(low, self.row_words[rows + 1] - 1)
