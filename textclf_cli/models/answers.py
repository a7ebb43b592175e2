"""From scores to the fields that `predict` writes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textclf_cli.errors import UsageError, quote
from textclf_cli.models.answers_kernel import shown, zeros_among
from textclf_cli.models.architecture import Scores
from textclf_cli.models.calibration import Calibration
from textclf_cli.records.decoding import Record
from textclf_cli.records.filtering import FieldSet
from textclf_cli.records.labels import Label, LabelSet, label_key

PREDICTED = FieldSet(("prediction", "confidence", "abstained", "guess", "top", "text_truncated"), marks=("prediction",))
EXPLAINED = FieldSet(
    ("for", "versus", "method", "margin", "base", "explanation", "running"), marks=("explanation", "versus", "margin")
)


def check_answer_options(top: int, min_confidence: float) -> None:
    if top < 0 or not 0 <= min_confidence <= 1:
        raise UsageError("top must be 0 or more, and min_confidence from 0 to 1")


def answers(
    scores: Scores,
    calibration: Calibration,
    labels: list[Label],
    top: int = 0,
    min_confidence: float = 0,
    floors: Sequence[float] | None = None,
) -> list[Record]:
    """`floors` has the least confidence for each label; `min_confidence` can only raise them."""
    check_answer_options(top, min_confidence)
    least = np.maximum(floors or np.zeros(len(labels)), min_confidence) if floors or min_confidence else None
    if calibration.thresholds is None and least is None and not top:
        results: list[Record] = calibration.softmax.best(scores.values, labels)
    else:
        results = _with_options(scores, calibration, labels, top, least, min_confidence)
    for index in zeros_among(scores.known):
        cause = "unknown" if scores.tokens[index] else "empty"
        results[index] = {"prediction": None, "confidence": None, "abstained": cause}
        if top:
            results[index]["top"] = []
    return results


def _with_options(
    scores: Scores,
    calibration: Calibration,
    labels: list[Label],
    top: int,
    least: NDArray[Any] | None,
    min_confidence: float,
) -> list[Record]:
    probabilities = calibration.probabilities(scores.values)
    if calibration.thresholds is None:
        results: list[Record] = calibration.softmax.best(scores.values, labels)
        if least is not None:
            doubted = shown(probabilities.max(axis=1)) < least[probabilities.argmax(axis=1)]
            for index in np.flatnonzero(doubted).tolist():
                results[index] = _unsure(results[index])
    else:
        results = _many_labels(probabilities, labels, calibration.chosen(probabilities), least, min_confidence)
    if top:
        order = _likeliest(probabilities, top)
        values = shown(np.take_along_axis(probabilities, order, axis=1)).tolist()
        for result, ids, row in zip(results, order.tolist(), values, strict=True):
            result["top"] = [{"label": labels[id], "probability": p} for id, p in zip(ids, row, strict=True)]
    return results


def _likeliest(probabilities: NDArray[Any], count: int) -> NDArray[Any]:
    """The first `count` labels of each row. Of equal ones, the earlier."""
    keys = (~probabilities.view(np.uint32)).astype(np.uint64) << np.uint64(32)  # their bits sort as they do
    keys |= np.arange(keys.shape[1], dtype=np.uint64)
    if 4 * count < keys.shape[1]:
        keys = np.partition(keys, count, axis=1)[:, :count]
    return np.sort(keys, axis=1)[:, :count].astype(np.uint32)


def _unsure(answer: Record) -> Record:
    guess, confidence = answer["prediction"], answer["confidence"]
    return {"prediction": None, "confidence": confidence, "abstained": "low_confidence", "guess": guess}


def _many_labels(
    probabilities: NDArray[Any],
    labels: Sequence[Label],
    chosen: NDArray[Any],
    least: NDArray[Any] | None,
    min_confidence: float,
) -> list[Record]:
    """Labels under their floor are dropped. If that leaves none, or "none" is under `min_confidence`, it abstains."""
    unsure = np.zeros(len(chosen), bool)
    if least is not None:
        sure = chosen & (shown(probabilities) >= least)
        surely_none = ~chosen.any(axis=1) & (1 - probabilities.max(axis=1) >= min_confidence)
        unsure = ~sure.any(axis=1) & ~surely_none
        chosen = np.where(unsure[:, None], chosen, sure)
    rows, ids = np.nonzero(chosen)
    values = probabilities[rows, ids]
    order = np.lexsort((-values, rows))
    names, confidences = [labels[id] for id in ids[order].tolist()], shown(values[order]).tolist()
    bounds = np.searchsorted(rows, np.arange(len(chosen) + 1)).tolist()
    results: list[Record] = [
        {"prediction": names[part], "confidence": confidences[part]} for part in map(slice, bounds, bounds[1:])
    ]
    for index in np.flatnonzero(unsure).tolist():
        results[index] = _unsure(results[index])
    return results


def label_named(name: str, labels: Sequence[Label]) -> int:
    if (id := LabelSet(labels).find(name)) is None:
        raise UsageError(f"the model has no label {quote(name)}; it has {quote(list(labels), 300)}")
    return id


def selector(names: Sequence[str], labels: Sequence[Label]) -> Callable[[Record], bool]:
    """Tells whether an answer has one of the labels that a user named."""
    keys = {label_key(labels[label_named(name, labels)]) for name in names}
    wanted = {(type(label), label) for label in labels if label_key(label) in keys}  # two models may type one apart

    def selects(answer: Record) -> bool:
        prediction = answer["prediction"]
        if isinstance(prediction, list):
            return any((type(label), label) in wanted for label in prediction)
        return (type(prediction), prediction) in wanted

    return selects
