"""Keyboard typos, OCR errors and misspellings, from nlpaug's models of them.

nlpaug's own sampling is left out: it uses global generators, and its tokenizer damages the rest of the text.
"""

import os
from collections.abc import Mapping, Sequence

from nlpaug.augmenter.char import KeyboardAug, OcrAug
from nlpaug.util import LibraryUtil

from textclf_cli.augmentation.hash_rng import Draws, pick
from textclf_cli.augmentation.methods import Method, Settings
from textclf_cli.augmentation.negations import is_negation
from textclf_cli.augmentation.words import Indexes, Words, cased_like
from textclf_cli.errors import UsageError, quote
from textclf_cli.io.fields import Text


class _Typos(Method):
    """Makes one mistake in each chosen word: by default, in one character."""

    mistaken_for: Mapping[str, Sequence[str]]

    def change(self, words: Words, chosen: Indexes, draws: Draws) -> list[Text]:
        old = words.spell(chosen)
        pairs = zip(old, map(self._mistype, old, draws.tolist()), strict=True)
        return words.replace(chosen, [word if is_negation(typo) else typo for word, typo in pairs])  # `now` as `not`

    def _mistype(self, word: str, draw: float) -> str:
        places = [at for at, character in enumerate(word) if self.mistaken_for.get(character)]
        if not places:
            return word
        index, draw = divmod(draw * len(places), 1)
        at = places[int(index)]
        return word[:at] + pick(self.mistaken_for[word[at]], draw) + word[at + 1 :]


class KeyboardTypos(_Typos):
    """Replaces one letter of a word by that of a neighbouring key."""

    def __init__(self, rate: float, settings: Settings) -> None:
        super().__init__(rate, settings)
        try:
            keyboard = KeyboardAug(lang=settings.language, include_upper_case=False).model.model
        except ValueError:
            files = os.listdir(os.path.join(LibraryUtil.get_res_dir(), "char", "keyboard"))
            known = ", ".join(sorted(name.removesuffix(".json") for name in files))
            raise UsageError(f"--keyboard has no layout for {quote(settings.language)}; it has {known}") from None
        letters = {key: [near for near in keys if near.isalpha()] for key, keys in keyboard.items() if key.isalpha()}
        self.mistaken_for = {key.upper(): [near.upper() for near in keys] for key, keys in letters.items()} | letters


class OcrErrors(_Typos):
    """Replaces one character of a word by one that looks like it."""

    def __init__(self, rate: float, settings: Settings) -> None:
        super().__init__(rate, settings)
        self.mistaken_for = {seen: sorted(read) for seen, read in OcrAug().model.model.items()}


class Misspellings(_Typos):
    """Replaces an English word by one of its common misspellings."""

    def __init__(self, rate: float, settings: Settings) -> None:
        from nlpaug.model.word_dict import Spelling  # imports nltk

        super().__init__(rate, settings)
        if settings.language != "en":
            raise UsageError("--misspell knows English only; for other languages, try --keyboard")
        path = os.path.join(LibraryUtil.get_res_dir(), "word", "spelling", "spelling_en.txt")
        self.spelling = Spelling(path, include_reverse=False)

    def _mistype(self, word: str, draw: float) -> str:
        known = {wrong.lower() for wrong in self.spelling.predict(word.lower()) or [] if wrong.isalpha()}
        options = sorted(known - {word.lower()})  # nlpaug's own order is a set's, which changes from run to run
        return cased_like(word, pick(options, draw)) if options else word
