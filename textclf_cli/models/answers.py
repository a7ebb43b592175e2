"""Turns scores into the fields that `predict` writes."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textclf_cli.data.labels import LabelSet
from textclf_cli.errors import UsageError, quote
from textclf_cli.io.decoding import Record
from textclf_cli.io.label_values import Label, label_key
from textclf_cli.models.answers_kernel import shown, with_scores, zeros_among
from textclf_cli.models.architecture import Scores
from textclf_cli.models.calibration import Calibration
from textclf_cli.models.label_scores import scores_of_label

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
    score_id: int | None = None,
) -> list[Record]:
    """The answer for each row of scores.

    `floors` has the least confidence for each label; `min_confidence` can only raise them.
    Where `none_label` wins, the model abstains as out of scope. `score_id` is the label whose `score` to add.
    """
    if calibration.thresholds is not None or top or min_confidence or floors or none_label is not None:
        results, _ = answers_with_probabilities(scores, calibration, labels, top, min_confidence, floors, none_label)
        return scored_answers(results, scores, calibration, score_id)
    # The usual cases keep no table of probabilities.
    if score_id is None:
        results = calibration.softmax.best(scores.values, labels)
    else:
        results = calibration.softmax.best_with_score(scores.values, labels, score_id)
    _abstain_on_unreadable(results, scores, top, scored=score_id is not None)
    return results


def answers_with_probabilities(
    scores: Scores,
    calibration: Calibration,
    labels: list[Label],
    top: int = 0,
    min_confidence: float = 0,
    floors: Sequence[float] | None = None,
    none_label: Label | None = None,
) -> tuple[list[Record], NDArray[Any]]:
    """The result of `answers`, and the probabilities (rows by labels) that it came from."""
    check_answer_options(top, min_confidence)
    least = None
    if floors or min_confidence:
        least = np.maximum(floors or np.zeros(len(labels)), min_confidence)
    none_id = id_of_none_label(none_label, labels)
    if calibration.thresholds is None:
        results, probabilities = calibration.softmax.best_with_probabilities(scores.values, labels)
        _abstain_on_single_labels(results, probabilities, labels, least, none_id)
    else:
        probabilities = calibration.probabilities(scores.values)
        chosen, refused = decisions(probabilities, calibration, none_id)
        results = _multi_label_answers(probabilities, labels, chosen, least, min_confidence)
        if none_id is not None:
            for row in np.flatnonzero(refused).tolist():
                results[row] = _out_of_scope(None, labels[none_id])
    if top:
        _add_top(results, probabilities, labels, top)
    _abstain_on_unreadable(results, scores, top)
    return results, probabilities


def numeric_answers(scores: Scores, numbers: NDArray[np.float64]) -> list[Record]:
    """A numeric model's answer for each row of scores. A number has no confidence."""
    results: list[Record] = [{"prediction": number, "confidence": None} for number in numbers.tolist()]
    _abstain_on_unreadable(results, scores, top=0)
    return results


def scored_answers(results: list[Record], scores: Scores, calibration: Calibration, id: int | None) -> list[Record]:
    """The answers, each with the probability of label `id`, if any, as `score`. A text that cannot be read has null."""
    if id is None:
        return results
    scored: list[Record] = with_scores(results, scores_of_label(calibration, scores.values, id))
    for row in zeros_among(scores.known):
        scored[row]["score"] = None
    return scored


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


def _abstain_on_unreadable(results: list[Record], scores: Scores, top: int, scored: bool = False) -> None:
    """Replaces the answers for texts that are empty, or in which the model knows nothing."""
    nulls = ("prediction", "score", "confidence") if scored else ("prediction", "confidence")
    for row in zeros_among(scores.known):
        cause = "unknown" if scores.tokens[row] else "empty"
        results[row] = dict.fromkeys(nulls) | {"abstained": cause}
        if top:
            results[row]["top"] = []


def _abstain_on_single_labels(
    results: list[Record],
    probabilities: NDArray[Any],
    labels: list[Label],
    least: NDArray[Any] | None,
    none_id: int | None,
) -> None:
    """Replaces the answers whose label is under its floor in `least`, or is the none label."""
    if least is None and none_id is None:
        return
    best = probabilities.argmax(axis=1)
    if least is not None:
        confidences = shown(probabilities[np.arange(len(best)), best])
        for row in np.flatnonzero(confidences < least[best]).tolist():
            results[row] = _unsure(results[row])
    if none_id is not None:
        for row in np.flatnonzero(best == none_id).tolist():
            results[row] = _out_of_scope(results[row]["confidence"], labels[none_id])


def _add_top(results: list[Record], probabilities: NDArray[Any], labels: list[Label], count: int) -> None:
    order = _likeliest(probabilities, count)
    values = shown(np.take_along_axis(probabilities, order, axis=1)).tolist()
    for result, ids, row in zip(results, order.tolist(), values, strict=True):
        result["top"] = [{"label": labels[id], "probability": p} for id, p in zip(ids, row, strict=True)]


def _likeliest(probabilities: NDArray[Any], count: int) -> NDArray[Any]:
    """The ids of each row's `count` likeliest labels, likeliest first. A tie goes to the lower id."""
    # A positive float sorts as its bits do. Each key is those bits inverted, then the label's id.
    keys = (~probabilities.view(np.uint32)).astype(np.uint64) << np.uint64(32)
    keys |= np.arange(keys.shape[1], dtype=np.uint64)
    if 4 * count < keys.shape[1]:
        keys = np.partition(keys, count, axis=1)[:, :count]
    return np.sort(keys, axis=1)[:, :count].astype(np.uint32)


def _unsure(answer: Record) -> Record:
    guess = answer["prediction"]
    confidence = answer["confidence"]
    return {"prediction": None, "confidence": confidence, "abstained": "low_confidence", "guess": guess}


def _out_of_scope(confidence: float | None, none_label: Label) -> Record:
    return {"prediction": None, "confidence": confidence, "abstained": OUT_OF_SCOPE, "guess": none_label}


def _multi_label_answers(
    probabilities: NDArray[Any],
    labels: Sequence[Label],
    chosen: NDArray[Any],
    least: NDArray[Any] | None,
    min_confidence: float,
) -> list[Record]:
    """Lists each row's chosen labels, likeliest first, without those under their floor in `least`.

    A row abstains if that drops all its labels, or if it had none and is less sure of that than `min_confidence`.
    """
    unsure = np.zeros(len(chosen), bool)
    if least is not None:
        sure = chosen & (shown(probabilities) >= least)
        surely_none = ~chosen.any(axis=1) & (1 - probabilities.max(axis=1) >= min_confidence)
        unsure = ~sure.any(axis=1) & ~surely_none
        chosen = np.where(unsure[:, None], chosen, sure)
    rows, ids = np.nonzero(chosen)
    values = probabilities[rows, ids]
    order = np.lexsort((-values, rows))
    names = [labels[id] for id in ids[order].tolist()]
    confidences = shown(values[order]).tolist()
    bounds = np.searchsorted(rows, np.arange(len(chosen) + 1)).tolist()
    results: list[Record] = [
        {"prediction": names[start:end], "confidence": confidences[start:end]} for start, end in pairwise(bounds)
    ]
    for index in np.flatnonzero(unsure).tolist():
        results[index] = _unsure(results[index])
    return results


def label_named(name: Label, labels: Sequence[Label]) -> int:
    """The id of the label that a user named. Raises UsageError if the model has no such label."""
    if (id := LabelSet(labels).find(name)) is None:
        raise UsageError(f"the model has no label {quote(name)}; it has {quote(list(labels), 300)}")
    return id


def selector(
    names: Sequence[str], labels: Sequence[Label], none_labels: Sequence[Label | None] = ()
) -> Callable[[Record], bool]:
    """Makes a function that tells whether an answer has one of the labels that a user named.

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
