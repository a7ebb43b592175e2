"""From scores to the fields that `predict` writes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textclf_cli.data.labels import LabelSet
from textclf_cli.errors import UsageError, quote
from textclf_cli.io.decoding import Record
from textclf_cli.io.label_values import Label, label_key
from textclf_cli.models.answers_kernel import shown, zeros_among
from textclf_cli.models.architecture import Scores
from textclf_cli.models.calibration import Calibration

OUT_OF_SCOPE = "out_of_scope"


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
    none_label: Label | None = None,
) -> list[Record]:
    """The answer for each row of scores.

    `floors` has the least confidence for each label; `min_confidence` can only raise them.
    Where `none_label` wins, the model abstains as out of scope.
    """
    check_answer_options(top, min_confidence)
    least = np.maximum(floors or np.zeros(len(labels)), min_confidence) if floors or min_confidence else None
    none_id = id_of_none_label(none_label, labels)
    if calibration.thresholds is None and least is None and not top and none_id is None:
        results: list[Record] = calibration.softmax.best(scores.values, labels)
    else:
        results = _with_options(scores, calibration, labels, top, least, min_confidence, none_id)
    for index in zeros_among(scores.known):
        cause = "unknown" if scores.tokens[index] else "empty"
        results[index] = {"prediction": None, "confidence": None, "abstained": cause}
        if top:
            results[index]["top"] = []
    return results


def id_of_none_label(none_label: Label | None, labels: Sequence[Label]) -> int | None:
    """The none label's place among the labels, or None if the model did not learn it as a class."""
    return None if none_label is None else LabelSet(labels).find(none_label)


def decisions(probabilities: NDArray[Any], calibration: Calibration, none_id: int | None) -> tuple[NDArray[Any], ...]:
    """Which labels each row gets before any floor applies, and which rows are refused as out of scope.

    The none label is never given. A row is refused if that label is chosen and no other is likelier.
    """
    chosen = calibration.chosen(probabilities)
    if none_id is None:
        return chosen, np.zeros(len(chosen), bool)
    refused = chosen[:, none_id] & (np.where(chosen, probabilities, 0).argmax(axis=1) == none_id)
    chosen[:, none_id] = False
    chosen[refused] = False
    return chosen, refused


def _with_options(
    scores: Scores,
    calibration: Calibration,
    labels: list[Label],
    top: int,
    least: NDArray[Any] | None,
    min_confidence: float,
    none_id: int | None,
) -> list[Record]:
    probabilities = calibration.probabilities(scores.values)
    if calibration.thresholds is None:
        results: list[Record] = calibration.softmax.best(scores.values, labels)
        if least is not None:
            doubted = shown(probabilities.max(axis=1)) < least[probabilities.argmax(axis=1)]
            for index in np.flatnonzero(doubted).tolist():
                results[index] = _unsure(results[index])
        if none_id is not None:
            for index in np.flatnonzero(probabilities.argmax(axis=1) == none_id).tolist():
                results[index] = _out_of_scope(results[index]["confidence"])
    else:
        chosen, refused = decisions(probabilities, calibration, none_id)
        results = _many_labels(probabilities, labels, chosen, least, min_confidence)
        for index in np.flatnonzero(refused).tolist():
            results[index] = _out_of_scope(None)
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


def _out_of_scope(confidence: float | None) -> Record:
    return {"prediction": None, "confidence": confidence, "abstained": OUT_OF_SCOPE}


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


def selector(
    names: Sequence[str], labels: Sequence[Label], none_labels: Sequence[Label | None] = ()
) -> Callable[[Record], bool]:
    """Tells whether an answer has one of the labels that a user named.

    To name one of the models' `none_labels` selects the answers that abstain as out of scope.
    """
    keys = {label_key(labels[label_named(name, labels)]) for name in names}
    wanted = {(type(label), label) for label in labels if label_key(label) in keys}  # two models may type one apart
    wants_out_of_scope = any(label is not None and label_key(label) in keys for label in none_labels)

    def selects(answer: Record) -> bool:
        prediction = answer["prediction"]
        if prediction is None:
            return wants_out_of_scope and answer["abstained"] == OUT_OF_SCOPE
        if isinstance(prediction, list):
            return any((type(label), label) in wanted for label in prediction)
        return (type(prediction), prediction) in wanted

    return selects
