"""The tokenizer that a user asked for, as `tokenize` and `train` share the options."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

from textclf_cli.errors import UsageError, quote
from textclf_cli.io.fields import Text
from textclf_cli.text.tokenizer import TOKENIZERS, Tokenizer, TokenizerSettings, make_tokenizer

DEFAULT_VOCAB_SIZE = 8000


@dataclass(frozen=True)
class TokenizerChoice:
    """The tokenizer options, checked."""

    tokenizer: str | None = None  # a name, or a sentencepiece file
    keep_case: bool = False
    vocab_size: int | None = None
    pieces: str | None = None

    def __post_init__(self) -> None:
        if self.file and not (self.file.endswith(".model") or os.path.exists(self.file)):
            raise UsageError(f"--tokenizer is {', '.join(TOKENIZERS)} or a sentencepiece file, not {quote(self.file)}")
        if self.file and self.keep_case:
            raise UsageError("--keep-case does not apply to a sentencepiece file, which has its own rules")
        if (self.vocab_size or self.pieces) and not self.must_learn:
            raise UsageError("--vocab-size and --pieces need --tokenizer sentencepiece")
        if self.vocab_size is not None and self.vocab_size < 1:
            raise UsageError("--vocab-size must be 1 or more")
        if self.pieces not in (None, "unigram", "bpe"):
            raise UsageError(f"--pieces is unigram or bpe, not {quote(self.pieces)}")

    @property
    def given(self) -> bool:
        return self != TokenizerChoice()

    @property
    def file(self) -> str | None:
        return None if self.tokenizer in TOKENIZERS else self.tokenizer

    @property
    def must_learn(self) -> bool:
        return self.tokenizer == "sentencepiece"

    def ready(self, default: str = "word") -> Tokenizer:
        """The tokenizer, for a choice that needs no learning."""
        if self.file is None:
            return make_tokenizer(TokenizerSettings(self.tokenizer or default, self.keep_case))
        from textclf_cli.text import pieces

        return pieces.from_file(self.file)

    def learn(self, texts: Iterable[Text]) -> Tokenizer:
        """Learns a sentencepiece vocabulary from the texts."""
        from textclf_cli.data import piece_learning
        from textclf_cli.text import pieces

        size = self.vocab_size or DEFAULT_VOCAB_SIZE
        return pieces.from_bytes(piece_learning.learn(texts, self.pieces or "unigram", size, self.keep_case))
