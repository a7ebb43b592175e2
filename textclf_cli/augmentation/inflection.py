"""English inflection: takes an ending off a word, and puts it on another."""

import re
from collections import defaultdict

# The endings of each part of speech. Irregular forms count as having the ending that they stand for.
ENDINGS = {"noun": ("s",), "verb": ("s", "ed", "ing"), "adj": ("er", "est"), "adv": ()}
# The ways to take each off: how the word ends, and how its base form then would.
_UNDOING = {"s": [("s", ""), ("es", ""), ("ies", "y")], "ing": [("ing", ""), ("ing", "e")]} | {
    ending: [(ending, ""), (ending, "e"), ("i" + ending, "y")] for ending in ("ed", "er", "est")
}
# Irregular, though WordNet's lists of exceptions do not show it, or show one form where there are two.
_IRREGULAR_PASTS = re.compile(r"(cast|cost|hurt|burst|spread|thrust|read|shed|beat|come|run|work)$")
_IRREGULAR_PLURALS = re.compile(
    r"([^us]s|ics|people|police|folk|cattle|sheep|deer|fish|craft|ware|ness|information|advice|merchandise)$"
)


class Inflections:
    """Inflects the words of one part of speech. Each of `exceptions` is an irregular form, then its base forms."""

    def __init__(self, part: str, exceptions: list[str]) -> None:
        self.part = part
        self.bases: dict[str, list[str]] = {}
        self.irregular: dict[str, list[str]] = defaultdict(list)
        for form, *bases in filter(None, map(str.split, exceptions)):
            self.bases[form] = bases
            for base in bases:
                self.irregular[base].append(form)

    def readings(self, word: str) -> list[tuple[str, str]]:
        """Each base form and ending that might make this word. Most such bases do not exist."""
        if word in self.bases:
            return [(word, ""), *((base, self._ending(word)) for base in self.bases[word] if base != word)]
        readings = [(word, "")]
        for ending in ENDINGS[self.part]:
            if word.endswith(ending):
                readings += [(word[: -len(end)] + base, ending) for end, base in _UNDOING[ending] if word.endswith(end)]
        return readings

    def inflect(self, base: str, ending: str) -> str | None:
        """The base form with this ending, or None unless there is exactly one sure form."""
        if not ending:
            return base
        listed = self.irregular.get(base, [])
        forms = [form for form in listed if self._ending(form) == ending]
        if ending == "ed" and _IRREGULAR_PASTS.search(base):
            return None
        if forms:
            return forms[0] if len(forms) == 1 else None
        if ending == "ed" and base + base[-1] + "ing" in listed:  # put, set, cut
            return None
        if self.part == "noun" and _IRREGULAR_PLURALS.search(base):
            return None
        if self.part == "adj" and len(re.findall("[aeiouy]+", base.removesuffix("e"))) > 1:  # takes "more"
            return None
        if self.part == "noun" and base.endswith("man") and base != "human":
            return base.removesuffix("man") + "men"
        return _regular(base, ending, self.part)

    def _ending(self, form: str) -> str:
        """The regular ending that an irregular form stands for: `ed` for `went`."""
        usual = {"noun": "s", "verb": "ed"}.get(self.part, "er")
        return next(filter(form.endswith, ENDINGS[self.part]), usual)


def _regular(base: str, ending: str, part: str) -> str:
    if ending != "ing" and re.search("[^aeiou]y$", base):
        return base[:-1] + ("ies" if ending == "s" else "i" + ending)
    if ending == "s":
        takes_es = base.endswith(("s", "x", "z", "ch", "sh")) or (part == "verb" and re.search("[^aeiou]o$", base))
        return base + ("es" if takes_es else "s")
    if ending == "ing" and base.endswith(("ee", "oe", "ye")):
        return base + ending
    return base.removesuffix("e") + ending
