"""Tokenizers: what each supplies, the table of them, and the two that need no training."""

from collections.abc import Sequence
from importlib import import_module
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.csr import offsets
from textclf_cli.io.fields import Text
from textclf_cli.text import alphabet
from textclf_cli.text.scanner_kernel import Scanner

UNKNOWN = "<unk>"  # every tokenizer keeps it whole, and no model learns anything about it

# Classes, imported only when chosen.
TOKENIZERS = {
    "word": "textclf_cli.text.tokenizer:Tokenizer",
    "char": "textclf_cli.text.tokenizer:CharTokenizer",
    "sentencepiece": "textclf_cli.text.pieces:PieceTokenizer",
    "whitespace": "textclf_cli.text.whitespace:WhitespaceTokenizer",
}


class TokenizerSettings(msgspec.Struct, frozen=True):
    name: str = "word"
    keep_case: bool = False
    version: int = alphabet.VERSION  # of the Unicode table, the splitting rules and the hashes
    sha256: str | None = None  # of the file that a learned tokenizer came from

    def is_supported(self) -> bool:
        return self.name in TOKENIZERS and 1 <= self.version <= alphabet.VERSION

    def __str__(self) -> str:
        if self.sha256:
            return f"{self.name} {self.sha256[:8]}"
        return f"{self.name} with case kept" if self.keep_case else self.name


class Tokenizer:
    """The word tokenizer, and the base of the others. A text that is a list is never split again."""

    def __init__(self, settings: TokenizerSettings, learned: bytes = b"") -> None:
        self.settings = settings
        self.learned = learned  # what a model must store besides the settings
        self._latest: Tokenizer | None = None

    def latest(self) -> "Tokenizer":
        """The same tokenizer in its newest version, which every new model gets."""
        if self.settings.version == alphabet.VERSION:
            return self
        if self._latest is None:
            self._latest = type(self)(msgspec.structs.replace(self.settings, version=alphabet.VERSION), self.learned)
        return self._latest

    def scanner(self, texts: Sequence[Text]) -> Scanner:
        """A scanner over these texts, which splits and hashes them for the kernels."""
        return Scanner(self.prepare(texts), self.settings.keep_case, version=self.settings.version)

    def prepare(self, texts: Sequence[Text]) -> Sequence[Text]:
        """Does once the work that is too slow to repeat for each scan."""
        return texts

    def tokens(self, texts: Sequence[Text]) -> list[list[str]]:
        return self.scanner(texts).tokens()

    def all_spans(self, texts: Sequence[Text]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The number of tokens of each text, and their starts and ends. A list counts as its items joined by spaces."""
        return self.scanner(texts).spans()

    def spans(self, texts: Sequence[Text]) -> list[NDArray[np.int64]]:
        """For each text, the start and end of each of its tokens."""
        sizes, spans = self.all_spans(texts)
        return [spans[start:end] for start, end in pairwise(offsets(sizes).tolist())]

    def vocabulary(self) -> list[str] | None:
        """All tokens in order of id, if the tokenizer has ids of its own."""
        return None


class CharTokenizer(Tokenizer):
    """Makes a token of each character, with its combining marks."""

    def scanner(self, texts: Sequence[Text]) -> Scanner:
        return Scanner(texts, self.settings.keep_case, by_character=True, version=self.settings.version)


def make_tokenizer(settings: TokenizerSettings, learned: bytes = b"") -> Tokenizer:
    module, name = TOKENIZERS[settings.name].split(":")
    kind: Any = getattr(import_module(module), name)
    tokenizer: Tokenizer = kind(settings, learned)
    return tokenizer


WORDS = Tokenizer(TokenizerSettings())
