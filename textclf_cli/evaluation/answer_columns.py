"""Reads a batch of answers field by field, which is several times faster than answer by answer."""

from collections.abc import Sequence
from itertools import repeat
from typing import Any

from textclf_cli.io.decoding import Record
from textclf_cli.io.label_values import Labelling


class AnswerColumns:
    """Most answers have only a prediction and a confidence, so the other fields seldom need to be looked for."""

    def __init__(self, answers: Sequence[Record]) -> None:
        self.answers = answers
        self.fields: set[str] = set().union(*answers)
        self.predictions: list[Labelling] = self.get("prediction")

    def get(self, field: str, default: Any = None) -> list[Any]:
        """Each answer's value of a field."""
        if field not in self.fields:
            return [default] * len(self.answers)
        return list(map(dict.get, self.answers, repeat(field), repeat(default)))

    def guesses(self) -> list[Labelling]:
        """Each answer's best label, even if the model abstained."""
        if "guess" not in self.fields:
            return list(self.predictions)
        return list(map(dict.get, self.answers, repeat("guess"), self.predictions))

    def rows_with(self, field: str, value: object) -> list[int]:
        """The answers in which a field has this value."""
        return [row for row, found in enumerate(self.get(field)) if found == value] if field in self.fields else []
