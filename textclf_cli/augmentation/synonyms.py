"""Synonym replacement and random insertion, from EDA (Wei and Zou, 2019)."""

import re
from functools import lru_cache
from itertools import compress
from operator import ne
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.augmentation.hash_rng import Draws, pick
from textclf_cli.augmentation.lookup_prefilter import LookupPrefilter
from textclf_cli.augmentation.methods import Method, Settings
from textclf_cli.augmentation.negations import is_negation
from textclf_cli.augmentation.thesaurus import is_unspaced
from textclf_cli.augmentation.words import Indexes, Words, cased_like, cut
from textclf_cli.core.unicode import composed
from textclf_cli.io.fields import Text
from textclf_cli.text.stop_words import STOP_WORDS

LONGEST_PHRASE = 8  # words
CACHE_SIZE = 1 << 17
_SENTENCE_START = re.compile(r"""(\n|[.!?:] )[ "'“‘(¿¡]*\Z""")
_CAPITAL_NEXT = re.compile(" [A-Z]")
_GAP = re.compile(" ")
_ARTICLE = re.compile(r"(?<![\w'’-])(an?) \Z", re.IGNORECASE)


class Sites(NamedTuple):
    """The places in some texts where a synonym can go, and the synonyms for each."""

    indexes: Indexes  # among the chosen words
    starts: Indexes
    ends: Indexes
    options: list[list[str]]


class Synonyms(Method):
    """Replaces chosen words, or the phrases that they start, by synonyms. Names and stop words stay."""

    def __init__(self, rate: float, settings: Settings) -> None:
        super().__init__(rate, settings)
        # Few words of a text have synonyms, so redraws at the same rate would often all fail.
        self.rates = [rate, 3 * rate, 9 * rate]
        self.thesaurus = settings.thesaurus
        self.language = settings.language
        self.capitals_mark_names = settings.language != "de"  # German gives one to every noun
        self.options = lru_cache(CACHE_SIZE)(self._options)
        self.phrases = lru_cache(CACHE_SIZE)(self._phrases)
        self.is_name = lru_cache(CACHE_SIZE)(self.thesaurus.is_name)
        self.with_options = LookupPrefilter(lambda word: [word] if self.options(word) else [])
        self.in_phrases = LookupPrefilter(self.phrases)

    def change(self, words: Words, chosen: Indexes, draws: Draws) -> list[Text]:
        indexes, starts, ends, options = self.find(words, chosen)
        old = cut(words.joined, starts, ends)
        if self.language == "en":
            # An article stays as it is, so the synonym must agree with it.
            may_follow_article = _is_any_of(words.codes[starts - 2], "anAN")
            for at in np.flatnonzero(may_follow_article).tolist():
                if article := _ARTICLE.search(words.joined, starts.item(at) - 3, starts.item(at)):
                    needs_vowel = article[1].lower() == "an"
                    agreeing = [word for word in options[at] if (word[0] in "aeiou") == needs_vowel]
                    options[at] = agreeing or [old[at]]
        new = map(pick, options, draws[indexes].tolist())
        return words.edit(starts, ends, list(map(cased_like, old, new)))

    def find(self, words: Words, chosen: Indexes) -> Sites:
        """The chosen words, or the phrases that they start, that have synonyms."""
        indexes = np.flatnonzero(self._may_be_common(words, chosen))
        may_lead = self.in_phrases.passes(words, chosen[indexes], 2)
        kept = may_lead | self.with_options.passes(words, chosen[indexes], 1)
        indexes, may_lead = indexes[kept], may_lead[kept]
        chosen = chosen[indexes]
        starts, ends = words.starts[chosen], words.ends[chosen]
        ends[may_lead] = [self._end_of_phrase(words, word) for word in chosen[may_lead].tolist()]
        keys = cut(words.lowered, starts, ends)
        options = list(map(self.options, keys))
        good = np.fromiter(map(bool, options), bool) & ~_is_any_of(words.codes[starts - 1], "#&\\")  # tags, escapes

        have_capitals = np.fromiter(map(ne, keys, cut(words.joined, starts, ends)), bool)
        for at in np.flatnonzero(good & have_capitals & self.capitals_mark_names).tolist():
            good[at] = not self._is_a_name(words.joined, starts.item(at), ends.item(at))
        for back in (1, 2):  # `dog` is not for replacing in `hot dog`
            left = np.flatnonzero(good)
            for at in left[self.in_phrases.passes(words, chosen[left] - back, back + 1)].tolist():
                good[at] = chosen[at] < back or self._end_of_phrase(words, chosen.item(at) - back) <= starts[at]
        covered_until = np.maximum.accumulate(np.where(good, ends, 0))
        good[1:] &= starts[1:] >= covered_until[:-1]  # no site starts inside an earlier one
        return Sites(indexes[good], starts[good], ends[good], list(compress(options, good)))

    def _may_be_common(self, words: Words, chosen: Indexes) -> NDArray[np.bool_]:
        """False for a capitalised word just after a lower-case one. This spares the thesaurus most names."""
        starts = words.starts[chosen]
        first, second, gap, before = (words.codes[starts + shift] for shift in (0, 1, -1, -2))
        # Subtracting wraps round for a code below the alphabet.
        names = (first - ord("A") < 26) & (second - ord("a") < 26) & (gap == ord(" ")) & (before - ord("a") < 26)
        return np.asarray(~(names & self.capitals_mark_names), bool)

    def _end_of_phrase(self, words: Words, word: int) -> int:
        """Where the longest phrase that starts with a word ends, or else where the word does."""
        start, end = words.starts.item(word), words.ends.item(word)
        phrases = self.phrases(words.lowered[start:end])
        if not phrases:
            return end
        for further in words.ends[word + 1 : word + LONGEST_PHRASE].tolist():
            whole = phrases.get(words.lowered[start:further])
            if whole is None:
                break
            if whole:
                end = further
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
        synonyms = self.thesaurus.synonyms(composed(phrase))
        if not synonyms or not _is_replaceable(phrase):
            return []
        return [other for other in synonyms if _is_replaceable(other.lower())]

    def _is_a_name(self, text: str, start: int, end: int) -> bool:
        """Whether a word or phrase with a capital is probably a proper noun."""
        spelt = text[start:end]
        if self.is_name(spelt.lower()):
            return True
        if spelt.isupper():
            return False
        starts_sentence = _SENTENCE_START.search(text, start - 6, start)
        return not starts_sentence or spelt[1:] != spelt[1:].lower() or bool(_CAPITAL_NEXT.match(text, end))


class Insertion(Synonyms):
    """Inserts a synonym of each chosen word at a random place in its text."""

    def change(self, words: Words, chosen: Indexes, draws: Draws) -> list[Text]:
        sites = self.find(words, chosen)
        chosen, draws = chosen[sites.indexes], draws[sites.indexes]
        places = words.anywhere(chosen, draws * 2**20 % 1)  # the draw's low digits, as its high ones pick the synonym
        new = [pick(options, draw) + " " for options, draw in zip(sites.options, draws.tolist(), strict=True)]
        order = np.argsort(places, kind="stable")
        order = order[words.have_room_before(places[order])]
        starts = words.starts[places[order]]
        return words.edit(starts, starts, [new[index] for index in order.tolist()])


def _is_any_of(codes: NDArray[np.uint32], characters: str) -> NDArray[np.bool_]:
    return np.isin(codes, list(map(ord, characters)))


def _is_replaceable(phrase: str) -> bool:
    """Whether a phrase may be replaced or be a replacement: no stop word, negation, number or abbreviation."""
    parts = re.split("[ -]", phrase.replace("’", "'"))
    too_short = len(phrase) < 3 and phrase != phrase.upper()
    return not (too_short or parts[0] in STOP_WORDS or is_negation(phrase) or re.search(r"[\d.]", phrase))
