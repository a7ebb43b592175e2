"""A fast model, and a better one for the records that it is unsure of."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np
from numpy.typing import NDArray

from textclf_cli.data.inputs import Inputs
from textclf_cli.data.labels import LabelSet
from textclf_cli.errors import ModelError, UsageError, quote
from textclf_cli.io.decoding import Record
from textclf_cli.io.field_sets import ANSWERED_BY
from textclf_cli.models.answers import OUT_OF_SCOPE, scored_answers
from textclf_cli.models.architecture import Scores
from textclf_cli.models.model import Model

USUAL_THRESHOLD = 0.85
ScoreIds = Sequence[int | None]  # for each of the two models, its `score_id`
NO_SCORE = None, None


@dataclass(frozen=True)
class Cascade:
    """Answers with `first`, and asks `fallback` about the rows where its confidence is under `threshold`."""

    first: Model
    fallback: Model
    names: tuple[str, str]  # of the two models, for `answered_by` and for messages
    threshold: float

    def __post_init__(self) -> None:
        self.first.check_classifier("--fallback")
        self.fallback.check_classifier("--fallback")
        if self.first.header.multi_label != self.fallback.header.multi_label:
            raise UsageError("one model gives one label a row and the other several; --fallback needs the same kind")
        if all(LabelSet(self.first.labels).find(label) is None for label in self.fallback.labels):
            raise UsageError(f"the fallback has none of the model's labels, but {quote(self.fallback.labels, 200)}")

    @classmethod
    def checked(cls, first: Model, fallback: Model, names: tuple[str, str], threshold: float | None) -> "Cascade":
        """Makes the pair to predict with. `threshold` is --fallback-below, if that was given.

        If either model promises a precision, the pair must have been calibrated together. A model's own thresholds
        were proved on all traffic, and say nothing of the hard rows that a fallback gets.
        """
        unproved = cls(first, fallback, names, USUAL_THRESHOLD if threshold is None else threshold)
        promise = first.header.promise or fallback.header.promise
        if promise is None:
            return unproved
        first.check_calibrated()
        proved = promise.fallback if first.header.promise else None
        if proved is None:
            cause = "for one model alone"
        elif proved.sha256 != fallback.facts.get("sha256") or len(proved.thresholds) != len(fallback.labels):
            cause = "with another fallback"
        elif threshold not in (None, proved.below):
            cause = f"with --fallback-below {proved.below:g}"
        else:
            own = msgspec.structs.replace(promise, thresholds=proved.thresholds, fallback=None)
            return cls(first, fallback.with_header(promise=own), names, proved.below)
        below = [] if threshold is None else ["--fallback-below", str(threshold)]
        command = ["textclf", "calibrate", "-m", names[0], "--fallback", names[1], *below, "-o", names[0]]
        raise ModelError(
            f"the precision of {promise.precision:g} was promised {cause}, and is not proved for this pair; "
            f"run `{shlex.join(command)}` on recent labelled records"
        )

    def answer(
        self, inputs: Inputs, second_inputs: Inputs, top: int, min_confidence: float, score_ids: ScoreIds = NO_SCORE
    ) -> list[Record]:
        """The answer for each record. Each model has its own inputs, since they may read different fields.

        A record's `score` comes from the model that answered it.
        """
        results: list[Record] = []
        for scores in self.first.scores_in_parts(inputs):
            part = slice(len(results), len(results) + len(scores.values))
            results += self.answers(scores, second_inputs[part], top, min_confidence, score_ids)
        return results

    def answers(
        self,
        scores: Scores,
        second_inputs: Inputs,
        top: int = 0,
        min_confidence: float = 0,
        score_ids: ScoreIds = NO_SCORE,
    ) -> list[Record]:
        """`answer`, for rows that the first model has scored."""
        results, probabilities = self.first.answers_with_probabilities(scores, top, min_confidence)
        results = scored_answers(results, scores, self.first.header.calibration, score_ids[0])
        for result in results:
            result[ANSWERED_BY] = self.names[0]
        rows = np.flatnonzero(self._passed_on(probabilities, results))
        answers = self._second.answer(second_inputs.take(rows), top, min_confidence, score_ids[1])
        for row, answer in zip(rows.tolist(), answers, strict=True):
            if answer.get("abstained") not in ("empty", "unknown"):  # it cannot read the text, so has no better idea
                results[row] = answer | {ANSWERED_BY: self.names[1]}
        return results

    @cached_property
    def _second(self) -> Model:
        """The fallback, which takes the first model's none label if it has none: it may have learned that label."""
        if self.fallback.header.none_label is None:
            return self.fallback.with_header(none_label=self.first.header.none_label)
        return self.fallback

    def _passed_on(self, probabilities: NDArray[np.float32], results: list[Record]) -> NDArray[np.bool_]:
        """For each of the first model's answers, whether the fallback is asked."""
        if self.first.header.multi_label:  # the least sure of its decisions, for a label or against it
            doubted = np.maximum(probabilities, 1 - probabilities).min(axis=1) < self.threshold
        else:
            doubted = probabilities.max(axis=1) < self.threshold
        abstained = np.array(["abstained" in result for result in results], bool)
        refused = np.array([result.get("abstained") == OUT_OF_SCOPE for result in results], bool)
        # A fallback that never learned what is out of scope could only give such a row a label.
        second_opinion = doubted & (self._second.none_id is not None)
        return np.asarray(np.where(refused, second_opinion, doubted | abstained))
