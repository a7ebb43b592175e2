"""Runs a model over a sample of traffic, a part at a time, and records what it decided for each row."""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.abstention.sample import TrafficSample, are_gold, ids_among
from textclf_cli.abstention.thresholds import Decisions
from textclf_cli.core.spill import Extent, SpillFile
from textclf_cli.io.decoding import Record
from textclf_cli.io.label_values import Label
from textclf_cli.models.architecture import Scores


class StoredScores:
    """Scores that can be gone through again, without memory for them all or time to work them out twice.

    Only this process ever wrote the temporary file, so unpickling it is safe.
    """

    def __init__(self, parts: Iterable[Scores]) -> None:
        self.file = SpillFile()
        self.extents: list[Extent] = []
        self.rows: list[slice] = []
        for scores in parts:
            start = self.rows[-1].stop if self.rows else 0
            self.rows.append(slice(start, start + len(scores.values)))
            self.extents.append(self.file.append(pickle.dumps(scores)))

    def __iter__(self) -> Iterator[tuple[slice, Scores]]:
        """Each part's rows and their scores."""
        for rows, extent in zip(self.rows, self.extents, strict=True):
            yield rows, pickle.loads(self.file.read(extent))

    def close(self) -> None:
        self.file.close()


class MarkedAnswers(NamedTuple):
    """What was answered for a sample of traffic."""

    decisions: Decisions
    given_no_label: NDArray[np.bool_]  # for each row, whether it was answered with an empty list

    def answered(self, decisions: Decisions) -> NDArray[np.bool_]:
        """For each row, whether it is still answered when only these decisions pass their thresholds."""
        answered = self.given_no_label.copy()
        answered[decisions.rows] = True
        return answered


def mark_answers(
    parts: Iterable[tuple[slice, list[Record]]], labels: Sequence[Label], traffic: TrafficSample
) -> MarkedAnswers:
    """Marks the answers to each part of the traffic. `labels` are all that they can give.

    Right answers to rows that were learned are left out.
    """
    ids = ids_among(traffic.label_set, labels).tolist()
    id_of = {(type(label), label): id for label, id in zip(labels, ids, strict=True)}  # Python takes True for 1
    given_no_label = np.zeros(len(traffic), bool)
    tables = []
    for part, answers in parts:
        given = []
        for row, answer in enumerate(answers, part.start):
            given += [(row, id_of[type(label), label], confidence) for label, confidence in _labels_given(answer)]
            given_no_label[row] = answer["prediction"] == []
        tables.append(np.array(given, float).reshape(-1, 3))
    table = np.concatenate(tables)
    rows, label_ids, confidences = table[:, 0].astype(np.int64), table[:, 1].astype(np.int64), table[:, 2]
    right = are_gold(traffic.labels, rows, label_ids)
    decisions = Decisions(rows, label_ids, confidences, right, traffic.weights()[rows])
    return MarkedAnswers(decisions.where(~(right & traffic.learned[rows])), given_no_label)


def _labels_given(answer: Record) -> list[tuple[Label, float]]:
    prediction, confidence = answer["prediction"], answer["confidence"]
    if isinstance(prediction, list):
        return list(zip(prediction, confidence, strict=True))
    return [] if prediction is None else [(prediction, confidence)]
