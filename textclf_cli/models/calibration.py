"""Turns an architecture's scores into probabilities, with parameters fitted on held-out rows."""

from collections.abc import Iterator
from functools import cached_property

import msgspec
import numpy as np

from textclf_cli.core.arrays import Array
from textclf_cli.models.answers_kernel import Softmax

# Priors, which decide when the held-out rows are few.
USUAL_SCALE = 2.5
LEAST_SCALE = 0.3
SHIFT_SPREAD = 0.1  # of a label's shift, in units of the score
SHIFT_STANDARD_ERRORS = 1.5  # so much of the evidence for shifts is put down to chance
CONFIDENCE_SPREAD = 0.1  # of the log of the last factor on all logits
THRESHOLDS = np.arange(5, 96) / 100
BREAK_EVEN_PULL = 50  # towards the break-even threshold; it decides when positives are fewer than this
NEWTON_STEPS = 12
NEWTON_TOLERANCE = 1e-3
CONFIDENCE_STEPS = 3
# Many labels share one sigmoid unless they have so many held-out rows each. Their own would only disturb their order.
MANY_LABELS, POSITIVES_A_LABEL = 256, 10
THIN_POSITIVES_A_LABEL = 3
SCORES_A_BLOCK = 1 << 16  # the fits work on so many at a time, so that their temporary arrays stay small


class Calibration(msgspec.Struct, frozen=True, dict=True):
    """Probabilities are a softmax of `scale * score + shift` or, given thresholds, a sigmoid of each.

    A softmax may be damped, which gives each row a temperature of its own and never changes its best label.
    A row's lead is how far its best logit is above their mean. Where that exceeds `damped_from`, all its logits
    are multiplied by `(lead / damped_from) ** -damping`.
    """

    scales: list[float]
    shifts: list[float]
    thresholds: list[float] | None = None
    # Past the knee, a sigmoid's score counts this much less: a margin says little once a label is likely.
    knee: float = 0
    bend: float = 0
    damping: float = 0
    damped_from: float = 1

    def logits(self, scores: Array) -> Array:
        """The calibrated logits, damping included."""
        logits = self.undamped_logits(scores)
        if self.damping:
            logits *= self.dampers(logits)[:, None]
        return logits

    def undamped_logits(self, scores: Array) -> Array:
        if self.bend:
            scores = scores - self.bend * np.maximum(scores - self.knee, 0)
        return np.asarray(scores * np.array(self.scales, np.float32) + np.array(self.shifts, np.float32))

    def dampers(self, undamped_logits: Array) -> Array:
        """The factor by which damping multiplies each row's logits."""
        return np.asarray(np.maximum(leads(undamped_logits) / self.damped_from, 1) ** -self.damping)

    def stretched(self, factor: float, shift: float = 0) -> "Calibration":
        """The calibration whose logits are `factor` times these, plus `shift`. It gives the same labels."""
        thresholds = None
        if self.thresholds is not None:
            log_odds = -np.log(1 / np.array(self.thresholds) - 1)
            thresholds = _rounded(_sigmoid(factor * log_odds + shift).clip(1e-4, 0.9999))
        return msgspec.structs.replace(
            self,
            scales=_rounded(factor * np.array(self.scales)),
            shifts=_rounded(factor * np.array(self.shifts) + shift),
            thresholds=thresholds,
            damped_from=float(f"{factor * self.damped_from:.5g}") if self.damping else 1,
        )

    @cached_property
    def softmax(self) -> Softmax:
        return Softmax(self.scales, self.shifts, self.damping, self.damped_from)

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


def leads(logits: Array) -> Array:
    """For each row, how far its best logit is above their mean."""
    return np.asarray(logits.max(axis=1) - logits.mean(axis=1))


def blocks(table: Array) -> Iterator[slice]:
    """Cuts the rows of a table into runs of about SCORES_A_BLOCK values."""
    size = max(SCORES_A_BLOCK // table.shape[1], 1)
    return (slice(start, start + size) for start in range(0, len(table), size))


def _unit(scores: Array, centred: bool) -> float:
    """What to divide scores by to bring them to an SVM's size for the priors. Log-likelihoods are far larger."""
    total = 0.0
    for rows in blocks(scores):
        centres = scores[rows].mean(axis=1, keepdims=True) if centred else 0
        total += float(np.abs(scores[rows] - centres).sum(dtype=float))
    return max(total / max(scores.size, 1) / 1.5, 1)


def smoothed(truth: Array, all_rows: int) -> Array:
    """Platt's smoothing of some rows' targets: a small, easy hold-out must not make everything 1.0."""
    doubt = 1 / (all_rows + 2)
    elsewhere = doubt / (truth.shape[1] - 1)
    return np.asarray(truth.astype(np.float32) * (1 - doubt - elsewhere) + elsewhere)


def temperature_derivatives(logits: Array, probabilities: Array, targets: Array) -> tuple[Array, Array]:
    """For each row, the slope and Gauss-Newton curvature of its log loss by the log of a factor on its logits."""
    centred = logits - np.einsum("ij,ij->i", probabilities, logits)[:, None]
    return -np.einsum("ij,ij->i", targets, centred), np.einsum("ij,ij,ij->i", probabilities, centred, centred)


def fit_softmax(scores: Array, truth: Array, weights: Array, shift: bool, spread: float = SHIFT_SPREAD) -> Calibration:
    """Temperature scaling by Newton's method: one temperature and, with `shift`, shifts of about `spread`."""
    labels = scores.shape[1]
    unit = _unit(scores, centred=True)
    weights = weights.astype(np.float32)
    scale = USUAL_SCALE
    shifts = np.zeros(labels)
    for _ in range(NEWTON_STEPS):
        slope = np.log(scale / USUAL_SCALE)
        curvature = 1.0
        shift_slopes = shifts / spread**2
        shift_curvatures = np.full(labels, 1 / spread**2)
        couplings = np.zeros(labels)  # the second derivatives by the scale and each shift
        softmax = Softmax(np.full(labels, scale), np.zeros(labels))
        for rows in blocks(scores):
            shifted = np.ascontiguousarray(scores[rows] / unit + shifts.astype(np.float32), np.float32)
            probabilities = softmax.probabilities(shifted)
            targets = smoothed(truth[rows], len(truth))
            slopes, curvatures = temperature_derivatives(shifted, probabilities, targets)
            slope += scale * (weights[rows] * slopes).sum(dtype=float)
            curvature += scale**2 * (weights[rows] * curvatures).sum(dtype=float)
            if shift:
                shift_slopes += scale * np.einsum("i,ij->j", weights[rows], probabilities - targets)
                variances = probabilities * (1 - probabilities)
                shift_curvatures += 2 * scale**2 * np.einsum("i,ij->j", weights[rows], variances)
                centred = shifted - np.einsum("ij,ij->i", probabilities, shifted)[:, None]
                couplings += scale**2 * np.einsum("i,ij,ij->j", weights[rows], probabilities, centred)
        # One joint step, by the Schur complement. Where a label's scores hardly vary, the scale and its shift do the
        # same job, and separate steps would overshoot by turns.
        ratios = couplings / shift_curvatures
        step = np.clip((slope - ratios @ shift_slopes) / max(curvature - ratios @ couplings, 1), -0.7, 0.7)
        step = min(step, np.log(scale / (LEAST_SCALE / 10)))
        scale *= np.exp(-step)
        shifts -= np.clip(shift_slopes / shift_curvatures - ratios * step, -0.2, 0.2)
    return Calibration(_rounded(np.full(labels, scale / unit)), _rounded(scale * shifts))


def fit_softmax_sparingly(scores: Array, truth: Array, weights: Array) -> Calibration:
    """Temperature scaling, with shifts only as large as the rows show to be needed (empirical Bayes).

    Shifts that fit chance would make a label's recall differ from seed to seed. Without shifts, each label's
    probabilities sum to more or less than its rows. The part of those gaps that exceeds chance gives their spread.
    """
    plain = fit_softmax(scores, truth, weights, shift=False)
    gaps, curvatures, variances = np.zeros((3, scores.shape[1]))
    for rows in blocks(scores):
        probabilities = plain.probabilities(scores[rows])
        doubts = probabilities * (1 - probabilities)
        gaps += np.einsum("i,ij->j", weights[rows], probabilities - truth[rows])
        curvatures += np.einsum("i,ij->j", weights[rows], doubts)
        variances += np.einsum("i,ij->j", weights[rows] ** 2, doubts)
    by_chance = variances.sum() + SHIFT_STANDARD_ERRORS * np.sqrt(2 * (variances**2).sum())
    excess = (gaps**2).sum() - by_chance
    if excess <= 0:
        return plain
    logits_per_unit = plain.scales[0] * _unit(scores, centred=True)
    spread = np.sqrt(excess / ((curvatures**2).sum() + 1e-12)) / logits_per_unit
    return fit_softmax(scores, truth, weights, shift=True, spread=min(spread, SHIFT_SPREAD))


def with_true_confidence(calibration: Calibration, scores: Array, truth: Array, weights: Array) -> Calibration:
    """Stretches a softmax so that the best label's probability is that of its being right (top-label calibration).

    The log loss of all labels also rewards ruling out the far ones, such as one star for a five-star review, and
    that leaves the best label too sure. This takes Gauss-Newton steps on the log loss of right against wrong.
    """
    log_factor = 0.0
    for _ in range(CONFIDENCE_STEPS):
        slopes, curvatures = confidence_derivatives(calibration.stretched(np.exp(log_factor)), scores, truth)
        slope = weights @ slopes + log_factor / CONFIDENCE_SPREAD**2
        curvature = weights @ curvatures + 1 / CONFIDENCE_SPREAD**2
        log_factor -= float(np.clip(slope / curvature, -0.3, 0.3))
    return calibration.stretched(np.exp(log_factor))


def confidence_derivatives(calibration: Calibration, scores: Array, truth: Array) -> tuple[Array, Array]:
    """As `temperature_derivatives`, for the log loss of the best label's being right or wrong."""
    slopes, curvatures = np.empty((2, len(scores)))
    for rows in blocks(scores):
        logits = calibration.logits(scores[rows])
        best = np.arange(len(logits)), logits.argmax(axis=1)
        gaps = logits[best][:, None] - logits
        odds = np.exp(-np.minimum(gaps, 80))  # of each other label against the best
        odds[best] = 0
        odds_of_wrong = odds.sum(axis=1)
        confidence = 1 / (1 + odds_of_wrong)
        mean_gap = np.einsum("ij,ij->i", odds, gaps) / odds_of_wrong  # the slope of the log-odds of being right
        slopes[rows] = (confidence - smoothed(truth[rows], len(truth))[best]) * mean_gap
        curvatures[rows] = confidence * (1 - confidence) * mean_gap**2
    return slopes, curvatures


def fit_sigmoids(scores: Array, truth: Array, weights: Array, each_label: bool) -> Calibration:
    """Platt scaling for each label, drawn towards that of all labels together, and thresholds.

    These maximise micro-F1 or, with `each_label`, every label's own F1.
    """
    positives, negatives = truth.sum(), (~truth).sum()
    targets = np.where(truth, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    unit = _unit(scores, centred=False)
    scores, weights = scores.astype(float) / unit, np.broadcast_to(weights[:, None], scores.shape)
    knee = float(np.quantile(scores, negatives / truth.size)) if truth.size else 0.0
    past_knee = np.maximum(scores - knee, 0)
    ones = np.ones_like(scores)
    # First one fit for all labels together, with every score as a row of a single column.
    pooled_inputs = [array.reshape(-1, 1) for array in (scores, past_knee, ones)]
    pooled_rows = pooled_inputs, targets.reshape(-1, 1), weights.reshape(-1, 1)
    scale, extra, shift = _logistic(*pooled_rows, [USUAL_SCALE, 0, 0], spread=3)[0]
    # Holding out one of a label's only rows takes away most of what was known of it, and its scores then seem useless.
    misled = scale < USUAL_SCALE and positives < THIN_POSITIVES_A_LABEL * scores.shape[1]
    if misled:
        scale, extra, shift = _logistic(*pooled_rows, [USUAL_SCALE, 0, 0], spread=np.array([0.01, 0.01, 3]))[0]
    bend = np.clip(-extra / scale, 0, 0.9)
    scores = scores - bend * past_knee
    scales, shifts = np.full(scores.shape[1], scale), np.full(scores.shape[1], shift)
    if not misled and (scores.shape[1] <= MANY_LABELS or positives >= POSITIVES_A_LABEL * scores.shape[1]):
        scales, shifts = _logistic([scores, ones], targets, weights, [scale, shift], spread=0.5).T
    bins = np.searchsorted(THRESHOLDS, _sigmoid(scores * scales + shifts), side="right")
    hits = _above_each_threshold(bins, weights * truth)
    chosen = _above_each_threshold(bins, weights)
    support = (weights * truth).sum(axis=0)
    best = np.full(scores.shape[1], _best_threshold(hits.sum(axis=1), chosen.sum(axis=1), support.sum()))
    if each_label:
        for label in np.flatnonzero(truth.sum(axis=0) >= 5):
            best[label] = _best_threshold(hits[:, label], chosen[:, label], support[label])
    knee, bend = _rounded(np.array([knee * unit, bend]))
    return Calibration(
        scales=_rounded(scales / unit), shifts=_rounded(shifts), thresholds=_rounded(best), knee=knee, bend=bend
    )


def recalibrated(old: Calibration, scores: Array, truth: Array) -> Calibration:
    """Stretches and shifts all log-odds alike, so the labels given, and their order of confidence, stay."""
    logits = np.empty(scores.shape, np.float32)
    for rows in blocks(scores):
        logits[rows] = old.logits(scores[rows])
    if old.thresholds is None:
        logits /= USUAL_SCALE  # so that the prior is to change nothing
        weights = np.ones(len(scores))
        factor = fit_softmax(logits, truth, weights, shift=False).scales[0] / USUAL_SCALE
        return with_true_confidence(old.stretched(factor), scores, truth, weights)
    column = logits.reshape(-1, 1)
    ones = np.broadcast_to(1.0, column.shape)
    factor, shift = _logistic([column, ones], truth.reshape(-1, 1), ones, [1, 0], spread=0.3)[0]
    return old.stretched(factor, shift)


def _logistic(inputs: list[Array], targets: Array, weights: Array, prior: list[float], spread: float | Array) -> Array:
    """A logistic regression for each column, by Newton's method. The first coefficient stays positive."""
    coefficients = np.zeros((targets.shape[1], len(inputs))) + prior
    for _ in range(NEWTON_STEPS):
        slopes = (coefficients - prior) / spread**2
        curvatures = np.tile(np.eye(len(inputs)) / spread**2, (len(coefficients), 1, 1))
        for rows in blocks(targets):
            x = np.stack([values[rows].T for values in inputs], axis=1)  # column, input, row
            probabilities = _sigmoid(np.einsum("ci,cir->cr", coefficients, x))
            errors = weights[rows].T * (probabilities - targets[rows].T)
            mass = weights[rows].T * probabilities * (1 - probabilities)
            slopes += np.einsum("cr,cir->ci", errors, x)
            curvatures += np.einsum("cir,cjr->cij", x * mass[:, None], x)
        steps = np.linalg.solve(curvatures, slopes[..., None])[..., 0]
        coefficients -= steps / np.maximum(np.abs(steps).max(axis=1, keepdims=True) / 2, 1)
        coefficients[:, 0] = np.maximum(coefficients[:, 0], LEAST_SCALE)
        if np.abs(steps).max() < NEWTON_TOLERANCE:
            break
    return coefficients


def _above_each_threshold(bins: Array, weights: Array) -> Array:
    """Thresholds by labels: the total weight of the rows at or above each threshold."""
    totals = np.zeros((len(THRESHOLDS) + 1, bins.shape[1]))
    np.add.at(totals, (bins, np.arange(bins.shape[1])), weights)
    return np.cumsum(totals[::-1], axis=0)[::-1][1:]


def _best_threshold(hits: Array, chosen: Array, support: float) -> float:
    """The threshold with the best F1, smoothed over its neighbours."""
    f1 = 2 * hits / np.maximum(chosen + support, 1e-9)
    smooth = np.convolve(np.pad(f1, 4, mode="edge"), np.ones(9) / 9, mode="valid")
    # The break-even point gives as many labels as there are; of several, it is the one nearest to a half.
    break_even = THRESHOLDS[np.lexsort([np.abs(THRESHOLDS - 0.5), np.abs(chosen - support)])[0]]
    # Leaving it must gain more than a few rows could by luck.
    return float(THRESHOLDS[np.argmax(smooth - np.abs(THRESHOLDS - break_even) * BREAK_EVEN_PULL / (support + 1))])


def _rounded(values: Array) -> list[float]:
    return [float(f"{value:.5g}") for value in values.tolist()]
