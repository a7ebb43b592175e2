"""Synonym replacement and random insertion, from EDA (Wei and Zou, 2019)."""

import re
from collections.abc import Iterator
from functools import lru_cache
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from textclf_cli.augment.dice import Draws, pick
from textclf_cli.augment.methods import Method, Settings
from textclf_cli.augment.sieve import Sieve
from textclf_cli.augment.thesaurus import is_unspaced
from textclf_cli.augment.words import Indexes, Words, cased_like
from textclf_cli.records.fields import Text
from textclf_cli.text.stop_words import NEGATIONS, STOP_WORDS

LONGEST_PHRASE = 8  # words
REMEMBERED = 1 << 15
_SENTENCE_START = re.compile(r"""(\n|[.!?:] )[ "'“‘(¿¡]*\Z""")
_CAPITAL_NEXT = re.compile(" [A-Z]")
_GAP = re.compile(" ")
_ARTICLE = re.compile(r"(?<![\w'’-])(an?) \Z", re.IGNORECASE)


class Synonyms(Method):
    def __init__(self, rate: float, settings: Settings) -> None:
        super().__init__(rate, settings)
        # Few words of a text have synonyms, so redraws at the same rate would often all fail.
        self.rates = [rate, 3 * rate, 9 * rate]
        self.thesaurus = settings.thesaurus
        self.language = settings.language
        self.options = lru_cache(REMEMBERED)(self._options)
        self.phrases = lru_cache(REMEMBERED)(self._phrases)
        self.is_name = lru_cache(REMEMBERED)(self.thesaurus.is_name)
        self.with_options = Sieve(lambda word: [word] if self.options(word) else [])
        self.in_phrases = Sieve(self.phrases)

    def change(self, words: Words, chosen: Indexes, draws: Draws) -> list[Text]:
        text, starts, ends, replacements = words.joined, [], [], []
        for index, start, end, options in self.find(words, chosen):
            if (
                self.language == "en"
                and text[start - 2] in "anAN"
                and (article := _ARTICLE.search(text, start - 3, start))
            ):
                # The article stays as it is, so the synonym must agree with it.
                options = [word for word in options if (word[0] in "aeiou") == (len(article[1]) == 2)]
            if options:
                starts.append(start)
                ends.append(end)
                replacements.append(cased_like(text[start:end], pick(options, draws.item(index))))
        return words.edit(np.array(starts, np.int64), np.array(ends, np.int64), replacements)

    def find(self, words: Words, chosen: Indexes) -> Iterator[tuple[int, int, int, list[str]]]:
        """For each chosen word or phrase that has synonyms: its place in `chosen`, its span, and those."""
        indexes = np.flatnonzero(self._may_be_common(words, chosen))
        may_lead = self.in_phrases.passes(words, chosen[indexes], 2)
        kept = may_lead | self.with_options.passes(words, chosen[indexes], 1)
        indexes, may_lead, chosen = indexes[kept], may_lead[kept], chosen[indexes[kept]]
        may_follow = self.in_phrases.passes(words, chosen - 1, 2) | self.in_phrases.passes(words, chosen - 2, 3)
        facts = indexes, chosen, words.starts[chosen], words.ends[chosen], may_lead, may_follow
        text, taken = words.lowered, 0
        for index, word, start, end, leads, follows in zip(*(values.tolist() for values in facts), strict=True):
            end = self._end_of_phrase(words, word) if leads else end
            options = self.options(text[start:end])
            if not options or start < taken or self._is_a_name(words.joined, start, end):
                continue
            if follows and any(self._end_of_phrase(words, first) > start for first in range(max(word - 2, 0), word)):
                continue  # as `dog` does in `hot dog`
            taken = end
            yield index, start, end, options

    def _may_be_common(self, words: Words, chosen: Indexes) -> NDArray[np.bool_]:
        """Spares the thesaurus most names: those written as one, just after a word."""
        first, second, before = (words.codes[words.starts[chosen] + shift].view("U1") for shift in (0, 1, -2))
        after_word = np.char.isalnum(before) & (words.codes[words.starts[chosen] - 1] == ord(" "))
        names = np.char.isupper(first) & np.char.islower(second) & after_word
        return np.asarray(~(names & (self.language != "de")), bool)

    def _end_of_phrase(self, words: Words, word: int) -> int:
        """Of the longest phrase that starts with a word, or of the word alone."""
        start, end = words.starts.item(word), words.ends.item(word)
        phrases = self.phrases(words.lowered[start:end])
        for further in words.ends[word + 1 : word + LONGEST_PHRASE].tolist() if phrases else ():
            whole = phrases.get(words.lowered[start:further])
            if whole is None:
                break
            end = further if whole else end
        return end

    def _phrases(self, first: str) -> dict[str, bool]:
        """True for each phrase that starts with a word, and False for what only begins one."""
        phrases = () if first in STOP_WORDS else self.thesaurus.phrases(first)
        if not phrases:
            return {}
        after = len(first) + 1
        if is_unspaced(first):
            beginnings = [phrase[:end] for phrase in phrases for end in range(after, len(phrase))]
        else:
            beginnings = [phrase[: gap.start()] for phrase in phrases for gap in _GAP.finditer(phrase, after)]
        return dict.fromkeys(beginnings, False) | dict.fromkeys(phrases, True)

    def _options(self, phrase: str) -> list[str]:
        synonyms = self.thesaurus.synonyms(normalize("NFC", phrase))
        return [other for other in synonyms if _is_open(other.lower())] if synonyms and _is_open(phrase) else []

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
        starts_sentence = _SENTENCE_START.search(text, start - 6, start)
        return not starts_sentence or spelt[1:] != spelt[1:].lower() or bool(_CAPITAL_NEXT.match(text, end))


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
