"""Which features a linear model takes from a record."""

import msgspec

from textclf_cli.data.inputs import Inputs
from textclf_cli.text.features_kernel import Features
from textclf_cli.text.keys import Keys
from textclf_cli.text.scanner_kernel import Scanner
from textclf_cli.text.tokenizer import Tokenizer

LONGEST_NGRAM = 8


class FeatureSpec(msgspec.Struct, frozen=True):
    ngrams: int = 2
    counted: bool = False  # a feature counts each time that it occurs, not once
    positional: bool = False  # the opening words, and trigrams within unspaced scripts
    char_ngrams: bool = False
    length: bool = False
    frequency: bool = False

    def features(self, tokenizer: Tokenizer, stop_keys: Keys, inputs: Inputs, traced: bool = False) -> Features:
        categories = Scanner(inputs.categories) if inputs.categories else None
        return Features(tokenizer.scanner(inputs.texts), self, stop_keys, categories, traced)
