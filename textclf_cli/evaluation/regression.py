"""Scores predicted numbers against true ones. docs/eval.md defines each figure."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Doubles
from textclf_cli.data.label_reading.cells import as_number
from textclf_cli.errors import DataError, quote
from textclf_cli.evaluation.marking import fraction
from textclf_cli.evaluation.metrics import Outcomes
from textclf_cli.io.decoding import Record
from textclf_cli.io.label_values import Labelling
from textclf_cli.models.file import LARGEST_NUMBER

PLOT_POINTS = 10


def regression_scores(truth: NDArray[Any], predicted: NDArray[Any]) -> dict[str, float | None]:
    """`mae`, `rmse` and `spearman`. A figure that cannot be measured is None."""
    errors = np.asarray(predicted, float) - truth
    if not len(errors) or np.isnan(errors).any():
        return {"mae": None, "rmse": None, "spearman": None}
    return {
        "mae": rounded(np.abs(errors).mean()),
        "rmse": rounded(math.sqrt(np.square(errors).mean())),
        "spearman": _spearman(truth, predicted),
    }


def look_numeric(outcomes: Outcomes) -> bool:
    """Whether written predictions are numbers with no confidence, of which some are neither whole nor a gold label."""
    kinds = set(map(type, outcomes.predictions))
    if not kinds <= {int, float, type(None)} or any(one is not None for one in outcomes.confidences):
        return False
    fractions = {one for one in outcomes.predictions if isinstance(one, float) and not one.is_integer()}
    return bool(fractions.difference(map(as_number, outcomes.gold)))


def as_numbers(outcomes: Outcomes) -> Outcomes:
    """The outcomes with floats for gold labels and predictions. Raises DataError for one that is no number."""

    def converted(values: list[Labelling], what: str) -> list[Labelling]:
        numbers = list(map(as_number, values))
        for value, number in zip(values, numbers, strict=True):
            if value is not None and (number is None or abs(number) >= LARGEST_NUMBER):
                raise DataError(f"the {what} {quote(value)} is not a number, so no numeric error can be measured")
        return list(numbers)

    predictions = converted(outcomes.predictions, "prediction")
    return replace(outcomes, gold=converted(outcomes.gold, "label"), predictions=predictions)


def score_numbers(outcomes: Outcomes, stand_in: float | None = None) -> Record:
    """`eval`'s record, for outcomes whose gold labels and predictions are numbers. See `filled` for `stand_in`."""
    if not outcomes.gold:
        raise DataError("there are no labelled rows to score")
    rows = len(outcomes.gold) + outcomes.rejected
    abstained = outcomes.predictions.count(None)
    truth, predicted = np.array(outcomes.gold, float), filled(outcomes, stand_in)
    return {
        "rows": rows,
        **regression_scores(truth, predicted),
        "coverage": fraction(len(truth) - abstained, rows),
        "abstained": abstained,
        "rejected": outcomes.rejected,
        "unlabelled": outcomes.unlabelled,
        "text_truncated": outcomes.truncated,
        "numeric": True,
        "reliability": _reliability(truth, predicted),
    }


def filled(outcomes: Outcomes, stand_in: float | None = None) -> Doubles:
    """The predictions, with `stand_in` where the model abstained: by default, its mean prediction.

    To leave such rows out would reward a model for abstaining on the hard ones.
    """
    predicted = np.array(outcomes.predictions, float)
    return np.where(np.isnan(predicted), mean_prediction(outcomes) if stand_in is None else stand_in, predicted)


def mean_prediction(outcomes: Outcomes) -> float:
    """NaN if the model answered no row."""
    answers = [number for number in outcomes.predictions if number is not None]
    return float(np.array(answers, float).mean()) if answers else math.nan


def rounded(value: Any) -> float:
    """To seven significant digits, since the numbers may be on any scale."""
    return float(f"{value:.7g}")


def _spearman(truth: NDArray[Any], predicted: NDArray[Any]) -> float | None:
    if np.ptp(truth) == 0 or np.ptp(predicted) == 0:
        return None
    return round(float(np.corrcoef(_ranks(truth), _ranks(predicted))[0, 1]), 6)


def _ranks(values: NDArray[Any]) -> Doubles:
    """Equal values share the mean of their ranks."""
    _, kinds, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - (counts - 1) / 2)[kinds])


def _reliability(truth: Doubles, predicted: Doubles) -> list[Record]:
    """The mean prediction and the mean true value in each tenth of the rows, from the lowest predictions up."""
    if np.isnan(predicted).any():
        return []
    edges = np.quantile(predicted, np.arange(1, PLOT_POINTS) / PLOT_POINTS)
    bins = np.searchsorted(edges, predicted)
    sizes, claimed, true = (np.bincount(bins, weights) for weights in (None, predicted, truth))
    return [
        {"prediction": rounded(claimed[at] / sizes[at]), "label": rounded(true[at] / sizes[at]), "rows": int(sizes[at])}
        for at in np.flatnonzero(sizes)
    ]
