"""Reads unlabelled traffic through a model, and keeps what `drift` tests of each row."""

import heapq
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from textclf_cli.core.arrays import Array
from textclf_cli.core.csr import Csr
from textclf_cli.data.labels import LabelSet
from textclf_cli.data.training_sketch import compare_wordings
from textclf_cli.errors import DataError
from textclf_cli.evaluation.answer_columns import AnswerColumns
from textclf_cli.evaluation.overlap import copied_sources, learned_chances
from textclf_cli.evaluation.repeats import Fingerprints
from textclf_cli.evaluation.signals import Unknowns, known_words, measure
from textclf_cli.io.batch import Batch
from textclf_cli.io.decoding import Record
from textclf_cli.io.fields import Text
from textclf_cli.io.reading import scan
from textclf_cli.io.rejects import Rejects
from textclf_cli.models.answers import OUT_OF_SCOPE
from textclf_cli.models.model import Model
from textclf_cli.text.key_set_kernel import KeySet
from textclf_cli.text.scanner_kernel import Scanner

SHOWN_EXAMPLES = 5
SHOWN_LENGTH = 200
CANDIDATE_EXAMPLES = 100  # of a batch; enough that a burst of one text leaves room for others


@dataclass
class Traffic:
    measures: dict[str, Array]  # each signal's value for each row
    guesses: Csr  # each row's best guesses, numbered as the model's labels
    new_words: Csr  # each row's unknown words, numbered as in `word_ids`
    word_ids: dict[str, int]
    fingerprints: Fingerprints
    learned: Array  # for each row, the chance that the model learned from it
    oddest: list[Record]

    @property
    def rows(self) -> int:
        return len(self.learned)


class _Example(NamedTuple):
    oddness: float
    shown: Record


class _Part(NamedTuple):
    """The same, for one batch."""

    measures: dict[str, Array]
    guesses: Csr
    fingerprints: Fingerprints
    learned: Array
    examples: list[_Example]


class _NewWords:
    """Numbers the unknown words of one batch after another. Each is spelt out only the first time."""

    def __init__(self) -> None:
        self.word_ids: dict[str, int] = {}
        self.key_ids: dict[int, int] = {}

    def of_rows(self, scanner: Scanner, unknowns: Unknowns) -> Csr:
        keys, firsts, places = np.unique(unknowns.keys, return_index=True, return_inverse=True)
        new = np.sort(firsts[np.array([key not in self.key_ids for key in keys.tolist()], bool)])
        words = scanner.tokens_at(unknowns.rows[new], unknowns.places[new])
        for key, word in zip(unknowns.keys[new].tolist(), words, strict=True):
            self.key_ids[key] = self.word_ids.setdefault(word, len(self.word_ids))
        ids = np.array([self.key_ids[key] for key in keys.tolist()], np.int64)
        return _distinct_in_rows(unknowns.rows, ids[places], len(unknowns.sizes))


def observe(
    model: Model, fields: Sequence[str], batches: Iterable[Batch], rejects: Rejects, jobs: int, passages: bool = True
) -> Traffic:
    """Reads the traffic. Without `passages`, which take time, only a whole training text counts as learned."""
    parts, new_words = [], []
    numbering = _NewWords()
    look = partial(_look, model, known_words(model.scorer.keys), fields, passages)
    for _, (part, scanner, unknowns) in scan(batches, look, rejects, jobs):
        new_words.append(numbering.of_rows(scanner, unknowns))
        parts.append(part)
    if not any(len(part.learned) for part in parts):
        raise DataError("there are no rows to look at")

    examples = _oddest(example for part in parts for example in part.examples)
    return Traffic(
        measures={name: np.concatenate([part.measures[name] for part in parts]) for name in parts[0].measures},
        guesses=_joined([part.guesses for part in parts]),
        new_words=_joined(new_words),
        word_ids=numbering.word_ids,
        fingerprints=Fingerprints.joined([part.fingerprints for part in parts]),
        learned=np.concatenate([part.learned for part in parts]),
        oddest=[example.shown for example in examples],
    )


def _distinct_in_rows(rows: Array, ids: Array, row_count: int) -> Csr:
    """Each row's ids without repeats, given the row of each id."""
    pairs = np.sort(rows << 32 | ids)
    pairs = pairs[np.diff(pairs, prepend=-1) != 0]
    return Csr.from_sizes(np.bincount(pairs >> 32, minlength=row_count), pairs & 0xFFFFFFFF)


def _oddest(examples: Iterable[_Example]) -> list[_Example]:
    """The oddest few, each with another text."""
    distinct: dict[str, _Example] = {}
    for example in examples:
        distinct.setdefault(str(example.shown["text"]), example)
    return heapq.nlargest(SHOWN_EXAMPLES, distinct.values(), key=lambda example: example.oddness)


def _joined(parts: Sequence[Csr]) -> Csr:
    return Csr.from_sizes(np.concatenate([part.sizes for part in parts]), np.concatenate([part.ids for part in parts]))


def _look(
    model: Model, known: KeySet, fields: Sequence[str], passages: bool, batch: Batch
) -> tuple[_Part, Scanner, Unknowns]:
    inputs = model.read(batch, fields)
    rows = batch.good_rows()
    if batch.faults:
        inputs = inputs.take(np.array(rows, np.int64))
    texts, answers = inputs.texts, model.answer(inputs)
    scanner = model.tokenizer.scanner(texts)
    unknowns = Unknowns.among(scanner, known)
    measures = measure(unknowns.shares, unknowns.sizes, answers)

    oddness = (measures["unknown_words"] + measures["low_confidence"] + 1) * np.log1p(unknowns.sizes.clip(max=10))
    candidates = np.argsort(-oddness, kind="stable")[:CANDIDATE_EXAMPLES].tolist()
    examples = [
        _Example(float(oddness[at]), batch.place(rows[at])._asdict() | {"text": texts[at][:SHOWN_LENGTH]})
        for at in _first_with_each_text(candidates, texts)
    ]
    compared = compare_wordings(model.sketch, texts, passages)
    part = _Part(
        measures=measures,
        guesses=_best_guesses(model, answers),
        fingerprints=Fingerprints.of(texts, compared.wordings),
        learned=learned_chances(model.sketch, texts, copied_sources(batch)[rows], compared),
        examples=examples,
    )
    return part, scanner, unknowns


def _best_guesses(model: Model, answers: Sequence[Record]) -> Csr:
    columns = AnswerColumns(answers)
    guesses = columns.guesses()
    for row in columns.rows_with("abstained", OUT_OF_SCOPE):
        guesses[row] = model.header.none_label
    return LabelSet(model.labels).number(guesses)


def _first_with_each_text(rows: list[int], texts: Sequence[Text]) -> list[int]:
    firsts: dict[str, int] = {}
    for row in rows:
        firsts.setdefault(str(texts[row][:SHOWN_LENGTH]), row)
        if len(firsts) == SHOWN_EXAMPLES:
            break
    return list(firsts.values())
