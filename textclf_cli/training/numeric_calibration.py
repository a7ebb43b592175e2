"""Calibrates a numeric model, so that the mean of its bins has the least squared error on held-out rows."""

import numpy as np

from textclf_cli.core.arrays import Doubles
from textclf_cli.models.calibration import Calibration

STEPS = 30
# Priors, which decide when the held-out rows are few: standard deviations round a plain softmax of the scores.
SCALE_SPREAD = 2.0  # of the logarithm of the scale that all bins share
OWN_SCALE_SPREAD = 0.2  # of that of each bin's own factor
SHIFT_SPREAD = 0.5


def fit_expectation(scores: Doubles, numbers: Doubles, weights: Doubles, bins: Doubles) -> Calibration:
    """A scale and a shift for each bin, by Gauss-Newton steps that are halved until they help."""
    count = len(bins)
    if len(scores) < 2:
        return Calibration([1.0] * count, [0.0] * count)
    middles = scores.mean(axis=0)
    centred = scores - middles
    unit = max(float(centred.std(axis=1).mean()), 1e-6)
    problem = _Problem(centred / unit, numbers.clip(bins[0], bins[-1]), weights / weights.mean(), bins)
    parameters = np.zeros(1 + 2 * count)
    for _ in range(STEPS):
        step = problem.step(parameters)
        loss = problem.loss(parameters)
        while np.abs(step).max() > 1e-4 and problem.loss(parameters + step) > loss:
            step /= 2
        if np.abs(step).max() <= 1e-4:
            break
        parameters += step
    scales, shifts = problem.scales_and_shifts(parameters)
    return Calibration(_rounded(scales / unit), _rounded(shifts - scales * middles / unit))


class _Problem:
    """The parameters are the logarithm of the shared scale, that of each bin's own factor, and each bin's shift."""

    def __init__(self, scores: Doubles, numbers: Doubles, weights: Doubles, bins: Doubles) -> None:
        spread = max(float(numbers.std()), float(bins[-1] - bins[0]) / 100)
        self.scores = scores
        self.numbers = (numbers - bins[0]) / spread
        self.bins = (bins - bins[0]) / spread
        self.weights = weights
        count = len(bins)
        self.precisions = 1 / np.square([SCALE_SPREAD, *[OWN_SCALE_SPREAD] * count, *[SHIFT_SPREAD] * count])
        # With no evidence, each bin is as likely as it is common.
        shares = [np.interp(self.numbers, self.bins, one) @ weights for one in np.eye(count)]
        self.usual_shifts = np.log((np.array(shares) + 0.5) / len(numbers))

    def scales_and_shifts(self, parameters: Doubles) -> tuple[Doubles, Doubles]:
        own, shifts = np.split(parameters[1:], 2)
        return np.exp(parameters[0] + own), self.usual_shifts + shifts

    def loss(self, parameters: Doubles) -> float:
        errors = self._probabilities(parameters) @ self.bins - self.numbers
        return float(self.weights @ np.square(errors) + self.precisions @ np.square(parameters))

    def step(self, parameters: Doubles) -> Doubles:
        probabilities = self._probabilities(parameters)
        predicted = probabilities @ self.bins
        by_shift = probabilities * (self.bins - predicted[:, None])
        by_scale = by_shift * self.scores * self.scales_and_shifts(parameters)[0]
        slopes = np.column_stack([by_scale.sum(axis=1), by_scale, by_shift])
        weighted = slopes.T * self.weights
        gradient = weighted @ (predicted - self.numbers) + self.precisions * parameters
        step = -np.linalg.solve(weighted @ slopes + np.diag(self.precisions), gradient)
        return np.asarray(step / max(np.abs(step).max(), 1))

    def _probabilities(self, parameters: Doubles) -> Doubles:
        scales, shifts = self.scales_and_shifts(parameters)
        logits = self.scores * scales + shifts
        heights = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(heights / heights.sum(axis=1, keepdims=True))


def _rounded(values: Doubles) -> list[float]:
    return [float(f"{value:.6g}") for value in values.tolist()]
