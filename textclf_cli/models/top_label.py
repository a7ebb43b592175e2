"""The last step of calibrating a softmax: it makes the best label's probability that of its being right."""

import msgspec
import numpy as np

from textclf_cli.core.arrays import Array
from textclf_cli.models.calibration import (
    CONFIDENCE_SPREAD,
    CONFIDENCE_STEPS,
    Calibration,
    blocks,
    confidence_derivatives,
    leads,
    with_true_confidence,
)
from textclf_cli.models.damping import MOST_DAMPING, UNDAMPED_FRACTION

DAMPING_SPREAD = 0.15  # a prior, on the change in damping
LEAST_CHANGE = 0.05


def for_best_label(calibration: Calibration, scores: Array, truth: Array, weights: Array) -> Calibration:
    """Adds what damping the log loss of right against wrong calls for, and then stretches the softmax to suit it.

    Among graded or similar labels, a large lead over the mean says little of the runner-up. Such rows are then too
    confident, and the others not confident enough. The log loss of all labels hardly shows this.
    """
    if scores.shape[1] > 2 and len(scores):
        calibration = _further_damped(calibration, scores, truth, weights)
    return with_true_confidence(calibration, scores, truth, weights)


def _further_damped(first: Calibration, scores: Array, truth: Array, weights: Array) -> Calibration:
    """Takes Gauss-Newton steps on a factor and the damping together. A small change is dropped."""
    row_leads = np.concatenate([leads(first.undamped_logits(scores[rows])) for rows in blocks(scores)])
    start = first.damped_from if first.damping else max(float(np.quantile(row_leads, UNDAMPED_FRACTION)), 0.1)
    excess = np.log(np.maximum(row_leads / start, 1), dtype=float)
    # The log of a row's factor is `log_factor + change * (mean excess - excess)`, so the two hardly interact.
    inputs = np.stack([np.ones(len(excess)), excess.mean() - excess], axis=1)
    prior = np.diag([CONFIDENCE_SPREAD**-2, DAMPING_SPREAD**-2])
    parameters = np.zeros(2)
    damped = first
    for _ in range(CONFIDENCE_STEPS):
        slopes, curvatures = confidence_derivatives(damped, scores, truth)
        gradient = (weights * slopes) @ inputs + prior @ parameters
        hessian = (inputs.T * (weights * curvatures)) @ inputs + prior
        parameters -= np.linalg.solve(hessian, gradient).clip(-0.3, 0.3)
        parameters[1] = min(parameters[1], MOST_DAMPING - first.damping)
        log_factor, change = parameters.tolist()
        if change < LEAST_CHANGE:
            return first
        damped = msgspec.structs.replace(first, damping=round(first.damping + change, 4), damped_from=start)
        damped = damped.stretched(np.exp(log_factor + change * excess.mean()))
    return damped
