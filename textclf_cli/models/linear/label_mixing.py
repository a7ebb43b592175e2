"""Mixes the labels' scores by a matrix that is chosen on held-out rows, and multiplied into the weights.

One-against-the-rest training pushes a label down on the texts of the labels most like it. That wastes what they have
in common, as two intents about refunds do, or four stars and five. Mixing gives it back, and costs nothing in use.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from textclf_cli.core.arrays import Array, Floats, Rows
from textclf_cli.data.labelled_rows import LabelledRows
from textclf_cli.models.architecture import Scores
from textclf_cli.models.linear.compression import from_bfloat16
from textclf_cli.models.linear.compression_kernel import quantize
from textclf_cli.models.linear.scorer import LinearScorer

LEAST_ROWS, LEAST_ERRORS = 100, 10  # held out
STRENGTHS = (0.15, 0.3, 0.6, 1.2, 2.5)  # what a label borrows from another, as a multiple of their correlation
# Discriminant analysis fits a number for each pair of labels, so it needs few labels and many rows.
MOST_DISCRIMINATED_LABELS, LEAST_ROWS_A_LABEL = 12, 20
FOLDS, RIDGE = 5, 0.3
LEAST_STANDARD_ERRORS = 1.3  # by which a mixing must beat none
WEIGHTS_A_BLOCK = 1 << 18


class Mixing(NamedTuple):
    """Turns scores into `scores @ matrix + offset`."""

    matrix: Floats
    offset: Floats

    def apply(self, scores: Floats) -> Floats:
        return np.asarray(scores @ self.matrix + self.offset)

    def fold_into(self, scorer: LinearScorer) -> LinearScorer:
        """A model of the same size whose scores are those of a dense one, mixed."""
        weights, scales = np.empty_like(scorer.weights), np.empty_like(scorer.quantization_scales)
        labels = len(self.matrix)
        size = WEIGHTS_A_BLOCK // labels
        for start in range(0, len(weights), size):
            part = slice(start, start + size)
            block = (scorer.weights[part] * from_bfloat16(scorer.quantization_scales[part])[:, None]) @ self.matrix
            weights[part], scales[part] = quantize(block, np.arange(len(block)), labels)
        return replace(scorer, weights=weights, quantization_scales=scales, bias=self.apply(scorer.bias))


class Candidate(NamedTuple):
    """A mixing, and what it makes of the held-out scores. One that learns from their labels is cross-validated."""

    mixing: Mixing
    scores: Floats


def can_mix(scorer: LinearScorer, data: LabelledRows) -> bool:
    """Whether the model is dense and has three or more exclusive labels. Soft targets already say which are alike."""
    exclusive = not data.task.multi_label and data.task.labels > 2
    return exclusive and scorer.sizes is None and data.soft is None and data.numbers is None


def mix_labels(scorer: LinearScorer, scores: Scores, held_out: LabelledRows) -> tuple[LinearScorer, Scores]:
    """The model and its held-out scores, both mixed if that clearly gets more of those rows right."""
    labels = held_out.labels.ids
    rows = np.flatnonzero((scores.known > 0) & (labels < scorer.task.labels))
    best = best_candidate(scores.values[rows], labels[rows].astype(np.int64), held_out.weights[rows])
    if best is None:
        return scorer, scores
    values = best.mixing.apply(scores.values)
    values[rows] = best.scores
    return best.mixing.fold_into(scorer), scores._replace(values=values)


def best_candidate(scores: Floats, labels: Rows, weights: Floats) -> Candidate | None:
    """The candidate with the largest gain in accuracy that luck does not explain, if there is one."""
    if len(labels) < LEAST_ROWS or np.count_nonzero(scores.argmax(axis=1) != labels) < LEAST_ERRORS:
        return None
    before = _soft_hits(scores, labels)
    best, best_gain = None, 0.0
    for candidate in _candidates(scores, labels, weights):
        gains = weights * (_soft_hits(candidate.scores, labels) - before)
        sure_gain = gains.mean() - LEAST_STANDARD_ERRORS * gains.std() / np.sqrt(len(gains))
        if sure_gain > best_gain:
            best, best_gain = candidate, sure_gain
    return best


def _soft_hits(scores: Floats, labels: Rows) -> Floats:
    """For each row, 1 if it is clearly right and 0 if clearly wrong. A close call is in between, which cuts noise."""
    own = np.arange(len(labels)), labels
    others = scores.copy()
    others[own] = -np.inf
    margins = scores[own] - others.max(axis=1)
    close_share = min(0.01 + 0.6 * (margins <= 0).mean(), 0.2)  # the fewer the errors, the fewer calls are close
    close_margin = np.quantile(np.abs(margins), close_share) + 1e-6
    return np.asarray((1 + np.tanh(margins / close_margin)) / 2)


def _candidates(scores: Floats, labels: Rows, weights: Floats) -> Iterator[Candidate]:
    """Borrowing from similar labels at each strength, and then linear discriminant analysis."""
    count = scores.shape[1]
    similarities = _similarities(_centred(scores))
    for strength in STRENGTHS:
        mixing = _borrowing(scores, strength * similarities)
        yield Candidate(mixing, mixing.apply(scores))

    if count <= MOST_DISCRIMINATED_LABELS and np.bincount(labels, minlength=count).min() >= LEAST_ROWS_A_LABEL:
        fold_of = np.argsort(np.argsort(labels, kind="stable")) % FOLDS  # deals out each label's rows in turn
        mixed = np.empty_like(scores)
        for fold in range(FOLDS):
            rest = fold_of != fold
            mixed[~rest] = _discriminant(scores[rest], labels[rest], weights[rest]).apply(scores[~rest])
        yield Candidate(_discriminant(scores, labels, weights), mixed)


def _centred(values: Array) -> Array:
    """Each row less its mean, which a softmax ignores."""
    return np.asarray(values - values.mean(axis=-1, keepdims=True))


def _similarities(centred: Floats) -> Array:
    """Labels by labels: how much their scores rise and fall together, from 0 to 1, with zeros on the diagonal."""
    count = centred.shape[1]
    covariances = np.cov(centred, rowvar=False)
    deviations = np.sqrt(np.diag(covariances)) + 1e-9
    correlations = covariances / np.outer(deviations, deviations)
    similarities = (correlations * (count - 1) + 1) / count  # centring gives unrelated labels -1 / (count - 1)
    np.fill_diagonal(similarities, 0)
    return np.asarray(similarities.clip(0))


def _borrowing(scores: Floats, shares: Array) -> Mixing:
    """Adds to each label these shares of how far the others are above their means. Every label keeps its mean."""
    matrix = np.eye(len(shares)) + shares
    matrix /= np.linalg.norm(matrix, axis=0)  # lest a label with many neighbours outshout the others
    means = _centred(scores).mean(axis=0)
    return _like(scores, matrix, means - means @ matrix)


def _discriminant(scores: Floats, labels: Rows, weights: Floats) -> Mixing:
    """Linear discriminant analysis: each label's scores are taken for a Gaussian, and all have one covariance."""
    centred, count = _centred(scores), scores.shape[1]
    members = np.eye(count)[labels] * weights[:, None]
    sizes = members.sum(axis=0)
    overall = np.average(centred, axis=0, weights=weights)
    means = members.T @ centred / sizes[:, None] - overall
    covariance = np.cov(centred - means[labels], rowvar=False, aweights=weights)
    covariance += np.eye(count) * (RIDGE * np.trace(covariance) / count + 1e-9)
    matrix = np.linalg.solve(covariance, means.T)
    return _like(scores, matrix, np.log(sizes) - (means.T * matrix).sum(axis=0) / 2 - overall @ matrix)


def _like(scores: Floats, matrix: Array, offset: Array) -> Mixing:
    """The mixing of centred scores by a matrix and offset, scaled to keep their spread, which calibration expects."""
    matrix, offset = _centred(matrix - matrix.mean(axis=0)), _centred(offset)
    factor = _centred(scores).std() / ((scores @ matrix.astype(np.float32) + offset).std() + 1e-9)
    return Mixing((factor * matrix).astype(np.float32), (factor * offset).astype(np.float32))
