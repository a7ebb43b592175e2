"""How well a numeric model did on its held-out rows."""

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Doubles
from textclf_cli.evaluation.metrics import Outcomes
from textclf_cli.evaluation.regression import regression_scores, rounded, score_numbers
from textclf_cli.io.decoding import Record
from textclf_cli.models.answers import numeric_answers
from textclf_cli.models.label_scores import expectations, shown_decimals
from textclf_cli.training.fitting import Fitted


def held_out_numbers(fitted: Fitted) -> Doubles:
    """The number that is predicted for each held-out row."""
    bins = np.array(fitted.job.data.label_names, float)
    return expectations(fitted.calibration.probabilities(fitted.scores.values), bins).round(shown_decimals(bins))


def numeric_figures(fitted: Fitted) -> tuple[list[Record], Record]:
    """The answers for the held-out rows, and the summary's figures: the model's, and those of answering the mean."""
    answers = numeric_answers(fitted.scores, held_out_numbers(fitted))
    truth = fitted.held_out.numbers
    data = fitted.job.data
    if truth is None or data.numbers is None or not len(truth):
        return answers, {"numeric": True, "held_out": None, "baseline": None}
    outcomes = Outcomes()
    outcomes.add(truth.tolist(), answers)
    mean = float(np.average(data.numbers, weights=data.weights))
    baseline = {"prediction": rounded(mean)} | regression_scores(truth, np.full(len(truth), mean))
    return answers, {"numeric": True, "held_out": score_numbers(outcomes), "baseline": baseline}


def relative_errors(fitted: Fitted) -> NDArray[np.float32]:
    """Each held-out row's squared error, over the variance of the numbers. One less their mean is R²."""
    bins = fitted.job.data.label_names
    assert fitted.held_out.numbers is not None and fitted.job.data.numbers is not None
    low, high = float(bins[0]), float(bins[-1])  # lest a few outliers decide
    errors = held_out_numbers(fitted) - fitted.held_out.numbers.clip(low, high)
    return np.asarray(np.square(errors) / fitted.job.data.numbers.clip(low, high).var(), np.float32)
