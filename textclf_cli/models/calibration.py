"""Turns an architecture's scores into probabilities, with parameters fitted on held-out rows."""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# Priors, which decide when the held-out rows are few.
USUAL_SCALE = 2.5
LEAST_SCALE = 0.3
SHIFT_SPREAD = 0.1  # of a label's shift, in units of the score
THRESHOLDS = np.arange(5, 96) / 100
NEWTON_STEPS = 12


class Calibration(msgspec.Struct, frozen=True):
    """Probabilities are a softmax of `scale * score + shift` or, given thresholds, a sigmoid of each."""

    scales: list[float]
    shifts: list[float]
    thresholds: list[float] | None = None

    def probabilities(self, scores: Array) -> Array:
        logits = scores * np.array(self.scales, np.float32) + np.array(self.shifts, np.float32)
        return _softmax(logits) if self.thresholds is None else _sigmoid(logits)


def _softmax(logits: Array) -> Array:
    powers = np.exp(logits - np.take_along_axis(logits, logits.argmax(axis=1)[:, None], axis=1))
    powers /= np.einsum("ij->i", powers)[:, None]  # sum() is several times slower on short rows
    return np.asarray(powers)


def _sigmoid(logits: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(np.minimum(-logits, 80))))


def fit_softmax(scores: Array, truth: Array, weights: Array) -> Calibration:
    """One temperature, and a small shift for each label."""
    rows, labels = scores.shape
    doubt = 1 / (rows + 2)  # Platt's smoothing: a small, easy hold-out must not make everything 1.0
    targets = truth * (1 - doubt) + ~truth * (doubt / (labels - 1))
    scores, weights = scores.astype(float), weights[:, None]
    scale, shifts = USUAL_SCALE, np.zeros(labels)
    for _ in range(NEWTON_STEPS):
        shifted = scores + shifts
        probabilities = _softmax(scale * shifted)
        centred = shifted - np.einsum("ij,ij->i", probabilities, shifted)[:, None]
        errors, mass = weights * (probabilities - targets), weights * probabilities
        slope = scale * (errors * centred).sum() + np.log(scale / USUAL_SCALE)
        curvature = scale**2 * (mass * centred**2).sum() + 1
        slopes = scale * errors.sum(axis=0) + shifts / SHIFT_SPREAD**2
        curvatures = 2 * scale**2 * (mass * (1 - probabilities)).sum(axis=0) + 1 / SHIFT_SPREAD**2
        scale = max(scale * np.exp(-np.clip(slope / curvature, -0.7, 0.7)), LEAST_SCALE / 10)
        shifts -= np.clip(slopes / curvatures, -0.2, 0.2)
    return Calibration(_rounded(np.full(labels, scale)), _rounded(scale * shifts))


def fit_sigmoids(scores: Array, truth: Array, weights: Array, each_label: bool) -> Calibration:
    """Platt scaling for each label, drawn towards that of all labels together, and thresholds.

    These maximise micro-F1 or, with `each_label`, every label's own F1.
    """
    positives, negatives = truth.sum(), (~truth).sum()
    targets = np.where(truth, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    scores, weights = scores.astype(float), np.broadcast_to(weights[:, None], scores.shape)
    pooled = _platt(
        *(array.reshape(-1, 1) for array in (scores, targets, weights)), (USUAL_SCALE, 0), spread=2
    )
    scales, shifts = _platt(scores, targets, weights, pooled, spread=0.5)
    bins = np.searchsorted(THRESHOLDS, _sigmoid(scores * scales + shifts), side="right")
    hits, chosen = _above_each_threshold(bins, weights * truth), _above_each_threshold(bins, weights)
    support = (weights * truth).sum(axis=0)
    best = np.full(scores.shape[1], _best_threshold(hits.sum(axis=1), chosen.sum(axis=1), support.sum()))
    for label in np.flatnonzero(truth.sum(axis=0) >= 5) if each_label else []:
        best[label] = _best_threshold(hits[:, label], chosen[:, label], support[label])
    return Calibration(_rounded(scales), _rounded(shifts), _rounded(best))


def _platt(scores: Array, targets: Array, weights: Array, prior: Any, spread: float) -> tuple[Array, Array]:
    """Newton's method for each column's scale and shift, with a normal prior on both."""
    scales, shifts = (np.zeros(scores.shape[1]) + value for value in prior)
    for _ in range(NEWTON_STEPS):
        probabilities = _sigmoid(scores * scales + shifts)
        errors, mass = weights * (probabilities - targets), weights * probabilities * (1 - probabilities)
        by_scale = (errors * scores).sum(axis=0) + (scales - prior[0]) / spread**2
        by_shift = errors.sum(axis=0) + (shifts - prior[1]) / spread**2
        a, b, c = (mass * scores**2).sum(axis=0) + spread**-2, (mass * scores).sum(axis=0), mass.sum(axis=0)
        c += spread**-2
        steps = np.array([c * by_scale - b * by_shift, a * by_shift - b * by_scale]) / (a * c - b * b)
        steps /= np.maximum(np.abs(steps).max(axis=0), 1)
        scales, shifts = np.maximum(scales - steps[0], LEAST_SCALE), shifts - steps[1]
    return scales, shifts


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
    return [round(value, 5) for value in values.tolist()]
