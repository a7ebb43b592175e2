"""Synonyms from WordNet's own files, looked up a word at a time.

With no tagger to say which sense is meant, a word is replaced only if one sense is its usual one, and only by
words that often have that sense. WordNet's counts from tagged text, in cntlist.rev, say which those are.
"""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

from textclf_cli.augment.inflection import ENDINGS, Inflections
from textclf_cli.augment.thesaurus import starting_with
from textclf_cli.augment.wordnet_files import read_file
from textclf_cli.errors import DataError

USUAL = 0.5  # of the uses of a word, for it to be replaced
OFTEN = 0.25  # of the uses of its replacement
PART_OF_KEY = {b"1": "noun", b"2": "verb", b"3": "adj", b"4": "adv", b"5": "adj"}
NUMBERS_AND_UNITS = b"23"  # the lexicographer file noun.quantity
USAGE_NOTE = b";u"  # slang, slurs, obscenities, trade names


class Sense(NamedTuple):
    uses: int
    part: str
    offset: int  # of its line in the data file
    ending: str = ""


class WordNet:
    def __init__(self, place: str) -> None:
        self.place = place
        self.index = {part: _lines(read_file(place, f"index.{part}")) for part in ENDINGS}
        self.data = {part: read_file(place, f"data.{part}") for part in ENDINGS}
        self.counts = _lines(read_file(place, "cntlist.rev"))
        self.forms = {part: Inflections(part, read_file(place, f"{part}.exc").decode("latin-1")) for part in ENDINGS}
        self._senses = lru_cache(1 << 16)(self._read_senses)

    def synonyms(self, phrase: str) -> Sequence[str]:
        try:
            return self._synonyms(phrase.replace(" ", "_")) if phrase.isascii() else []
        except (ValueError, LookupError):
            raise DataError(f"{self.place}: WordNet's files are damaged; install them again") from None

    def _synonyms(self, word: str) -> list[str]:
        senses = self._readings(word)
        if not senses:
            return []
        usual = max(senses)
        if _share(usual, senses) < USUAL:
            return []
        words, plain = self._synset(usual)
        if not plain:
            return []
        found = []
        for other in filter(str.islower, words):
            form = self._inflect(other, usual.part, usual.ending)
            if form and _letters(form) != _letters(word) and self._often_means(other, usual):
                found.append(form.replace("_", " "))
        return found

    def phrases(self, first: str) -> Collection[str]:
        found: set[str | None] = set()
        for part, index in self.index.items() if first.isascii() else ():
            for base, ending in self.forms[part].readings(first) if part == "verb" else [(first, "")]:
                for line in starting_with(index, f"{base}_".encode()):
                    phrase = line[: line.find(b" ")].decode("latin-1")
                    found.add(first + phrase[len(base) :] if ending else phrase)
                    if part == "noun":
                        found.add(phrase + "s")
        return {phrase.replace("_", " ") for phrase in found if phrase}

    def is_name(self, phrase: str) -> bool:
        word = phrase.replace(" ", "_")
        spellings = (other for sense in self._senses(word) for other in self._synset(sense)[0])
        return any(other != word and other.lower() == word for other in spellings)

    def _readings(self, word: str) -> list[Sense]:
        """The senses of every base form that the word may have."""
        senses = []
        for part, forms in self.forms.items():
            before, head, after = _around_head(word, part)
            for base, ending in forms.readings(head):
                senses += [
                    Sense(*sense[:3], ending) for sense in self._senses(before + base + after) if sense.part == part
                ]
        return senses

    def _inflect(self, word: str, part: str, ending: str) -> str | None:
        before, head, after = _around_head(word, part)
        form = self.forms[part].inflect(head, ending)
        return form and before + form + after

    def _often_means(self, word: str, wanted: Sense) -> bool:
        senses = [sense for sense in self._senses(word) if sense.part == wanted.part]
        same = [sense for sense in senses if sense.offset == wanted.offset]
        return bool(same) and same[0].uses > 0 and _share(same[0], senses) >= OFTEN

    def _read_senses(self, base: str) -> list[Sense]:
        key = base.encode()
        lines = [(part, line) for part, index in self.index.items() for line in starting_with(index, key + b" ")]
        if not lines:
            return []
        uses = {}
        for line in starting_with(self.counts, key + b"%"):
            sense_key, rank, count = line.split()
            uses[PART_OF_KEY[sense_key[len(key) + 1 :][:1]], int(rank)] = int(count)
        senses = []
        for part, line in lines:
            cells = line.split()
            for number, offset in enumerate(cells[-int(cells[2]) :], 1):
                senses.append(Sense(uses.get((part, number), 0), part, int(offset)))
        return senses

    def _synset(self, sense: Sense) -> tuple[list[str], bool]:
        """The words of a sense, and whether they are plain ones: no numbers, units or slang."""
        data = self.data[sense.part]
        cells = data[sense.offset : data.index(b"|", sense.offset)].split()
        spellings = cells[4 : 4 + 2 * int(cells[3], 16) : 2]
        words = [spelling.partition(b"(")[0].decode("latin-1") for spelling in spellings]  # `(p)` marks a position
        plain = cells[1] != NUMBERS_AND_UNITS and USAGE_NOTE not in cells and not any(w[0].isdigit() for w in words)
        return words, plain


def _lines(data: bytes) -> list[bytes]:
    """The files are sorted, but for a licence at the top whose lines start with a space, and so sort first."""
    return data.rstrip().split(b"\n")


def _share(sense: Sense, senses: list[Sense]) -> float:
    """Senses that were never tagged still count a little."""
    return (sense.uses + 0.25) / sum(other.uses + 0.25 for other in senses)


def _around_head(phrase: str, part: str) -> tuple[str, str, str]:
    """Cuts out the word that takes the ending: `gave up`, but `credit cards`."""
    if part == "verb":
        head, gap, rest = phrase.partition("_")
        return "", head, gap + rest
    rest, gap, head = phrase.rpartition("_")
    return rest + gap, head, ""


def _letters(word: str) -> str:
    return re.sub("[_-]", "", word)
