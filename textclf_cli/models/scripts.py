"""Coverage (see coverage.py) for a pretrained encoder: it knows the words of the writing systems that it can read.

An English encoder can spell any Russian word from single letters, so having pieces for a word says nothing.
"""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Floats
from textclf_cli.data.labelled_rows import LabelledRows, Task
from textclf_cli.io.fields import Text
from textclf_cli.models.coverage import SETTING, Coverage, Discount, WordCounts, sample_texts
from textclf_cli.text.tokenizer import UNKNOWN, WORDS
from textclf_cli.text.tokens_kernel import word_flags

ENOUGH_PIECES = 1200  # in a vocabulary; English ones have up to a thousand for Chinese, and fewer for other scripts
ENOUGH_TEXTS_SHARE = 0.01  # of the training texts


class ScriptCoverage(Coverage, frozen=True):
    scripts: tuple[str, ...]

    @classmethod
    def for_encoder(cls, data: LabelledRows, pieces: Iterable[str]) -> "ScriptCoverage":
        """Finds the readable scripts: those of many of the vocabulary's decoded pieces, or of some training texts."""
        texts = sample_texts(data)
        in_pieces = Counter(map(script_of, pieces))
        in_texts = Counter(script for scripts in _scripts_of_words(texts) for script in set(scripts))
        scripts = {script for script, count in in_pieces.items() if script and count >= ENOUGH_PIECES}
        scripts |= {script for script, count in in_texts.items() if count >= ENOUGH_TEXTS_SHARE * len(texts)}
        return cls(Coverage.of(data).symbols, 1, tuple(sorted(scripts)))

    @classmethod
    def restore(cls, settings: dict[str, Any]) -> "ScriptCoverage | None":
        return msgspec.convert(settings[SETTING], cls) if SETTING in settings else None

    def discount_texts(
        self, task: Task, texts: Sequence[Text], features: NDArray[Any], blank: Callable[[], Floats]
    ) -> Discount:
        """As `discount`. Emoji count only in a text without other words, and if the encoder has a piece of it."""
        each = _scripts_of_words(texts)
        words = np.array([len(scripts) for scripts in each], np.int64)
        known = np.array([sum(script in self.scripts for script in scripts) for scripts in each], np.int64)
        for row in np.flatnonzero(words == 0).tolist():
            words[row] = known[row] = word_flags(WORDS.scanner([texts[row]])).any()
        return self.discount(task, features, WordCounts(words, known), blank)


def reads_most_words(data: LabelledRows, pieces: Iterable[str]) -> bool:
    """Whether most words of the training texts are in scripts that a vocabulary of these pieces was made for."""
    in_pieces = Counter(filter(None, map(script_of, pieces)))
    enough = min(ENOUGH_PIECES, max(in_pieces.values(), default=0))
    words = [script for scripts in _scripts_of_words(sample_texts(data)) for script in scripts]
    return 2 * sum(in_pieces[script] >= enough for script in words) >= len(words)


def script_of(word: str) -> str | None:
    """The writing system of a word's first letter, if it has one."""
    for character in word:
        if character.isalpha():
            return _script_of_letter(character)
    return None


@cache
def _script_of_letter(letter: str) -> str:
    """The first word of its Unicode name, such as LATIN, CYRILLIC or CJK. Names never change."""
    script = unicodedata.name(letter, "UNNAMED").split()[0]
    return "KANA" if script.startswith(("HIRAGANA", "KATAKANA")) else script


def _scripts_of_words(texts: Sequence[Text]) -> list[list[str]]:
    """For each text, the script of each of its tokens that has a letter."""
    each = []
    for tokens in WORDS.tokens(texts):
        scripts = (script_of(token) for token in tokens if token != UNKNOWN)
        each.append([script for script in scripts if script])
    return each
