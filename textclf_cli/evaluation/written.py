"""Reads the fields that `predict` wrote, so that `eval` can score them without the model."""

import math
import threading
from typing import Any

import numpy as np

from textclf_cli.errors import quote
from textclf_cli.evaluation.metrics import MOST_RANKED
from textclf_cli.evaluation.score_table import LOWEST, ScoreTable
from textclf_cli.io.batch import Batch
from textclf_cli.io.decoding import BadRecord, Record
from textclf_cli.io.fields import MISSING
from textclf_cli.io.label_values import Label, as_labelling, label_key

Probabilities = dict[str, float]  # by label, likeliest first


class WrittenAnswers:
    """Gives each record's answer, from the fields that are named with `prefix`.

    With `score_label`, the field `score` ranks the rows for that label.
    Otherwise `top` ranks them, if it lists the same labels for every row.
    """

    def __init__(self, prefix: str, score_label: Label | None = None) -> None:
        self.prefix = prefix
        self.score_label = score_label
        self._table = None if score_label is None else ScoreTable([score_label], is_whole=False)
        self._tops_differ = False
        self._lock = threading.Lock()

    @property
    def table(self) -> ScoreTable | None:
        return None if self._tops_differ else self._table

    def __call__(self, batch: Batch) -> list[Record]:
        answers = self._answers(batch)
        tops = [_as_probabilities(value) for value in batch.column(self.prefix + "top")]
        for answer, top in zip(answers, tops, strict=True):
            if top:
                answer["ranked"] = list(top)[:MOST_RANKED]
        if self.score_label is None:
            scores = self._scores_in_tops(batch, answers, tops)
        else:
            column = np.array(batch.convert(self._as_score, batch.column(self.prefix + "score"), None), float)
            scores = _stretched(column)[:, None]
        if self._table is not None and scores is not None:
            for answer, row in zip(answers, self._table.append(scores), strict=True):
                answer["table_row"] = row
        return answers

    def _answers(self, batch: Batch) -> list[Record]:
        names = "prediction", "confidence", "text_truncated"
        rows = zip(*(batch.column(self.prefix + name) for name in names), strict=True)
        records = [
            {name: value for name, value in zip(names, row, strict=True) if value is not MISSING} for row in rows
        ]
        if unsure := [row for row, record in enumerate(records) if record.get("prediction") is None]:
            guesses, causes = batch.column(self.prefix + "guess"), batch.column(self.prefix + "abstained")
            for row in unsure:
                records[row] |= {"guess": guesses[row], "abstained": causes[row]}
        return batch.convert(self._checked, records, {})

    def _checked(self, record: Record) -> Record:
        if "prediction" not in record:
            field = quote(self.prefix + "prediction")
            raise BadRecord(f"no field {field}; pass -m MODEL, or pipe the records through `textclf predict`")
        prediction, confidence = as_labelling(record["prediction"]), record.get("confidence")
        guess = as_labelling(record.get("guess")) if prediction is None else prediction
        if guess is not None and confidence is not None and not _fits(confidence, guess):
            raise BadRecord(f"the confidence is {quote(confidence)}; give a number from 0 to 1 for each label")
        if guess is None and not _fits(confidence, None):
            confidence = None
        return record | {"prediction": prediction, "confidence": confidence, "guess": guess}

    def _as_score(self, value: Any) -> float | None:
        if value is MISSING:
            raise BadRecord(f"no field {quote(self.prefix + 'score')}; `textclf predict --score LABEL` writes it")
        if value is None or (isinstance(value, float) and math.isnan(value)):
            return None
        if not _fits(value, None):
            raise BadRecord(f"the score is {quote(value)}; give a number from 0 to 1")
        return float(value)

    def _scores_in_tops(self, batch: Batch, answers: list[Record], tops: list[Probabilities]) -> Any:
        """Rows by the labels that the first `top` lists, or None once a row turns out to list others."""
        with self._lock:
            if self._table is None and any(tops):
                self._table = ScoreTable(sorted(next(filter(None, tops))), is_whole=False)
        labels = [] if self._table is None else list(map(str, self._table.labels))
        wanted = set(labels)
        for row in batch.good_rows():
            unreadable = answers[row].get("abstained") in ("empty", "unknown")
            if not unreadable and not (tops[row] and tops[row].keys() == wanted):
                self._tops_differ = True
                return None
        return np.array([[top.get(label, LOWEST) for label in labels] for top in tops]) if labels else None


def _stretched(probabilities: Any) -> Any:
    """Log-odds, which stay apart in a table of float32. NaN ranks lowest."""
    log_odds = np.log(probabilities + 1e-300) - np.log(1 - probabilities + 1e-300)
    return np.where(np.isnan(log_odds), LOWEST, log_odds)


def _as_probabilities(top: Any) -> Probabilities:
    """The entries of a `top`. A user's own field of that name has none."""
    if not isinstance(top, list):
        return {}
    try:
        return {label_key(entry["label"]): float(entry["probability"]) for entry in top}
    except (TypeError, KeyError, ValueError, OverflowError):
        return {}


def _fits(confidence: Any, prediction: Any) -> bool:
    if isinstance(prediction, list):
        parallel = isinstance(confidence, list) and len(confidence) == len(prediction)
        return parallel and all(_fits(value, None) for value in confidence)
    return type(confidence) in (int, float) and 0 <= confidence <= 1
