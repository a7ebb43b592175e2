"""Synonym replacement and random insertion, from EDA (Wei and Zou, 2019)."""

import re
from collections.abc import Iterator
from functools import lru_cache
from unicodedata import normalize

import numpy as np

from textclf_cli.augment.dice import Draws, pick
from textclf_cli.augment.methods import Method, Settings
from textclf_cli.augment.words import Indexes, Words, cased_like
from textclf_cli.records.fields import Text
from textclf_cli.text.stop_words import NEGATIONS, STOP_WORDS

LONGEST_PHRASE = 4  # words
REMEMBERED = 1 << 17
_SENTENCE_START = re.compile(r"""(\n|[.!?:] )[ "'“‘(¿¡]*\Z""")
_CAPITAL_NEXT = re.compile(" [A-Z]")
_ARTICLE = re.compile(r"(?<![\w'’-])(an?) \Z", re.IGNORECASE)


class Synonyms(Method):
    def __init__(self, rate: float, settings: Settings) -> None:
        super().__init__(rate, settings)
        self.thesaurus = settings.thesaurus
        self.language = settings.language
        self.options = lru_cache(REMEMBERED)(self._options)
        self.phrases = lru_cache(REMEMBERED)(self.thesaurus.phrases)
        self.is_name = lru_cache(REMEMBERED)(self.thesaurus.is_name)

    def change(self, words: Words, chosen: Indexes, draws: Draws) -> list[Text]:
        starts, ends, replacements = [], [], []
        for index, start, end, options in self.find(words, chosen):
            if fitting := self._after_article(words.joined, start, options):
                starts.append(start)
                ends.append(end)
                replacements.append(cased_like(words.joined[start:end], pick(fitting, draws[index])))
        return words.edit(np.array(starts, np.int64), np.array(ends, np.int64), replacements)

    def find(self, words: Words, chosen: Indexes) -> Iterator[tuple[int, int, int, list[str]]]:
        """For each chosen word or phrase that has synonyms: its place in `chosen`, its span, and those."""
        text, taken = words.joined, 0
        for index, (word, spelt) in enumerate(zip(chosen.tolist(), words.spell(chosen), strict=True)):
            key = spelt.lower()
            options = self.options(key)
            if key in STOP_WORDS or not (options or self.phrases(key)):
                continue
            first = max(word - LONGEST_PHRASE + 1, 0)
            starts, ends = (edges[first : word + LONGEST_PHRASE].tolist() for edges in (words.starts, words.ends))
            here = word - first
            start, end = starts[here], self._end_of_phrase(text, starts, ends, here)
            if end != ends[here]:
                options = self.options(text[start:end].lower())
            if not options or start < taken or self._is_a_name(text, start, end):
                continue
            if all(self._end_of_phrase(text, starts, ends, before) <= start for before in range(here)):  # `hot dog`
                taken = end
                yield index, start, end, options

    def _end_of_phrase(self, text: str, starts: list[int], ends: list[int], first: int) -> int:
        """Of the longest phrase that starts with a word, or of the word alone."""
        start = starts[first]
        if phrases := self.phrases(text[start : ends[first]].lower()):
            for end in reversed(ends[first + 1 : first + LONGEST_PHRASE]):
                if text[start:end].lower() in phrases:
                    return end
        return ends[first]

    def _options(self, phrase: str) -> list[str]:
        if not _is_open(phrase):
            return []
        return [other for other in self.thesaurus.synonyms(normalize("NFC", phrase)) if _is_open(other.lower())]

    def _is_a_name(self, text: str, start: int, end: int) -> bool:
        spelt = text[start:end]
        if text[start - 1] in "#&\\":  # a tag or an escape
            return True
        if spelt == spelt.lower() or self.language == "de":  # German gives all nouns a capital
            return False
        if self.is_name(spelt.lower()):
            return True
        if spelt.isupper():
            return False
        starts_sentence = _SENTENCE_START.search(text, max(start - 6, 0), start)
        return not starts_sentence or spelt[1:] != spelt[1:].lower() or bool(_CAPITAL_NEXT.match(text, end))

    def _after_article(self, text: str, start: int, options: list[str]) -> list[str]:
        """Those that agree with an `a` or `an` before them, which stays as it is."""
        article = self.language == "en" and _ARTICLE.search(text, max(start - 3, 0), start)
        return [word for word in options if (word[0] in "aeiou") == (len(article[1]) == 2)] if article else options


class Insertion(Synonyms):
    def change(self, words: Words, chosen: Indexes, draws: Draws) -> list[Text]:
        found = {index: options for index, _, _, options in self.find(words, chosen)}
        chosen, draws = chosen[list(found)], draws[list(found)]
        places = words.anywhere(chosen, draws * 2**20 % 1)  # the draw's low digits, as its high ones pick the synonym
        new = [pick(options, draw) + " " for options, draw in zip(found.values(), draws.tolist(), strict=True)]
        order = np.argsort(places, kind="stable")
        order = order[words.have_room_before(places[order])]
        starts = words.starts[places[order]]
        return words.edit(starts, starts, [new[index] for index in order.tolist()])


def _is_open(phrase: str) -> bool:
    """False for what must neither go nor come: stop words, negations, numbers and abbreviations."""
    parts = re.split("[ -]", phrase.replace("’", "'"))
    too_short = len(phrase) < 3 and phrase != phrase.upper()
    return not (too_short or parts[0] in STOP_WORDS or NEGATIONS.intersection(parts) or re.search(r"[\d.]", phrase))
