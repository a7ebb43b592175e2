"""Word dropout: a chosen word becomes `<unk>` or a random word, or goes."""

from collections.abc import Iterable

import numpy as np

from textclf_cli.augmentation.hash_rng import Draws
from textclf_cli.augmentation.methods import Method, Settings
from textclf_cli.augmentation.negations import is_negation
from textclf_cli.augmentation.words import Indexes, Words
from textclf_cli.io.fields import Text
from textclf_cli.text.tokenizer import UNKNOWN

SPACE = ord(" ")


class Dropout(Method):
    def __init__(self, rate: float, settings: Settings) -> None:
        super().__init__(rate, settings)
        self.deletes = settings.dropout_with == "delete"
        vocabulary = settings.vocabulary if settings.dropout_with == "random" else []
        self.replacements = [word for word in vocabulary if not is_negation(word)] or [UNKNOWN]

    def change(self, words: Words, chosen: Indexes, draws: Draws) -> list[Text]:
        if self.deletes:
            return _delete(words, chosen)
        picks = (draws * len(self.replacements)).astype(np.int64)
        return words.replace(chosen, [self.replacements[index] for index in picks.tolist()])


def _delete(words: Words, chosen: Indexes) -> list[Text]:
    """Deletes each run of chosen words, with one of the spaces round it. A text never loses all its words."""
    lost = np.bincount(words.owners[chosen], minlength=len(words.counts))
    chosen = chosen[(lost < words.counts)[words.owners[chosen]]]
    starts, ends = words.starts[chosen], words.ends[chosen]
    gaps = starts[1:] - ends[:-1]
    in_a_run = np.flatnonzero((gaps == 0) | (gaps == 1) & (words.codes[ends[:-1]] == SPACE))
    starts, ends = np.delete(starts, in_a_run + 1), np.delete(ends, in_a_run)
    letter_before = np.char.isalnum(words.codes[starts - 1].view("U1"))
    letter_after = np.char.isalnum(words.codes[ends].view("U1"))
    space_before = (words.codes[starts - 1] == SPACE) & ~letter_after
    space_after = (words.codes[ends] == SPACE) & ~letter_before & ~space_before
    return words.edit(starts - space_before, ends + space_after, [""] * len(starts))


def real_words(tokens: Iterable[str]) -> list[str]:
    """The words of a vocabulary, less punctuation, `<pad>`, `##ing` and the like, whatever order they came in."""
    words = {token.lstrip("▁") for token in tokens}
    return sorted(word for word in words if word[:1].isalnum())
