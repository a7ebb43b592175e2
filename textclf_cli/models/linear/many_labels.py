"""`--arch linear` for many labels: one-against-the-rest SVMs with sparse weights, trained by hard negative mining.

A label's hard negatives are the few rows of other labels that it would claim. Most rows would never move its weights.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Floats, Rows
from textclf_cli.models.linear.compression import sparse_scorer
from textclf_cli.models.linear.fit import DualAscent, Fit
from textclf_cli.models.linear.label_sharing import best_strength, nearest_labels, profile_of
from textclf_cli.models.linear.learner import Report
from textclf_cli.models.linear.scorer import LinearScorer
from textclf_cli.models.linear.sparse_kernel import RowAdder, invert
from textclf_cli.models.linear.sparse_vectors import SparseVector, as_columns, as_rows, top_k

# Negatives for each of a label's rows, counting a few more than it has. Random ones teach it ordinary words.
RANDOM_NEGATIVES, HARD_NEGATIVES, EXTRA_ROWS = 8, 12, 10
SEARCHES, SEARCH_COLUMNS, POSTINGS_PER_NEGATIVE = 2, 100, 25
SAMPLE_ROWS = 800
WEIGHTS_PER_ROW = 400  # that a label keeps; the rest are the tiny ones of its negatives' rare features
TOLERANCE = 0.15  # negatives that are barely inside the margin are many, and each would add all its features
BYTES_PER_WEIGHT, BYTES_PER_POOL_TOKEN = 250, 100  # of --memory


class LabelModel(NamedTuple):
    weights: SparseVector
    bias: float
    # Both are from before it learned from the sample, which would otherwise make borrowing look better than it is.
    sample_scores: Floats
    profile: SparseVector


class LabelTrainer:
    """Trains one label at a time in a fit with a single output, which it clears afterwards.

    The last rows are a validation sample. Negatives come from a pool of the others, which has an inverted index.
    """

    def __init__(self, fit: Fit, ascent: DualAscent) -> None:
        self.fit, self.subset = fit, fit.subset
        self.solver, self.random = ascent.solver, ascent.random
        self.weights, self.duals = fit.weights.matrix[:, 0], ascent.duals[:, 0]
        self.solver.tolerance = TOLERANCE
        self.is_subword = self.subset.corpus.is_subword

        rows = self.subset.rows
        rest, self.sample = np.split(rows, [len(rows) - min(len(rows) // 10, SAMPLE_ROWS)])
        self.last_before_sample = rest[-1]
        pool_tokens = self.subset.job.runtime.memory // BYTES_PER_POOL_TOKEN
        self.pool = rest[: np.searchsorted(np.cumsum(self.subset.data.lengths[rest]), pool_tokens) + 1]
        postings = invert(self.subset.reader, self.pool, (~self.is_subword).view(np.uint8))
        self.index = RowAdder(postings, len(self.pool))

    def train(self, label: int, positives: Rows) -> LabelModel:
        """Learns against random negatives, then hard ones, and last against those of the sample that it claims."""
        self.solver.first_label = label
        self.fit.weights.bias[0] = -1
        size = len(positives) + EXTRA_ROWS
        early_positives = positives[positives <= self.last_before_sample]
        own_columns = self._columns_in(early_positives)
        query_columns = own_columns[~self.is_subword[own_columns]]

        drawn = self.random.integers(len(self.pool), size=min(RANDOM_NEGATIVES * size, len(self.pool)))
        support = self._epoch(early_positives, self.pool[drawn])
        for _ in range(SEARCHES):
            support = self._epoch(early_positives, support, self._hard_negatives(query_columns, HARD_NEGATIVES * size))
        sample_scores = self.fit.output_scores(self.sample)[:, 0]
        own_weights = SparseVector(own_columns, self.weights[own_columns])
        profile = profile_of(own_weights, self.fit.weights.scaling.squared_scales)
        support = self._epoch(positives, support, self.sample[sample_scores > -1])

        columns = self._columns_in(support)
        weights = SparseVector(columns, self.weights[columns])
        self.weights[columns] = 0
        self.duals[support] = 0
        self.subset.corpus.spill.release()
        return LabelModel(weights, float(self.fit.weights.bias[0]), sample_scores, profile)

    def _columns_in(self, rows: Rows) -> NDArray[np.uint32]:
        return np.asarray(self.subset.reader.distinct(rows))

    def _epoch(self, *parts: Rows) -> Rows:
        """Visits each of these rows once, and returns the support vectors among them."""
        rows = np.sort(np.concatenate(parts))
        rows = np.concatenate([rows[:1], rows[1:][rows[1:] != rows[:-1]]])
        self.solver.visit(self.random.permutation(rows))
        return np.asarray(rows[self.duals[rows] != 0])

    def _hard_negatives(self, columns: NDArray[np.uint32], count: int) -> Rows:
        """The rows of the pool that the strongest of these columns score highest, support vectors aside."""
        weights = self.weights[columns]
        strongest = top_k(weights, SEARCH_COLUMNS)
        strongest = strongest[np.argsort(-weights[strongest], kind="stable")]
        found, sums = self.index.weighted_sum(columns[strongest], weights[strongest], POSTINGS_PER_NEGATIVE * count)
        rows = self.pool[found]
        scores = sums * self.fit.inverse_norms[rows] * (self.duals[rows] == 0)
        return np.asarray(rows[top_k(scores, count)])


def train_sparse(fit: Fit, ascent: DualAscent, report: Report) -> LinearScorer:
    """Trains every label, lets similar labels borrow each other's weights if that helps, and compresses the result."""
    subset, scaling = fit.subset, fit.weights.scaling
    job, corpus, task = subset.job, subset.corpus, subset.data.task
    trainer = LabelTrainer(fit, ascent)
    groups = subset.group_by_label(subset.rows)

    # Half the memory for weights is divided by the labels' sizes, and half equally.
    sizes = np.array([len(group) for group in groups])
    max_weights = job.runtime.memory / BYTES_PER_WEIGHT * (sizes / max(sizes.sum(), 1) + 1 / task.labels) / 2
    max_weights = np.minimum(max_weights, WEIGHTS_PER_ROW * (sizes + EXTRA_ROWS))
    root_frequencies = np.sqrt(scaling.frequencies)

    def pruned(label: int, weights: SparseVector) -> SparseVector:
        return weights.take(top_k(np.abs(weights.values) * root_frequencies[weights.ids], int(max_weights[label])))

    by_label, profiles = [], []
    bias = np.zeros(task.labels, np.float32)
    sample_scores = np.zeros((task.labels, len(trainer.sample)), np.float32)
    sample_labels = subset.data.labels.take(trainer.sample).ids
    for label, positives in enumerate(groups):
        model = trainer.train(label, positives)
        by_label.append(pruned(label, model.weights))
        profiles.append(model.profile)
        bias[label] = model.bias
        sample_scores[label] = model.sample_scores
        report(1 / task.labels)
    del trainer  # each step from here on frees what the next does not need

    if not task.multi_label:
        neighbours = nearest_labels(profiles, len(corpus.keys))
        strength = np.float32(best_strength(sample_scores, sample_labels, neighbours))
        if strength:
            adder = RowAdder(as_rows(by_label), len(corpus.keys))
            bias += strength * np.array([mixture @ (bias[others] + 1) for others, mixture in neighbours])
            for label, (others, mixture) in enumerate(neighbours):
                labels, factors = np.append(others, np.uint32(label)), np.append(strength * mixture, np.float32(1))
                by_label[label] = pruned(label, SparseVector(*adder.weighted_sum(labels, factors)))
            del adder

    by_feature = as_columns(by_label, len(corpus.keys))
    by_label.clear()
    return sparse_scorer(job, corpus, by_feature, bias, scaling)
