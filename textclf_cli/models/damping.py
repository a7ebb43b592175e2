"""Fits the damping of a softmax: a temperature for each row that rises with the lead of its best label.

One temperature is the wrong shape where scores grow with a text's length, as naive Bayes's do, or with many uneven
labels: large leads are then too confident, and small ones not confident enough.
"""

import msgspec
import numpy as np

from textclf_cli.core.arrays import Array
from textclf_cli.models.calibration import Calibration, blocks, leads, smoothed, temperature_derivatives

MOST_DAMPING = 0.9  # at 1, a larger lead would no longer mean more confidence
# So many of the held-out rows stay undamped. A text with less evidence than nearly all of them is never boosted more.
UNDAMPED_FRACTION = 0.05
LEAST_STANDARD_ERRORS = 3.5  # of the evidence for damping
PRIOR_CURVATURE = 4.0
MOST_STEPS = 12
TOLERANCE = 0.01


def with_damping(plain: Calibration, scores: Array, truth: Array, weights: Array) -> Calibration:
    """Adds damping to a fitted softmax if the rows clearly call for it, by Gauss-Newton steps on the log loss."""
    if not len(scores):
        return plain
    row_leads = np.concatenate([leads(plain.logits(scores[rows])) for rows in blocks(scores)])
    start = max(float(np.quantile(row_leads, UNDAMPED_FRACTION)), 0.1)
    excess = np.log(np.maximum(row_leads / start, 1), dtype=float)
    slopes, curvatures = _derivatives(plain, scores, truth)
    if not _is_called_for(excess, slopes, curvatures, weights):
        return plain

    # The log of a row's factor is `log_factor - damping * excess`.
    inputs = np.stack([np.ones(len(excess)), -excess], axis=1)
    parameters = np.zeros(2)
    damped = plain
    for _ in range(MOST_STEPS):
        gradient = (weights * slopes) @ inputs + PRIOR_CURVATURE * parameters
        hessian = (inputs.T * (weights * curvatures)) @ inputs + PRIOR_CURVATURE * np.eye(2)
        step = -np.linalg.solve(hessian, gradient)
        # Damping keeps to its range, and the factor takes the best step given that.
        step[1] = np.clip(parameters[1] + np.clip(step[1], -0.3, 0.3), 0, MOST_DAMPING) - parameters[1]
        step[0] = np.clip(-(gradient[0] + hessian[0, 1] * step[1]) / hessian[0, 0], -0.7, 0.7)
        parameters += step
        log_factor, damping = parameters.tolist()
        damped = msgspec.structs.replace(plain, damping=round(damping, 4), damped_from=start)
        damped = damped.stretched(np.exp(log_factor))
        if np.abs(step).max() < TOLERANCE:
            break
        slopes, curvatures = _derivatives(damped, scores, truth)
    return damped


def _derivatives(calibration: Calibration, scores: Array, truth: Array) -> tuple[Array, Array]:
    """The `temperature_derivatives` of every row."""
    slopes, curvatures = np.empty((2, len(scores)))
    for rows in blocks(scores):
        logits = calibration.logits(scores[rows])
        probabilities = calibration.probabilities(scores[rows])
        targets = smoothed(truth[rows], len(truth))
        slopes[rows], curvatures[rows] = temperature_derivatives(logits, probabilities, targets)
    return slopes, curvatures


def _is_called_for(excess: Array, slopes: Array, curvatures: Array, weights: Array) -> bool:
    """Rao's score test of whether rows with larger leads want a higher temperature than the others."""
    centred = excess - np.average(excess, weights=weights * curvatures + 1e-12)
    evidence = np.sum(weights * slopes * centred)
    variance = np.sum((weights * centred) ** 2 * curvatures)
    return bool(evidence > LEAST_STANDARD_ERRORS * np.sqrt(variance + 1))
