"""Probabilities that are precise enough to rank by, and the number that a numeric model predicts.

Confidences are float32 and rounded, so all sure answers tie. Log-odds never saturate.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Doubles
from textclf_cli.errors import ModelError
from textclf_cli.models.answers_kernel import precise_probabilities
from textclf_cli.models.calibration import Calibration


def log_odds(calibration: Calibration, scores: NDArray[Any], ids: Sequence[int]) -> Doubles:
    """Rows by `ids`: the calibrated log-odds of each of those labels against all the others."""
    if calibration.thresholds is None:
        result = calibration.softmax.log_odds(np.ascontiguousarray(scores, np.float32), ids)
    else:
        result = calibration.logits(scores)[:, ids].astype(float)
    return _checked(result)


def scores_of_label(calibration: Calibration, scores: NDArray[Any], id: int) -> Doubles:
    """For each row, the `score` of one label."""
    if calibration.thresholds is None:
        return _checked(calibration.softmax.scores_of_label(np.ascontiguousarray(scores, np.float32), id))
    return np.asarray(precise_probabilities(log_odds(calibration, scores, [id])[:, 0]))


def expectations(probabilities: NDArray[Any], values: Doubles) -> Doubles:
    """For each row, the mean of `values` under its probabilities."""
    weights = probabilities.astype(float)
    return _checked(np.einsum("ij,j->i", weights, values) / np.einsum("ij->i", weights))


def shown_decimals(values: Doubles) -> int:
    """How many decimals to show of a number among `values`: six, or more if they span less than 1."""
    span = max(float(np.ptp(values)), 1e-100)
    return 6 + max(0, -math.floor(math.log10(span)))


def _checked(values: Doubles) -> Doubles:
    if np.isnan(values).any():
        raise ModelError("the model's weights are so large that its scores overflow")
    return values
