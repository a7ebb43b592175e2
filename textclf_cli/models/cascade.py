"""A fast model, and a better one for the records that it is unsure of."""

from dataclasses import dataclass

import numpy as np

from textclf_cli.errors import UsageError, quote
from textclf_cli.models.answers import OUT_OF_SCOPE
from textclf_cli.models.model import Model
from textclf_cli.records.decoding import Record
from textclf_cli.records.filtering import FieldSet
from textclf_cli.records.labels import LabelSet
from textclf_cli.text.design import Inputs

ANSWERED_BY = "answered_by_model"
CASCADED = FieldSet((ANSWERED_BY,), marks=("prediction", ANSWERED_BY))
USUAL_THRESHOLD = 0.85


@dataclass(frozen=True)
class Cascade:
    first: Model
    fallback: Model
    names: tuple[str, str]
    threshold: float

    def __post_init__(self) -> None:
        self.fallback.check_calibrated()
        if self.first.header.multi_label != self.fallback.header.multi_label:
            raise UsageError("one model gives one label a row and the other several; --fallback needs the same kind")
        if all(LabelSet(self.first.labels).find(label) is None for label in self.fallback.labels):
            raise UsageError(f"the fallback has none of the model's labels, but {quote(self.fallback.labels, 200)}")

    @classmethod
    def checked(cls, first: Model, fallback: Model, names: tuple[str, str], threshold: float | None) -> "Cascade":
        """The pair to predict with. `threshold` is --fallback-below, if that was given."""
        return cls(first, fallback, names, USUAL_THRESHOLD if threshold is None else threshold)

    def answer(self, inputs: Inputs, second_inputs: Inputs, top: int, min_confidence: float) -> list[Record]:
        """The models may read different fields of the same records."""
        results, doubted = [], []
        for scores in self.first.scores_in_parts(inputs):
            results += self.first.answers(scores, top, min_confidence)
            probabilities = self.first.header.calibration.probabilities(scores.values)
            if self.first.header.multi_label:  # the least sure of its decisions, for a label or against it
                doubted.append(np.maximum(probabilities, 1 - probabilities).min(axis=1) < self.threshold)
            else:
                doubted.append(probabilities.max(axis=1) < self.threshold)
        for result in results:
            result[ANSWERED_BY] = self.names[0]
        causes = [result.get("abstained") for result in results]
        unanswered = np.array([cause not in (None, OUT_OF_SCOPE) for cause in causes], bool)
        passed_on = np.concatenate([np.zeros(0, bool), *doubted]) | unanswered
        if self.fallback.header.none_label is None:  # it could only give such a row a wrong label
            passed_on &= np.array([cause != OUT_OF_SCOPE for cause in causes], bool)
        rows = np.flatnonzero(passed_on)
        answers = self.fallback.answer(second_inputs.take(rows), top, min_confidence)
        for row, answer in zip(rows.tolist(), answers, strict=True):
            if answer.get("abstained") not in ("empty", "unknown"):  # it cannot read the text, so has no better idea
                results[row] = answer | {ANSWERED_BY: self.names[1]}
        return results
