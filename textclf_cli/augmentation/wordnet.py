"""Synonyms from WordNet's own files, looked up a word at a time.

With no tagger to say which sense is meant, a word is replaced only if one sense is its usual one, and only by
words that often have that sense. WordNet's counts from tagged text, in cntlist.rev, say which those are.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import dropwhile
from operator import attrgetter, methodcaller
from typing import NamedTuple

from textclf_cli.augmentation.inflection import ENDINGS, Inflections
from textclf_cli.augmentation.wordnet_files import damaged, read_file

MIN_SENSE_FRACTION = 0.5  # of the uses of a word, for it to be replaced
MIN_REPLACEMENT_FRACTION = 0.35  # of the uses of its replacement
MIN_RELATIVE_USES = 0.2  # of the uses of the commonest replacement
PART_OF_KEY = {"1": "noun", "2": "verb", "3": "adj", "4": "adv", "5": "adj"}
NUMBERS_AND_UNITS = b"23"  # the lexicographer file noun.quantity
USAGE_NOTE = b";u"  # slang, slurs, trade names
# Grammar and idioms that the counts take for something else, patterns, and obscenities that have no usage note.
_UNSAFE = re.compile(
    r"^(go|say|please|thanks|accord|pretty)$|_(to|of)$|one's|oneself|some(one|body)|fuck|shit|piss|damn"
)


class Sense(NamedTuple):
    """One meaning of a word. Senses sort by how often they were seen in tagged text."""

    uses: int
    part: str
    offset: int  # of its line in the data file
    base: str
    ending: str


class WordNet:
    """A `Thesaurus` over a WordNet folder or NLTK's zip file of one."""

    def __init__(self, place: str) -> None:
        self.place = place
        # An entry is parsed only when its word is asked for.
        self.index = {part: {line[: line.find(" ")]: line for line in self._lines(f"index.{part}")} for part in ENDINGS}
        self.compounds: dict[str, list[str]] = defaultdict(list)  # by their first word
        for index in self.index.values():
            for base in index:
                if "_" in base:
                    self.compounds[base[: base.find("_")]].append(base)
        self.data = {part: read_file(place, f"data.{part}") for part in ENDINGS}
        self.counts: dict[str, list[str]] = defaultdict(list)
        for base, _, rest in map(methodcaller("partition", "%"), self._lines("cntlist.rev")):
            self.counts[base].append(rest)
        self.forms = {part: Inflections(part, self._lines(f"{part}.exc")) for part in ENDINGS}
        self._senses = lru_cache(1 << 16)(self._read_senses)

    def _lines(self, name: str) -> list[str]:
        """The lines of one file, less the indented licence at the top."""
        lines = read_file(self.place, name).decode("latin-1").rstrip().split("\n")
        return list(dropwhile(lambda line: line.startswith(" "), lines))

    def synonyms(self, phrase: str) -> Sequence[str]:
        senses = self._senses(phrase.replace(" ", "_"))
        if not senses:
            return []
        usual = max(senses)
        if _fraction_of_uses(usual, senses) < MIN_SENSE_FRACTION:
            return []
        words, plain = self._synset(usual)
        seen = [word for word in words if word != usual.base and word in self.counts]
        if not (seen and plain) or _UNSAFE.search(usual.base):
            return []
        if usual.ending == "ing" and any(sense.part == "adj" for sense in senses):  # `compelling`
            return []
        uses = {}
        for other in seen:
            if _is_another_word(other, usual) and (form := self._inflect(other, usual)):
                uses[form.replace("_", " ")] = self._uses_as(form, usual)
        return [form for form, count in uses.items() if count > MIN_RELATIVE_USES * max(uses.values())]

    def phrases(self, first: str) -> Collection[str]:
        found = set()
        for start, ending in self.forms["verb"].readings(first):
            for base in self.compounds.get(start, ()):
                phrase = first + base[len(start) :].replace("_", " ")
                if not ending or base in self.index["verb"]:
                    found.add(phrase)
                if not ending and base in self.index["noun"]:
                    found.add(phrase + "s")
        return found

    def is_name(self, phrase: str) -> bool:
        word = phrase.replace(" ", "_")
        spellings = (other for sense in self._senses(word) for other in self._synset(sense)[0])
        return any(other != word and other.lower() == word for other in spellings)

    def _inflect(self, word: str, like: Sense) -> str | None:
        if like.ending and like.part == "noun" and "_of_" in word:  # the plural is not at the end
            return None
        before, head, after = _around_head(word, like.part)
        form = self.forms[like.part].inflect(head, like.ending)
        return before + form + after if form else None

    def _uses_as(self, word: str, wanted: Sense) -> int:
        """How often a word was seen in this sense; 0 if it mostly means something else."""
        senses = [sense for sense in self._senses(word) if sense.part == wanted.part or sense.ending != wanted.ending]
        same = [sense for sense in senses if (sense.part, sense.offset) == (wanted.part, wanted.offset)]
        return same[0].uses if same and _fraction_of_uses(same[0], senses) >= MIN_REPLACEMENT_FRACTION else 0

    def _read_senses(self, word: str) -> list[Sense]:
        """The senses of every base form that the word may have."""
        senses = []
        for part, forms in self.forms.items():
            before, head, after = _around_head(word, part) if "_" in word else ("", word, "")
            if word not in self.index[part] and not head.endswith(ENDINGS[part]) and head not in forms.bases:
                continue
            for base, ending in forms.readings(head):
                line = self.index[part].get(before + base + after)
                if line and (not ending or head in forms.bases or forms.inflect(base, ending) == head):
                    senses += self._parse_entry(line, part, ending)
        return senses

    def _parse_entry(self, line: str, part: str, ending: str) -> list[Sense]:
        try:
            base, _, count, *cells = line.split()
            tagged = map(str.split, self.counts.get(base, ()))
            uses = {int(rank): int(seen) for key, rank, seen in tagged if PART_OF_KEY[key[0]] == part}
            offsets = enumerate(cells[-int(count) :], 1)
            return [Sense(uses.get(rank, 0), part, int(offset), base, ending) for rank, offset in offsets]
        except (ValueError, LookupError):
            raise damaged(self.place, f"index.{part} or cntlist.rev") from None

    def _synset(self, sense: Sense) -> tuple[list[str], bool]:
        """The words of a sense, and whether they are plain ones: no numbers, units or slang."""
        data = self.data[sense.part]
        if not data.startswith(b"%08d " % sense.offset, sense.offset):
            raise damaged(self.place, f"data.{sense.part}")
        cells = data[sense.offset : data.find(b"|", sense.offset)].split()
        spellings = cells[4 : 4 + 2 * int(cells[3], 16) : 2]
        words = [spelling.partition(b"(")[0].decode("latin-1") for spelling in spellings]  # `(p)` marks a position
        plain = cells[1] != NUMBERS_AND_UNITS and USAGE_NOTE not in cells and not any(w[0].isdigit() for w in words)
        return words, plain


def _fraction_of_uses(sense: Sense, senses: list[Sense]) -> float:
    """The fraction of a word's uses that have this sense, with additive smoothing for senses never tagged."""
    return (sense.uses + 0.25) / (sum(map(attrgetter("uses"), senses)) + 0.25 * len(senses))


def _is_another_word(other: str, sense: Sense) -> bool:
    """False for a name, for the word made longer (`gun barrel`), and for its abbreviation (`yr`, `min`)."""
    abbreviates = sense.part == "noun" and len(other) <= 3 < len(sense.base) and other[0] == sense.base[0]
    extends = _letters(sense.base) in _letters(other)
    return other.islower() and not (abbreviates or extends or _UNSAFE.search(other))


def _around_head(phrase: str, part: str) -> tuple[str, str, str]:
    """Cuts out the word that takes the ending: `gave up`, but `credit cards`."""
    if part == "verb":
        head, gap, rest = phrase.partition("_")
        return "", head, gap + rest
    rest, gap, head = phrase.rpartition("_")
    return rest + gap, head, ""


def _letters(word: str) -> str:
    return word.replace("_", "").replace("-", "")
