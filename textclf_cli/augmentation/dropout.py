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
        self.stand_ins = [word for word in vocabulary if not is_negation(word)] or [UNKNOWN]

    def change(self, words: Words, chosen: Indexes, draws: Draws) -> list[Text]:
        if self.deletes:
            return _delete(words, chosen)
        picks = (draws * len(self.stand_ins)).astype(np.int64)
        return words.replace(chosen, list(map(self.stand_ins.__getitem__, picks.tolist())))


def _delete(words: Words, chosen: Indexes) -> list[Text]:
    """Each run of chosen words goes with one of the spaces around it. A text never loses all its words."""
    lost = np.bincount(words.owners[chosen], minlength=len(words.counts))
    chosen = chosen[(lost < words.counts)[words.owners[chosen]]]
    starts, ends = words.starts[chosen], words.ends[chosen]
    gaps = starts[1:] - ends[:-1]
    in_a_run = np.flatnonzero((gaps == 0) | (gaps == 1) & (words.codes[ends[:-1]] == SPACE))
    starts, ends = np.delete(starts, in_a_run + 1), np.delete(ends, in_a_run)
    before, after = (np.char.isalnum(words.codes[at].view("U1")) for at in (starts - 1, ends))
    space_before = (words.codes[starts - 1] == SPACE) & ~after
    space_after = (words.codes[ends] == SPACE) & ~before & ~space_before
    return words.edit(starts - space_before, ends + space_after, [""] * len(starts))


def real_words(tokens: Iterable[str]) -> list[str]:
    """The words of a vocabulary, less punctuation, `<pad>`, `##ing` and the like, whatever order they came in."""
    return sorted({word for token in tokens if (word := token.lstrip("▁"))[:1].isalnum()})
