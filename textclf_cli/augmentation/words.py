"""Finds the words of many texts at once, and edits them without touching what lies between."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textclf_cli.augmentation.hash_rng import Draws, Keys, branch, uniform
from textclf_cli.augmentation.negations import is_negation
from textclf_cli.core.csr import offsets, positions_in_rows
from textclf_cli.io.fields import Text
from textclf_cli.text.alphabet import UNSPACED, alphabet
from textclf_cli.text.tokenizer import WORDS

Indexes = NDArray[np.int64]

BETWEEN_TOKENS = "\x1f"  # Unicode's unit separator, which the tokenizer takes for a space
_REST_OF_URL = re.compile(r"://\S+")


class Words:
    """The words of some texts. The texts are lines of `joined`, where word i runs from `starts[i]` to `ends[i]`.

    Words are the word tokenizer's, less punctuation and emoji. But `e-mail` and `3.50` are one word each, and an
    address has none. In a list of tokens, a word is a whole token.
    """

    def __init__(self, texts: Sequence[Text], known: tuple[Indexes, Indexes] | None = None) -> None:
        self.texts = texts
        self._is_token_list = np.array([type(text) is list for text in texts], bool)
        lines: Sequence[Any] = list(map(_flat, texts)) if self._is_token_list.any() else texts
        self._marked = "\n".join(["", *lines, ""])  # the outer newlines give each word two neighbours
        self.joined = self._marked.replace(BETWEEN_TOKENS, " ")
        self.lengths = np.fromiter(map(len, lines), np.int64)
        self._bounds = np.cumsum(np.append(0, self.lengths) + 1)
        self.codes = np.frombuffer(self.joined.encode("utf-32-le", "surrogatepass"), np.uint32)
        self.starts, self.ends = known or self._find()
        self.firsts = np.searchsorted(self.starts, self._bounds)  # text t has words firsts[t] up to firsts[t + 1]
        self.counts = np.diff(self.firsts)
        self.owners = np.repeat(np.arange(len(texts)), self.counts)

    def _find(self) -> tuple[Indexes, Indexes]:
        """Where each word starts and ends in `joined`."""
        (spans,) = WORDS.spans([self.joined])
        starts, ends = spans.T.copy()
        heads = self.codes[starts]
        alphanumeric = np.char.isalnum(heads.view("U1"))
        spaced = alphabet(False).letters[heads] & UNSPACED == 0
        glued = np.zeros(len(starts), bool)  # to the token before
        glued[1:] = (starts[1:] == ends[:-1]) & spaced[1:] & spaced[:-1]

        # A sign between two alphanumeric tokens may join them into one word: `e-mail`, `3.50`.
        inner = np.flatnonzero(~alphanumeric[1:-1] & glued[1:-1] & glued[2:] & alphanumeric[:-2] & alphanumeric[2:]) + 1
        before_digit = np.char.isdigit(heads[inner + 1].view("U1"))
        joiners = inner[(heads[inner] == ord("-")) | before_digit & np.isin(heads[inner], list(b".,:/"))]
        continues = np.zeros(len(starts), bool)
        continues[joiners] = continues[joiners + 1] = True
        if self._is_token_list.any():
            in_list = self._is_token_list[np.searchsorted(self._bounds, starts, "right") - 1]
            continues[1:] |= in_list[1:] & (starts[1:] == ends[:-1])

        # A run of tokens with no space in it is an address if it has an @, a dot between letters, or ://.
        in_address = heads == ord("@")
        in_address[inner[(heads[inner] == ord(".")) & ~before_digit]] = True
        for url in _REST_OF_URL.finditer(self.joined):
            in_address[slice(*starts.searchsorted(url.span()))] = True
        runs = np.cumsum(~(glued | continues))
        addresses = np.zeros(len(starts) + 1, bool)
        addresses[runs[in_address]] = True
        usable = alphanumeric & ~addresses[runs]

        # Joined tokens are a word if any of them is usable.
        groups = np.cumsum(~continues)
        is_word = np.zeros(len(starts) + 1, bool)
        is_word[groups[usable]] = True
        in_word = is_word[groups]
        return starts[in_word & ~continues], ends[in_word & ~np.roll(continues, -1)]

    @cached_property
    def lowered(self) -> str:
        return self.joined.replace("İ", "I").lower()  # the one letter that would grow, and so shift the words

    def take(self, texts: Indexes) -> "Words":
        """Some of the texts, maybe repeated, without finding their words again."""
        if np.array_equal(texts, np.arange(len(self.texts))):
            return self
        counts, sizes = self.counts[texts], self.lengths[texts] + 1
        words = np.repeat(self.firsts[texts], counts) + positions_in_rows(counts)
        moved = np.repeat(offsets(sizes)[:-1] + 1 - self._bounds[texts], counts)
        return Words(
            [self.texts[text] for text in texts.tolist()], (self.starts[words] + moved, self.ends[words] + moved)
        )

    def choose(self, keys: Keys, rate: float) -> tuple[Indexes, Draws]:
        """Chooses each word but a negation with this probability, given a key for each text.

        Returns the chosen words, and a fresh random number for each.
        """
        own = branch(np.repeat(keys, self.counts), positions_in_rows(self.counts))
        chosen = np.flatnonzero(uniform(own) < rate)
        chosen = chosen[~self.are_negations(chosen)]
        return chosen, uniform(branch(own[chosen], "again"))

    def are_negations(self, words: Indexes) -> NDArray[np.bool_]:
        return np.fromiter(map(is_negation, self.spell(words)), bool, len(words))

    def follow_negations(self, words: Indexes) -> NDArray[np.bool_]:
        """Whether each word comes just after a negation in its text, as `good` does in `not good`."""
        return np.asarray(self.are_negations(words - 1) & (words > self.firsts[self.owners[words]]), bool)

    def negation_counts(self) -> Indexes:
        """The number of negations in each text."""
        negations = self.are_negations(np.arange(len(self.starts)))
        return np.bincount(self.owners[negations], minlength=len(self.texts))

    def anywhere(self, words: Indexes, draws: Draws) -> Indexes:
        """For each of some words, a random word of the same text."""
        owners = self.owners[words]
        return self.firsts[owners] + (draws * self.counts[owners]).astype(np.int64)

    def have_room_before(self, words: Indexes) -> NDArray[np.bool_]:
        """False where an insertion would part a word from its sign, as in `$5` or `#tag`, or from its negation."""
        before = self.codes[self.starts[words] - 1].view("U1")
        return (np.char.isspace(before) | np.char.isalpha(before)) & ~self.follow_negations(words)

    def spell(self, words: Indexes) -> list[str]:
        """The words with these indexes, as strings."""
        return cut(self.joined, self.starts[words], self.ends[words])

    def span_of_text(self, word: int) -> tuple[int, int]:
        """Where the text that holds this word starts and ends in `joined`."""
        owner = self.owners[word]
        return int(self._bounds[owner]), int(self._bounds[owner + 1]) - 1

    def replace(self, words: Indexes, replacements: list[str]) -> list[Text]:
        return self.edit(self.starts[words], self.ends[words], replacements)

    def edit(self, starts: Indexes, ends: Indexes, replacements: list[str]) -> list[Text]:
        """The texts with some spans of `joined` replaced. The spans are in order and do not overlap."""
        owners = np.searchsorted(self._bounds, starts, "right") - 1
        for index in np.flatnonzero(self._is_token_list[owners]).tolist():
            replacements[index] = replacements[index].replace(" ", BETWEEN_TOKENS)
        pieces = [""] * (2 * len(starts) + 1)
        pieces[::2] = cut(self._marked, np.append(0, ends), np.append(starts, len(self._marked)))
        pieces[1::2] = replacements
        edited = "".join(pieces)
        growth = offsets(np.fromiter(map(len, replacements), np.int64) - (ends - starts))
        bounds = self._bounds + growth[np.searchsorted(starts, self._bounds)]
        texts: list[Any] = [edited[start : end - 1] for start, end in pairwise(bounds.tolist())]
        for index in np.flatnonzero(self._is_token_list).tolist():
            same = texts[index] == _flat(self.texts[index])
            texts[index] = self.texts[index] if same else texts[index].split(BETWEEN_TOKENS)
        return texts


def _flat(text: Text) -> str:
    return text if isinstance(text, str) else BETWEEN_TOKENS.join(text)


def cut(text: str, starts: Indexes, ends: Indexes) -> list[str]:
    """The substring for each start and end."""
    return [text[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]


def cased_like(word: str, replacement: str) -> str:
    """The replacement in capitals, or with a capital, if the word is."""
    if word.isupper() and len(word) > 1:
        return replacement.upper()
    return replacement[:1].upper() + replacement[1:] if word[0].isupper() else replacement
