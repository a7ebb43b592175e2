"""A model's answers as JSONL. Making a dict for each, and encoding that, would take a quarter of `predict`'s time."""

import numpy as np

from textclf_cli.data.inputs import Inputs
from textclf_cli.io.decoding import encode_lines
from textclf_cli.models.answer_lines_kernel import join_lines
from textclf_cli.models.architecture import Scores
from textclf_cli.models.model import Model

LEAST_IN_DECIMALS = 1e-4  # an encoder may write a smaller number with an exponent


class AnswerLines:
    """Gives the bytes of `encode_lines(model.answer(...))`, for a model that chooses one label.

    It writes only the usual answer itself: a label and its confidence. Any other comes from the model.
    """

    def __init__(self, model: Model, min_confidence: float) -> None:
        self.model = model
        self.min_confidence = min_confidence
        labels = model.header.labels
        examples = (encode_lines([{"prediction": label, "confidence": 0.5}]) for label in labels)
        self.openings = [example.removesuffix(b"5}\n") for example in examples]
        # For each label, the least confidence of a usual answer.
        self.least = np.maximum(model.floors or np.zeros(len(labels)), max(min_confidence, LEAST_IN_DECIMALS))
        if model.none_id is not None:
            self.least[model.none_id] = np.inf

    def encode(self, inputs: Inputs) -> bytes:
        return b"".join(map(self._encode_scored, self.model.scores_in_parts(inputs)))

    def _encode_scored(self, scores: Scores) -> bytes:
        chosen, confidences = self.model.header.calibration.softmax.best_ids(scores.values)
        unusual = np.flatnonzero((confidences < self.least[chosen]) | (scores.known == 0) | scores.cut)
        pieces = self.openings
        if len(unusual):
            answers = self.model.answers(scores.take(unusual), min_confidence=self.min_confidence)
            chosen[unusual] = len(pieces) + np.arange(len(unusual))
            pieces = pieces + encode_lines(answers).splitlines(keepends=True)
        lines: bytes = join_lines(pieces, chosen, confidences, len(self.openings))
        return lines
