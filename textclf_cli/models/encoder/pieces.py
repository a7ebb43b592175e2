"""An encoder's own tokenizer."""

import re
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import tokenizers
from numpy.typing import NDArray

from textclf_cli.data.inputs import source_hashes
from textclf_cli.errors import UsageError
from textclf_cli.io.fields import Text
from textclf_cli.models.neural.token_ids import TokenIds
from textclf_cli.text.keys import Keys, word_keys
from textclf_cli.text.tokenizer import UNKNOWN, WORDS

CHARACTERS_A_PIECE = 40  # no more of a long text is looked at
_UNREADABLE = re.compile(f"{UNKNOWN}|[\ud800-\udfff]")  # a dropped word, or half an emoji


class Pieces:
    """Splits texts into an encoder's subword pieces, such as WordPiece's or BPE's."""

    def __init__(self, description: str, max_length: int, prompt: str = "") -> None:
        """`description` is a tokenizer.json. `prompt` goes before every text, and counts towards `max_length`."""
        self.tokenizer = tokenizers.Tokenizer.from_str(description)
        self.max_length = max_length
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(max_length)
        self.tokenizer.encode_special_tokens = True  # a user's "[SEP]" is just text
        self.special = {id for id, token in self.tokenizer.get_added_tokens_decoder().items() if token.special}
        alone = self.tokenizer.encode(prompt)
        if len(alone.ids) >= max_length:
            raise UsageError("--max-length leaves no room for a text beside the encoder's own prompt and marks")
        self.prompt = prompt
        self.prompt_length = 0  # in pieces, with an opening mark but without a closing one
        if prompt:
            self.prompt_length = len(alone.ids) - alone.special_tokens_mask[-1]

    def highest_id(self) -> int:
        return int(max(*self.tokenizer.get_vocab().values(), *self.tokenizer.encode("").ids))

    def encode(self, text: Text) -> Any:
        """The pieces of the prompt and the text. A list's items are joined by spaces."""
        start = (text if isinstance(text, str) else " ".join(text))[: self.max_length * CHARACTERS_A_PIECE]
        return self.tokenizer.encode(self.prompt + _UNREADABLE.sub(lambda found: " " * len(found[0]), start))

    def spans(self, text: Text) -> NDArray[np.int64]:
        """Where each piece starts and ends in the text. Those of the prompt and the encoder's marks are empty."""
        offsets = np.array(self.encode(text).offsets, np.int64).reshape(-1, 2)
        return np.maximum(offsets - len(self.prompt), 0)

    def to_ids(self, texts: Sequence[Text]) -> TokenIds:
        """The ids of the texts' pieces. A text is known if it has a word, and a piece that is no special token."""
        _, words = source_hashes(texts)
        ids, known, cut = [], [], []
        for text in texts:
            encoding = self.encode(text)
            ids.append(encoding.ids)
            known.append(not self.special.issuperset(encoding.ids[self.prompt_length :]))
            cut.append(bool(encoding.overflowing) or len(text) > self.max_length * CHARACTERS_A_PIECE)
        return TokenIds(
            ids=np.fromiter(chain.from_iterable(ids), np.int32),
            lengths=np.fromiter(map(len, ids), np.int64, len(ids)),
            tokens=words,
            known=np.array(known, bool) & (words > 0),
            cut=np.array(cut, bool),
        )

    def spellings(self) -> list[str]:
        """Each piece of the vocabulary as plain text. Some tokenizers keep theirs as bytes."""
        # `decode_batch` would start a thread pool, about which tokenizers warns in every forked process.
        return [self.tokenizer.decode([piece]) for piece in range(self.tokenizer.get_vocab_size())]

    def word_keys(self) -> Keys:
        """The keys of the words that have a piece of their own. Some tokenizers mark the space before a word."""
        return np.unique(word_keys(WORDS, [piece.lstrip("▁Ġ") for piece in self.tokenizer.get_vocab()]))
