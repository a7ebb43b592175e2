"""Punctuation insertion, from AEDA (Karimi, Rossi and Prati, 2021): a mark goes before each chosen word."""

from textclf_cli.augmentation.hash_rng import Draws, pick
from textclf_cli.augmentation.methods import Method
from textclf_cli.augmentation.words import Indexes, Words
from textclf_cli.io.fields import Text

MARKS = ".;?:!,"


class Punctuation(Method):
    def change(self, words: Words, chosen: Indexes, draws: Draws) -> list[Text]:
        free = words.have_room_before(chosen)
        places = words.starts[chosen[free]]
        return words.edit(places, places, [pick(MARKS, draw) + " " for draw in draws[free].tolist()])
