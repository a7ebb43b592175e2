"""Lowers a model's confidence in a text by the fraction of its words that the model does not know.

Left alone, every architecture is as sure of one known token among foreign words as of that token by itself.
Each one counts a text's words and known words in its own way, and the rules here do the rest. Held-out rows are
scored by the same rules, so calibration agrees with prediction. Saved models depend on them.
"""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Floats, Rows
from textclf_cli.core.csr import offsets, row_sums
from textclf_cli.data.labelled_rows import LabelledRows, Task
from textclf_cli.io.fields import Text
from textclf_cli.models.architecture import Attributions, Scores
from textclf_cli.models.coverage_kernel import shrink, weigh
from textclf_cli.text.numbers_kernel import digit_counts
from textclf_cli.text.tokens_kernel import token_keys, word_flags

SETTING = "coverage"  # in a scorer's saved settings; a model of format 1 has none, and discounts nothing
SAMPLE_TOKENS = 100_000
MIN_UNKNOWN_WEIGHT = 0.15
ENOUGH_WORDLESS_TEXTS, ENOUGH_WORDLESS_SHARE = 2, 0.01  # either shows that such texts are part of the task


class WordCounts(NamedTuple):
    """How many words each text has, and how many the model knows.

    A word is a token with a letter or an emoji; numbers and punctuation are not words.
    """

    words: NDArray[Any]
    known: NDArray[Any]  # a word may be known in part, by its character n-grams


class Discount(NamedTuple):
    """Shrinks the scores of texts with unknown words towards neutral scores."""

    trust: Floats  # for each text, from 0 (no scores of its own) to 1 (unchanged)
    known: NDArray[np.int32]  # as in Scores
    neutral: Floats | None  # a score for each label; None for zeros

    @classmethod
    def of(cls, task: Task, trust: Floats, known: NDArray[np.int32], blank: Callable[[], Floats]) -> "Discount":
        # Exclusive labels are equally likely at zero. Independent ones would be half likely there.
        return cls(trust, known, blank() if task.multi_label else None)

    def scores(self, scores: Scores) -> Scores:
        """The discounted scores. It may overwrite those given."""
        values = np.ascontiguousarray(scores.values)
        shrink(values, self.trust)
        if self.neutral is not None:
            values += (1 - self.trust[:, None]) * self.neutral
        return Scores(values, scores.tokens, self.known, scores.cut)

    def attributions(self, found: Attributions, chosen: Rows, other: Rows) -> Attributions:
        """Discounts attributions, so that they add up to the discounted margin."""
        base = self.trust * found.base
        if self.neutral is not None:
            base += (1 - self.trust) * (self.neutral[chosen] - self.neutral[other] * (other >= 0))
        return found._replace(base=base.astype(np.float32), weights=found.weights * self.trust[found.rows])


class Coverage(msgspec.Struct, frozen=True):
    """How a model weighs what it does not know, which depends on its training texts."""

    # When numbers and punctuation count as knowledge: never, only in a text without words, or always.
    symbols: Literal["never", "alone", "always"]
    # What an unknown word weighs beside a known one. Where new words are usual, they are less of a warning.
    unknown_weight: Annotated[float, msgspec.Meta(gt=0, le=1)]

    @classmethod
    def of(cls, data: LabelledRows) -> "Coverage":
        """Chooses both settings from a sample of the training texts."""
        scanner = data.task.tokenizer.scanner(sample_texts(data))
        lengths, keys = token_keys(scanner)
        is_word = word_flags(scanner)

        # Good-Turing: the fraction of words that occur once is the chance that the next one is new.
        occurrences = np.unique(keys[is_word], return_counts=True)[1]
        new_word_rate = np.count_nonzero(occurrences == 1) / max(int(occurrences.sum()), 1)
        unknown_weight = max(round((1 - float(new_word_rate)) ** 2, 3), MIN_UNKNOWN_WEIGHT)

        wordless = sum_by_text(is_word & (digit_counts(scanner) == 0), lengths) == 0  # AB12 is no word here
        if wordless.mean() >= 0.5:
            return cls("always", unknown_weight)
        if wordless.sum() >= ENOUGH_WORDLESS_TEXTS or wordless.mean() >= ENOUGH_WORDLESS_SHARE:
            return cls("alone", unknown_weight)
        return cls("never", unknown_weight)

    def with_learned_unknown(self) -> "Coverage":
        """A milder discount, for a network: its vector for unknown words has already allowed for them in part."""
        return Coverage(self.symbols, self.unknown_weight / 2)

    def discount(self, task: Task, features: NDArray[Any], counts: WordCounts, blank: Callable[[], Floats]) -> Discount:
        """The discount for a batch of texts.

        `features` counts all that is known in each text, words or not. `blank` gives the scores of `<unk>`.
        """
        words, known_words = np.asarray(counts.words, np.float32), np.asarray(counts.known, np.float32)
        trust, known = weigh(np.asarray(features, np.int32), words, known_words, self)
        return Discount.of(task, trust, known, blank)


def sample_texts(data: LabelledRows) -> Sequence[Text]:
    """One text for each of some sources. The rows are shuffled, so the first are a fair sample."""
    rows = np.flatnonzero(np.diff(data.source_numbers, prepend=-1))
    rows = rows[: np.searchsorted(np.cumsum(data.lengths[rows]), SAMPLE_TOKENS) + 1]
    return data.inputs.take(rows).texts[:]


def sum_by_text(values: NDArray[Any], lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    """Adds up a value for each token, given the tokens of all texts end to end."""
    return row_sums(values, offsets(lengths))


def saved_coverage(coverage: Coverage | None) -> dict[str, Any]:
    """What to add to a scorer's settings."""
    return {} if coverage is None else {SETTING: msgspec.to_builtins(coverage)}


def restore_coverage(settings: dict[str, Any]) -> Coverage | None:
    return msgspec.convert(settings[SETTING], Coverage) if SETTING in settings else None
