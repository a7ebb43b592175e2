"""Random swap, from EDA (Wei and Zou, 2019): a chosen word changes places with another of its text."""

import numpy as np

from textclf_cli.augmentation.hash_rng import Draws
from textclf_cli.augmentation.methods import Method
from textclf_cli.augmentation.words import Indexes, Words
from textclf_cli.io.fields import Text


class Swap(Method):
    def change(self, words: Words, chosen: Indexes, draws: Draws) -> list[Text]:
        order = np.arange(len(words.starts))
        others = words.anywhere(chosen, draws)
        # A negation stays where it is, and so does the word that it negates.
        free = ~(words.are_negations(others) | words.follow_negations(others) | words.follow_negations(chosen))
        for word, other in zip(chosen[free].tolist(), others[free].tolist(), strict=True):
            order[word], order[other] = order[other], order[word]
        places = np.flatnonzero(order != np.arange(len(order)))
        return words.replace(places, words.spell(order[places]))
