"""An encoder's own tokenizer."""

import re
from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import tokenizers
from numpy.typing import NDArray

from textclf_cli.core.arrays import Rows
from textclf_cli.core.csr import offsets
from textclf_cli.data.inputs import source_hashes
from textclf_cli.errors import UsageError
from textclf_cli.io.fields import Text
from textclf_cli.models.neural.token_ids import TokenIds
from textclf_cli.text.keys import Keys, word_keys
from textclf_cli.text.tokenizer import UNKNOWN, WORDS

CHARACTERS_A_PIECE = 40  # no more of a long text is looked at
_UNREADABLE = re.compile(f"{UNKNOWN}|[\ud800-\udfff]")  # a dropped word, or half an emoji

Spans = NDArray[np.int64]


class Encoded(NamedTuple):
    """One text as an encoder reads it."""

    ids: list[int]
    spans: Spans  # where each piece starts and ends in the text; empty for the prompt and the encoder's marks
    cut: bool


class Pieces:
    """Splits texts into an encoder's subword pieces, such as WordPiece's or BPE's."""

    def __init__(self, description: str, max_length: int, prompt: str = "", tail_share: float = 0) -> None:
        """`description` is a tokenizer.json. `prompt` goes before every text, and counts towards `max_length`.

        Of a text that is too long, `tail_share` of the pieces come from its end and the rest from its start.
        """
        self.tokenizer = tokenizers.Tokenizer.from_str(description)
        self.max_length = max_length
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        self.tokenizer.encode_special_tokens = True  # a user's "[SEP]" is just text
        self.special = {id for id, token in self.tokenizer.get_added_tokens_decoder().items() if token.special}
        alone = self.tokenizer.encode(prompt)
        if len(alone.ids) >= max_length:
            raise UsageError("--max-length leaves no room for a text beside the encoder's own prompt and marks")
        self.prompt = prompt
        self.prompt_length = 0  # in pieces, with an opening mark but without a closing one
        if prompt:
            self.prompt_length = len(alone.ids) - alone.special_tokens_mask[-1]
        self.closing_marks = self.tokenizer.encode("a").special_tokens_mask[::-1].index(0)
        self.tail_length = int(tail_share * (max_length - len(alone.ids)))

    def highest_id(self) -> int:
        return int(max(*self.tokenizer.get_vocab().values(), *self.tokenizer.encode("").ids))

    def encode(self, text: Text) -> Encoded:
        """The pieces of the prompt and the text, or of its head and tail if it is too long."""
        whole = text if isinstance(text, str) else " ".join(text)
        most_characters = self.max_length * CHARACTERS_A_PIECE
        head = self.tokenizer.encode(self.prompt + _readable(whole[:most_characters]))
        ids, spans = head.ids, _shifted(head.offsets, -len(self.prompt))
        if len(ids) <= self.max_length and len(whole) <= most_characters:
            return Encoded(ids, spans, cut=False)

        end = len(ids) - self.closing_marks
        kept = min(self.max_length - self.closing_marks - self.tail_length, end)
        tail_ids, tail_spans = self._tail(whole, after=int(spans[:kept].max(initial=0)))
        spans = np.concatenate([spans[:kept], tail_spans, spans[end:]])
        return Encoded(ids[:kept] + tail_ids + ids[end:], spans, cut=True)

    def _tail(self, text: str, after: int) -> tuple[list[int], Spans]:
        """The last pieces of what follows the character at `after`."""
        start = max(len(text) - self.tail_length * CHARACTERS_A_PIECE, after)
        found = self.tokenizer.encode(_readable(text[start:]), add_special_tokens=False)
        first = max(len(found.ids) - self.tail_length, 0)
        return found.ids[first:], _shifted(found.offsets[first:], start)

    def to_ids(self, texts: Sequence[Text]) -> TokenIds:
        """The ids of the texts' pieces. A text is known if it has a word, and a piece that is no special token."""
        _, words = source_hashes(texts)
        ids, known, cut = [], [], []
        for text in texts:
            encoding = self.encode(text)
            ids.append(encoding.ids)
            known.append(not self.special.issuperset(encoding.ids[self.prompt_length :]))
            cut.append(encoding.cut)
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


def each_text(pieces: TokenIds) -> list[NDArray[np.int32]]:
    """The ids of each text."""
    return [pieces.ids[start:end] for start, end in pairwise(offsets(pieces.lengths).tolist())]


def take_texts(pieces: TokenIds, rows: Rows) -> TokenIds:
    """The pieces of some of the texts."""
    texts = each_text(pieces)
    ids = np.concatenate([pieces.ids[:0], *(texts[row] for row in rows)])
    return TokenIds(ids, pieces.lengths[rows], pieces.tokens[rows], pieces.known[rows], pieces.cut[rows])


def _readable(text: str) -> str:
    return _UNREADABLE.sub(lambda found: " " * len(found[0]), text)


def _shifted(spans: list[tuple[int, int]], by: int) -> Spans:
    return np.maximum(np.array(spans, np.int64).reshape(-1, 2) + by, 0)
