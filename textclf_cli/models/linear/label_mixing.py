"""Mixes the labels' scores by a matrix that is chosen on held-out rows, and multiplied into the weights.

One-against-the-rest training pushes a label down on the texts of the labels most like it. That wastes what they have
in common, as two intents about refunds do, or four stars and five. Mixing gives it back, and costs nothing in use.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from textclf_cli.core.arrays import Array, Floats, Rows
from textclf_cli.data.labelled_rows import LabelledRows
from textclf_cli.models.architecture import Scorer
from textclf_cli.models.linear.compression import from_bfloat16
from textclf_cli.models.linear.compression_kernel import quantize
from textclf_cli.models.linear.scorer import LinearScorer

MOST_LABELS = 256  # time and memory grow with their square
LEAST_ROWS, LEAST_ERRORS = 400, 10  # held out; a choice made on fewer would flatter their score
SAMPLE_ROWS = 2000  # of those learned, to compare the labels by
# What a label borrows from another, as a multiple of their correlation. Past 1, two close labels could swap places.
STRENGTHS = (0.15, 0.3, 0.6)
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
        return np.asarray(_product(scores, self.matrix) + self.offset, np.float32)

    def fold_into(self, scorer: LinearScorer) -> LinearScorer:
        """A model of the same size whose scores are those of a dense one, mixed."""
        weights, scales = np.empty_like(scorer.weights), np.empty_like(scorer.quantization_scales)
        labels = len(self.matrix)
        size = WEIGHTS_A_BLOCK // labels
        for start in range(0, len(weights), size):
            part = slice(start, start + size)
            block = _product(scorer.weights[part], self.matrix).astype(np.float32)
            block *= from_bfloat16(scorer.quantization_scales[part])[:, None]
            weights[part], scales[part] = quantize(block, np.arange(len(block)), labels)
        return replace(scorer, weights=weights, quantization_scales=scales, bias=self.apply(scorer.bias))


class Likeness(NamedTuple):
    """How alike one fit finds the labels, judging by its scores for rows that it learned.

    Each fit has its own. Another fit's would give a held-out row's label away, since that fit learned the row.
    """

    similarities: Array  # labels by labels: how much their scores rise together, from 0 to 1; zeros on the diagonal
    means: Array  # of the centred scores

    @classmethod
    def of(cls, scores: Floats) -> "Likeness":
        centred, count = _centred(scores), scores.shape[1]
        means = centred.mean(axis=0)
        covariances = _product((centred - means).T, centred - means) / len(scores)
        deviations = np.sqrt(np.diag(covariances)) + 1e-9
        correlations = covariances / np.outer(deviations, deviations)
        similarities = (correlations * (count - 1) + 1) / count  # centring gives unrelated labels -1 / (count - 1)
        np.fill_diagonal(similarities, 0)
        return cls(similarities.clip(0), means)

    def borrowing(self, strength: float) -> Mixing:
        """Adds to each label a share of how far similar labels are above their means. Every label keeps its mean."""
        matrix = np.eye(len(self.means)) + strength * self.similarities
        matrix /= np.linalg.norm(matrix, axis=0)  # lest a label with many neighbours outshout the others
        return _of_centred_scores(matrix, self.means - _product(self.means, matrix))


class FitScores(NamedTuple):
    """One fit's scores for the rows that it held out, which may be none."""

    values: Floats
    likeness: Likeness


class Candidate(NamedTuple):
    """A mixing for the first fit, and all the held-out scores as mixed without knowledge of their labels."""

    mixing: Mixing
    scores: Floats


def can_mix(data: LabelledRows) -> bool:
    """Whether the rows have three or more exclusive labels. Soft targets say by themselves which are alike."""
    is_exclusive = not data.task.multi_label and data.soft is None and data.numbers is None
    return is_exclusive and 2 < data.task.labels <= MOST_LABELS


def likeness_of(scorer: Scorer, data: LabelledRows, learned: Rows) -> Likeness | None:
    """The likeness of the labels by a fit to these rows, or None unless its weights are linear and dense."""
    if not isinstance(scorer, LinearScorer) or scorer.sizes is not None:
        return None
    sample = learned[:: len(learned) // SAMPLE_ROWS + 1]
    return Likeness.of(scorer.scores(data.inputs.take(sample)).values)


def best_candidate(fits: list[FitScores], rows: Rows, labels: Rows, weights: Floats) -> Candidate | None:
    """The candidate with the largest gain in accuracy that luck does not explain, if there is one.

    It is judged on `rows`, which number the fits' rows end to end, and have these labels and weights.
    """
    scores = np.concatenate([fit.values for fit in fits])
    if len(rows) < LEAST_ROWS or np.count_nonzero(scores[rows].argmax(axis=1) != labels) < LEAST_ERRORS:
        return None
    before = _soft_hits(scores[rows], labels)
    best, best_gain = None, 0.0
    for candidate in chain(_borrowings(fits), _discriminants(scores, rows, labels, weights)):
        gains = weights * (_soft_hits(candidate.scores[rows], labels) - before)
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


def _borrowings(fits: list[FitScores]) -> Iterator[Candidate]:
    """Borrowing from similar labels, at each strength."""
    for strength in STRENGTHS:
        mixings = [fit.likeness.borrowing(strength) for fit in fits]
        mixed = [mixing.apply(fit.values) for mixing, fit in zip(mixings, fits, strict=True)]
        yield Candidate(mixings[0], np.concatenate(mixed))


def _discriminants(scores: Floats, rows: Rows, labels: Rows, weights: Floats) -> Iterator[Candidate]:
    """Linear discriminant analysis, cross-validated, if there are enough rows for it."""
    count = scores.shape[1]
    if count > MOST_DISCRIMINATED_LABELS or np.bincount(labels, minlength=count).min() < LEAST_ROWS_A_LABEL:
        return
    mixing = _discriminant(scores[rows], labels, weights)
    if np.trace(mixing.matrix) <= 0:  # held-out scores were wrong by chance, and it would turn the model upside down
        return
    mixed = mixing.apply(scores)
    fold_of = np.argsort(np.argsort(labels, kind="stable")) % FOLDS  # deals out each label's rows in turn
    for fold in range(FOLDS):
        rest, held = fold_of != fold, rows[fold_of == fold]
        mixed[held] = _discriminant(scores[rows[rest]], labels[rest], weights[rest]).apply(scores[held])
    yield Candidate(mixing, mixed)


def _discriminant(scores: Floats, labels: Rows, weights: Floats) -> Mixing:
    """Linear discriminant analysis: each label's scores are taken for a Gaussian, and all have one covariance."""
    centred, count = _centred(scores), scores.shape[1]
    members = np.eye(count)[labels] * weights[:, None]
    sizes = members.sum(axis=0)
    overall = np.average(centred, axis=0, weights=weights)
    means = np.einsum("ij,ik->jk", members, centred) / sizes[:, None] - overall
    residuals = centred - overall - means[labels]
    covariance = np.einsum("ij,ik->jk", residuals * weights[:, None], residuals) / sizes.sum()
    covariance += np.eye(count) * (RIDGE * np.trace(covariance) / count + 1e-9)
    matrix = np.linalg.solve(covariance, means.T)
    offset = np.log(sizes) - (means.T * matrix).sum(axis=0) / 2 - overall @ matrix
    spread = _centred(_product(centred, matrix) + offset).std()
    factor = centred.std() / (spread + 1e-9)  # calibration expects the old spread
    return _of_centred_scores(factor * matrix, factor * offset)


def _of_centred_scores(matrix: Array, offset: Array) -> Mixing:
    """The mixing that centres scores, applies this matrix and offset, and centres the result."""
    return Mixing(_centred(matrix - matrix.mean(axis=0)).astype(np.float32), _centred(offset).astype(np.float32))


def _product(left: Array, right: Array) -> Array:
    """`left @ right` to about six digits, and the same to the last bit on any number of cores.

    BLAS adds in an order that depends on its threads. With both sides rounded to so few bits, no sum is rounded.
    """
    bits = (53 - len(right).bit_length()) // 2
    return np.asarray(_with_bits(left, bits) @ _with_bits(right, bits))


def _with_bits(values: Array, bits: int) -> Array:
    """The values in float64, as multiples of one power of two, none of which needs more than so many bits."""
    result = values.astype(float)
    if values.dtype != np.int8:
        step = 2.0 ** (int(np.frexp(np.abs(values).max(initial=0))[1]) - bits)
        result /= step
        np.rint(result, out=result)
        result *= step
    return result


def _centred(values: Array) -> Array:
    """Each row less its mean, which a softmax ignores."""
    return np.asarray(values - values.mean(axis=-1, keepdims=True))
