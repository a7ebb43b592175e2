"""Probabilities that are precise enough to rank by, and the number that a numeric model predicts.

Confidences are float32 and rounded, so all sure answers tie. These go by way of log-odds, which never saturate.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textclf_cli.errors import ModelError
from textclf_cli.models.calibration import Calibration

Floats = NDArray[np.float64]

# The log-odds past which float64 runs short of digits: within 0.000000002 of 1, and at about 1e-260.
HIGH_TAIL, LOW_TAIL = 20, 600


def log_odds(calibration: Calibration, scores: NDArray[Any], ids: Sequence[int]) -> Floats:
    """Rows by `ids`: the calibrated log-odds of each of those labels against all the others."""
    if calibration.thresholds is None:
        result = calibration.softmax.log_odds(np.ascontiguousarray(scores, np.float32), np.array(ids, np.intp))
    else:
        result = calibration.logits(scores)[:, ids].astype(float)
    return _checked(result)


def precise_probabilities(log_odds: Floats) -> Floats:
    """The sigmoid of each value, but for tails that are flatter, so that float64 keeps different values apart.

    A plain sigmoid is exactly 1 from 37 up. Here the odds grow in a straight line once they are in a tail.
    """
    sizes = np.minimum(np.abs(log_odds), 1e6)
    tails = np.where(log_odds > 0, HIGH_TAIL, LOW_TAIL)
    odds = np.exp(np.minimum(sizes, tails)) * (1 + np.maximum(sizes - tails, 0))
    unlikely = 1 / (1 + odds)
    return np.where(log_odds > 0, 1 - unlikely, unlikely)


def expectations(probabilities: NDArray[Any], values: Floats) -> Floats:
    """For each row, the mean of `values` under its probabilities."""
    weights = probabilities.astype(float)
    return _checked(np.einsum("ij,j->i", weights, values) / np.einsum("ij->i", weights))


def shown_decimals(values: Floats) -> int:
    """How many decimals to show of a number among `values`: six, or more if they span less than 1."""
    span = max(float(np.ptp(values)), 1e-100)
    return 6 + max(0, -math.floor(math.log10(span)))


def _checked(values: Floats) -> Floats:
    if np.isnan(values).any():
        raise ModelError("the model's weights are so large that its scores overflow")
    return values
