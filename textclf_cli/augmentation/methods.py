"""What a method of augmentation supplies, and the table of those that exist."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from textclf_cli.augmentation.hash_rng import Draws, Keys
from textclf_cli.augmentation.words import Indexes, Words
from textclf_cli.core.runtime import Runtime
from textclf_cli.io.fields import Text

if TYPE_CHECKING:
    from textclf_cli.augmentation.thesaurus import Thesaurus


class Entry(NamedTuple):
    import_path: str  # a class in this package, imported only when chosen
    help: str | None = None  # of the option `--NAME P`, which the command makes from this line


# In the order in which they apply: those that need clean text come first.
METHODS = {
    "back_translation": Entry("translation:BackTranslation"),
    "contextual": Entry("contextual:Contextual", "Replace words by a masked language model's guess."),
    "synonyms": Entry("synonyms:Synonyms", "Replace words and phrases by synonyms."),
    "insert": Entry("synonyms:Insertion", "Insert synonyms of words at random places."),
    "swap": Entry("swap:Swap", "Swap words with others of the same text."),
    "misspell": Entry("typos:Misspellings", "Replace English words by common misspellings."),
    "keyboard": Entry("typos:KeyboardTypos", "Hit a neighbouring key for one letter of a word."),
    "ocr": Entry("typos:OcrErrors", "Misread one character of a word, as OCR does."),
    "dropout": Entry("dropout:Dropout", "Drop words; see --dropout-with."),
    "punctuation": Entry("punctuation:Punctuation", "Insert a punctuation mark before words."),
}

DRAWS = 10  # attempts at a copy that differs from its source
DEFAULT_LANGUAGE = "en"
DEFAULT_MASKED_MODEL = "distilbert/distilbert-base-uncased"
DEFAULT_TRANSLATION_MODEL = "Helsinki-NLP/opus-mt-{from}-{to}"

DropoutWith = Literal["unk", "random", "delete"]


@dataclass
class Settings:
    """What the methods are built from."""

    rates: Mapping[str, float]  # the chosen methods, each with its probability for a word
    runtime: Runtime = field(default_factory=Runtime)
    language: str = DEFAULT_LANGUAGE
    dropout_with: DropoutWith = "unk"
    vocabulary: Sequence[str] = ()
    thesaurus_path: str | None = None
    masked_model: str | None = None
    pivots: Sequence[str] = ()
    translation_models: Sequence[str] = ()
    translator: str | None = None

    @cached_property
    def thesaurus(self) -> "Thesaurus":
        from textclf_cli.augmentation.thesaurus import open_thesaurus

        return open_thesaurus(self.thesaurus_path, self.language, self.runtime.notify)


class Method:
    """One way to change texts. A subclass supplies `change`, or `apply` if it works on whole texts."""

    variants: float = np.inf  # how many different results one text can have
    serial = False  # takes one batch at a time, since it runs a model or a command

    def __init__(self, rate: float, settings: Settings) -> None:
        self.rates = [rate] * DRAWS  # for each draw, until one changes the text

    def apply(self, words: Words, keys: Keys, copy_numbers: Indexes, draw: int) -> list[Text]:
        """Changes each text. Its key is all its randomness, and its number says which copy it is, from 0."""
        rate = self.rates[min(draw, len(self.rates) - 1)]
        chosen, draws = words.choose(keys, rate)
        return self.change(words, chosen, draws)

    def change(self, words: Words, chosen: Indexes, draws: Draws) -> list[Text]:
        """Changes the chosen words. Each comes with a uniform random number in [0, 1)."""
        raise NotImplementedError


def make_methods(settings: Settings) -> dict[str, Method]:
    """Builds the chosen methods, in the order in which they apply."""
    methods = {}
    for name, entry in METHODS.items():
        if name in settings.rates:
            module_name, class_name = entry.import_path.split(":")
            method_class = getattr(import_module(f"{__package__}.{module_name}"), class_name)
            methods[name] = method_class(settings.rates[name], settings)
    return methods
