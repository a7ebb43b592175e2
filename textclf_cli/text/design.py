"""Which features a linear model takes from a record."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
from numpy.typing import NDArray

from textclf_cli.records.fields import Text
from textclf_cli.text.features_kernel import Features, token_keys
from textclf_cli.text.scanner_kernel import Scanner
from textclf_cli.text.store import take
from textclf_cli.text.tokenizer import Tokenizer

LONGEST_NGRAM = 8
Keys = NDArray[np.uint32]


@dataclass(frozen=True)
class Inputs:
    """What a model reads of some records: a text each and, if it uses other fields, their `name=value` pairs."""

    texts: Sequence[Text]
    categories: Sequence[list[str]] | None = None

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, part: slice) -> "Inputs":
        return Inputs(self.texts[part], self.categories and self.categories[part])

    def take(self, rows: NDArray[np.int64]) -> "Inputs":
        return Inputs(take(self.texts, rows), self.categories and take(self.categories, rows))


class Design(msgspec.Struct, frozen=True):
    ngrams: int = 2
    counted: bool = False  # a feature counts each time that it occurs, not once
    positional: bool = False  # the opening words, and trigrams within unspaced scripts
    char_ngrams: bool = False
    length: bool = False
    frequency: bool = False

    def features(self, tokenizer: Tokenizer, stop_keys: Keys, inputs: Inputs, traced: bool = False) -> Features:
        categories = Scanner(inputs.categories) if inputs.categories else None
        return Features(tokenizer.scanner(inputs.texts), self, stop_keys, categories, traced)


def word_keys(tokenizer: Tokenizer, words: Sequence[str]) -> Keys:
    """The key of each word taken as one token, or 0 if it is empty or `<unk>`."""
    settings = tokenizer.settings
    sizes, keys = token_keys(Scanner([[word] for word in words], settings.keep_case, version=settings.version))
    result = np.zeros(len(words), np.uint32)
    result[sizes == 1] = keys[np.cumsum(sizes)[sizes == 1] - 1]
    return result
