"""A model's guess of the records that a person is about to label, worked out ahead on other threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from textclf_cli.explanation.explainer import Explainer
from textclf_cli.io.batch import Batch, ObjectBatch
from textclf_cli.io.decoding import Record
from textclf_cli.io.label_values import Label, Labelling
from textclf_cli.models.model import Model

Result = TypeVar("Result")

GUESSES_AHEAD = 32
REASONS_AHEAD = 4  # an encoder's take many times as long as its guess
REASONS_SHOWN = 6


class Guess(NamedTuple):
    answer: Labelling  # None if the model knows nothing in the text
    probabilities: list[tuple[Label, float]]  # likeliest first; none for a numeric model


NO_GUESS = Guess(None, [])


class _Ahead(Generic[Result]):
    """Works on the row that is wanted and on some that follow it, and drops the work on rows that were passed."""

    def __init__(self, work: Callable[[int], Result], rows: int, reach: int) -> None:
        self.work = work
        self.rows = rows
        self.reach = reach
        self.worker = ThreadPoolExecutor(1)
        self.futures: dict[int, Future[Result]] = {}

    def at(self, row: int) -> Future[Result]:
        for other, future in list(self.futures.items()):
            if abs(other - row) > self.reach or (other < row and not future.done()):
                self.futures.pop(other).cancel()
        for other in range(row, min(row + self.reach + 1, self.rows)):
            if other not in self.futures:
                self.futures[other] = self.worker.submit(self.work, other)
        return self.futures[row]


class Adviser:
    """Gives a model's guess for each record, and its reasons. Close it to stop the work ahead."""

    def __init__(self, model: Model, fields: Sequence[str], record_at: Callable[[int], Record], rows: int) -> None:
        self.model = model.with_header(promise=None)  # a person wants the best guess, however unsure
        self.fields = list(fields)
        self.record_at = record_at
        self._guesses = _Ahead(self._guess, rows, GUESSES_AHEAD)
        self._reasons = _Ahead(self._explained, rows, REASONS_AHEAD)

    def guess(self, row: int) -> Guess:
        return self._guesses.at(row).result()

    def reasons(self, row: int) -> Future[Record]:
        """The fields that `explain` would add. The person need not wait for them."""
        return self._reasons.at(row)

    def close(self) -> None:
        for ahead in self._guesses, self._reasons:
            ahead.worker.shutdown(wait=False, cancel_futures=True)

    def _batch(self, row: int) -> Batch:
        return ObjectBatch([self.record_at(row)], row + 1)

    def _guess(self, row: int) -> Guess:
        model = self.model
        scores = model.scorer.scores(model.read(self._batch(row), self.fields))
        if not scores.known[0]:
            return NO_GUESS
        (result,) = model.answers(scores)
        if model.header.numeric:
            return Guess(result["prediction"], [])
        (probabilities,) = model.header.calibration.probabilities(scores.values)
        order = np.argsort(-probabilities, kind="stable").tolist()
        ranked = [(model.header.labels[id], float(probabilities[id])) for id in order]
        return Guess(result.get("guess", result["prediction"]), ranked)

    def _explained(self, row: int) -> Record:
        if self.model.header.numeric:
            return {"explanation": []}
        results, _ = Explainer(self.model, self.fields, items=REASONS_SHOWN).explain(self._batch(row))
        return results[0]
