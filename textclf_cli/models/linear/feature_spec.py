"""Which features a linear model takes from a record."""

import msgspec

from textclf_cli.data.inputs import Inputs
from textclf_cli.text.features_kernel import Features
from textclf_cli.text.keys import Keys
from textclf_cli.text.scanner_kernel import Scanner
from textclf_cli.text.tokenizer import Tokenizer


class FeatureSpec(msgspec.Struct, frozen=True):
    """The kinds of feature that a model uses. Its file stores these fields by name."""

    ngrams: int = 2  # the longest word n-gram
    counted: bool = False  # a feature counts each time that it occurs, not once
    sublinear: bool = False  # unless counted: a word counts again at its 2nd, 4th, 8th... occurrence
    positional: bool = False  # the opening words, and trigrams within unspaced scripts
    char_ngrams: bool = False
    length: bool = False  # the text's length, in buckets
    frequency: bool = False  # each word's frequency in the training data, in buckets

    @property
    def has_subwords(self) -> bool:
        """Whether a word brings further features along: its character n-grams, or its frequency."""
        return self.char_ngrams or self.frequency

    def features(self, tokenizer: Tokenizer, stop_keys: Keys, inputs: Inputs, traced: bool = False) -> Features:
        """A feature extractor for one batch. If `traced`, it also records which tokens each feature came from."""
        categories = Scanner(inputs.categories) if inputs.categories else None
        return Features(tokenizer.scanner(inputs.texts), self, stop_keys, categories, traced)
