"""What can be measured of traffic without its labels, and a summary of that small enough for a model to keep."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Array
from textclf_cli.core.csr import offsets
from textclf_cli.evaluation.answer_columns import AnswerColumns
from textclf_cli.io.decoding import Record
from textclf_cli.io.fields import Text
from textclf_cli.models.answers import OUT_OF_SCOPE
from textclf_cli.text.key_set_kernel import KeySet
from textclf_cli.text.keys import Keys
from textclf_cli.text.scanner_kernel import Scanner
from textclf_cli.text.tokenizer import Tokenizer
from textclf_cli.text.tokens_kernel import token_keys

TAIL = 0.05


def known_words(keys: Keys) -> KeySet:
    """The set that `Unknowns.among` takes, from a scorer's keys. A word's key is odd, and that of `<unk>` is 0."""
    return KeySet(keys[(keys & 1 == 1) | (keys == 0)])


class Unknowns(NamedTuple):
    """The tokens of some texts for which a model has no weights of their own."""

    sizes: NDArray[np.int64]  # the number of all tokens of each text
    rows: NDArray[np.int64]  # for each unknown token, its text
    places: NDArray[np.int64]  # and its place among that text's tokens
    keys: Keys  # and its hash

    @classmethod
    def of(cls, tokenizer: Tokenizer, known: Keys, texts: Sequence[Text]) -> "Unknowns":
        return cls.among(tokenizer.scanner(texts), known_words(known))

    @classmethod
    def among(cls, scanner: Scanner, known: KeySet) -> "Unknowns":
        sizes, keys = token_keys(scanner)
        starts, unknown = offsets(sizes), np.flatnonzero(~known.has(keys))
        rows = np.searchsorted(starts, unknown, side="right") - 1
        return cls(sizes, rows, unknown - starts[rows], keys[unknown])

    @property
    def shares(self) -> Array:
        return np.asarray(np.bincount(self.rows, minlength=len(self.sizes)) / np.maximum(self.sizes, 1))


def measure(unknown_shares: Array, tokens: Array, answers: Sequence[Record]) -> dict[str, Array]:
    """A number for each row and signal. Higher is more unusual."""
    columns = AnswerColumns(answers)
    confidences = columns.get("confidence")
    if set(map(type, confidences)) != {float}:
        confidences = [max(value, default=0) if isinstance(value, list) else value or 0 for value in confidences]
    best = np.array(confidences, float)
    # A refusal as out of scope belongs to the mix of labels, which differs between training data and traffic.
    abstained = np.array(columns.get("abstained"), bool).astype(float)
    abstained[columns.rows_with("abstained", OUT_OF_SCOPE)] = 0
    lengths = tokens.astype(float)
    return {
        "unknown_words": unknown_shares,
        "low_confidence": -best,
        "abstentions": abstained,
        "long": lengths,
        "short": -lengths,
    }


def summarise(measures: dict[str, Array]) -> Record | None:
    """For each signal, where its most unusual twentieth begins, and how many rows are beyond that."""
    if not (rows := len(measures["long"])):
        return None
    cuts = {name: round(float(np.quantile(values, 1 - TAIL)), 6) for name, values in measures.items()} | {
        "abstentions": 0
    }
    return {"rows": rows, "tails": {name: [cut, int((measures[name] > cut).sum())] for name, cut in cuts.items()}}
