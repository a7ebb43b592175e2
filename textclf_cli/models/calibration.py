"""Turns an architecture's scores into probabilities, with parameters fitted on held-out rows."""

from functools import cached_property
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from textclf_cli.models.answers_kernel import Softmax

Array = NDArray[Any]

# Priors, which decide when the held-out rows are few.
USUAL_SCALE = 2.5
LEAST_SCALE = 0.3
SHIFT_SPREAD = 0.1  # of a label's shift, in units of the score
THRESHOLDS = np.arange(5, 96) / 100
NEWTON_STEPS = 12


class Calibration(msgspec.Struct, frozen=True, dict=True):
    """Probabilities are a softmax of `scale * score + shift` or, given thresholds, a sigmoid of each."""

    scales: list[float]
    shifts: list[float]
    thresholds: list[float] | None = None
    # Past the knee, a sigmoid's score counts this much less: a margin says little once a label is likely.
    knee: float = 0
    bend: float = 0

    def logits(self, scores: Array) -> Array:
        if self.bend:
            scores = scores - self.bend * np.maximum(scores - self.knee, 0)
        return np.asarray(scores * np.array(self.scales, np.float32) + np.array(self.shifts, np.float32))

    @cached_property
    def softmax(self) -> Softmax:
        return Softmax(self.scales, self.shifts)

    def probabilities(self, scores: Array) -> Array:
        if self.thresholds is None:
            return np.asarray(self.softmax.probabilities(np.ascontiguousarray(scores, np.float32)))
        return _sigmoid(self.logits(scores))

    def chosen(self, probabilities: Array) -> Array:
        """Rows by labels: the best label of each row, or all that pass their thresholds."""
        if self.thresholds is None:
            return np.asarray(np.arange(len(self.scales)) == probabilities.argmax(axis=1)[:, None])
        return np.asarray(probabilities >= np.array(self.thresholds, np.float32))


def _sigmoid(logits: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(np.minimum(-logits, 80))))


def _unit(scores: Array) -> float:
    """The priors suit scores like an SVM's. Log-likelihoods can be a thousand times larger."""
    return max(float(np.abs(scores).mean()) / 1.5, 1) if scores.size else 1


def fit_softmax(scores: Array, truth: Array, weights: Array, shift: bool) -> Calibration:
    """One temperature, and with `shift` a small shift for each label."""
    rows, labels = scores.shape
    doubt = 1 / (rows + 2)  # Platt's smoothing: a small, easy hold-out must not make everything 1.0
    targets = truth * (1 - doubt) + (1.0 - truth) * (doubt / (labels - 1))
    unit = _unit(scores - scores.mean(axis=1, keepdims=True))
    scores, weights, targets = (np.ascontiguousarray(x, np.float32) for x in (scores / unit, weights[:, None], targets))
    scale, shifts = USUAL_SCALE, np.zeros(labels)
    for _ in range(NEWTON_STEPS):
        shifted = scores + shifts.astype(np.float32)
        probabilities = Softmax(np.full(labels, scale), scale * shifts).probabilities(scores)
        centred = shifted - np.einsum("ij,ij->i", probabilities, shifted)[:, None]
        errors, mass = weights * (probabilities - targets), weights * probabilities
        slope = scale * (errors * centred).sum(dtype=float) + np.log(scale / USUAL_SCALE)
        curvature = scale**2 * (mass * centred**2).sum(dtype=float) + 1
        slopes = scale * errors.sum(axis=0) + shifts / SHIFT_SPREAD**2
        curvatures = 2 * scale**2 * (mass * (1 - probabilities)).sum(axis=0) + 1 / SHIFT_SPREAD**2
        scale = max(scale * np.exp(-np.clip(slope / curvature, -0.7, 0.7)), LEAST_SCALE / 10)
        shifts -= shift * np.clip(slopes / curvatures, -0.2, 0.2)
    return Calibration(_rounded(np.full(labels, scale / unit)), _rounded(scale * shifts))


def fit_sigmoids(scores: Array, truth: Array, weights: Array, each_label: bool) -> Calibration:
    """Platt scaling for each label, drawn towards that of all labels together, and thresholds.

    These maximise micro-F1 or, with `each_label`, every label's own F1.
    """
    positives, negatives = truth.sum(), (~truth).sum()
    targets = np.where(truth, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    unit = _unit(scores)
    scores, weights = scores.astype(float) / unit, np.broadcast_to(weights[:, None], scores.shape)
    knee = float(np.quantile(scores, negatives / truth.size)) if truth.size else 0.0
    past_knee, ones = np.maximum(scores - knee, 0), np.ones_like(scores)
    pooled = [array.reshape(-1, 1) for array in (targets, weights, scores, past_knee, ones)]
    scale, extra, shift = _logistic(pooled[2:], pooled[0], pooled[1], [USUAL_SCALE, 0, 0], spread=3)[0]
    bend = np.clip(-extra / scale, 0, 0.9)
    scores = scores - bend * past_knee
    scales, shifts = _logistic([scores, ones], targets, weights, [scale, shift], spread=0.5).T
    bins = np.searchsorted(THRESHOLDS, _sigmoid(scores * scales + shifts), side="right")
    hits, chosen = _above_each_threshold(bins, weights * truth), _above_each_threshold(bins, weights)
    support = (weights * truth).sum(axis=0)
    best = np.full(scores.shape[1], _best_threshold(hits.sum(axis=1), chosen.sum(axis=1), support.sum()))
    for label in np.flatnonzero(truth.sum(axis=0) >= 5) if each_label else []:
        best[label] = _best_threshold(hits[:, label], chosen[:, label], support[label])
    return Calibration(
        _rounded(scales / unit), _rounded(shifts), _rounded(best), *_rounded(np.array([knee * unit, bend]))
    )


def recalibrated(old: Calibration, scores: Array, truth: Array) -> Calibration:
    """Stretches and shifts all log-odds alike, so the labels given, and their order of confidence, stay."""
    logits, weights = old.logits(scores).astype(float), np.ones(len(scores))
    if old.thresholds is None:
        factor, shift = fit_softmax(logits / USUAL_SCALE, truth, weights, shift=False).scales[0] / USUAL_SCALE, 0
    else:
        column, targets = logits.reshape(-1, 1), truth.reshape(-1, 1).astype(float)
        factor, shift = _logistic([column, np.ones_like(column)], targets, np.ones_like(column), [1, 0], spread=0.3)[0]
    cuts = old.thresholds and _rounded(
        _sigmoid(shift - factor * np.log(1 / np.array(old.thresholds) - 1)).clip(1e-4, 0.9999)
    )
    scales, shifts = _rounded(factor * np.array(old.scales)), _rounded(factor * np.array(old.shifts) + shift)
    return Calibration(scales, shifts, cuts, old.knee, old.bend)


def _logistic(inputs: list[Array], targets: Array, weights: Array, prior: list[float], spread: float) -> Array:
    """A logistic regression for each column, by Newton's method. The first coefficient stays positive."""
    x = np.stack([values.T for values in inputs], axis=1)  # column, input, row
    coefficients = np.zeros(x.shape[:2]) + prior
    for _ in range(NEWTON_STEPS):
        probabilities = _sigmoid(np.einsum("ci,cir->cr", coefficients, x))
        errors, mass = weights.T * (probabilities - targets.T), weights.T * probabilities * (1 - probabilities)
        slopes = np.einsum("cr,cir->ci", errors, x) + (coefficients - prior) / spread**2
        curvatures = np.einsum("cir,cjr->cij", x * mass[:, None], x) + np.eye(len(inputs)) / spread**2
        steps = np.linalg.solve(curvatures, slopes[..., None])[..., 0]
        coefficients -= steps / np.maximum(np.abs(steps).max(axis=1, keepdims=True) / 2, 1)
        coefficients[:, 0] = np.maximum(coefficients[:, 0], LEAST_SCALE)
    return coefficients


def _above_each_threshold(bins: Array, weights: Array) -> Array:
    totals = np.zeros((len(THRESHOLDS) + 1, bins.shape[1]))
    np.add.at(totals, (bins, np.arange(bins.shape[1])), weights)
    return np.cumsum(totals[::-1], axis=0)[::-1][1:]


def _best_threshold(hits: Array, chosen: Array, support: float) -> float:
    f1 = 2 * hits / np.maximum(chosen + support, 1e-9)
    smooth = np.convolve(np.pad(f1, 4, mode="edge"), np.ones(9) / 9, mode="valid")
    # Leaving one half must gain more than a row or two could by luck.
    return float(THRESHOLDS[np.argmax(smooth - np.abs(THRESHOLDS - 0.5) * 4 / (support + 1))])


def _rounded(values: Array) -> list[float]:
    return [float(f"{value:.5g}") for value in values.tolist()]
