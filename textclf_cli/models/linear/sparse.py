"""`--arch linear` for many labels: each label's SVM learns by itself, against its hard negatives.

Those are the few rows of other labels that it would claim. Most rows would never move its weights.
"""

from typing import Any

import numpy as np

from textclf_cli.models.architecture import Rows
from textclf_cli.models.linear.compression import SparseWeights, compress_sparse
from textclf_cli.models.linear.fit import Counts, Fit, Report
from textclf_cli.models.linear.postings_kernel import Postings
from textclf_cli.models.linear.scorer import LinearScorer
from textclf_cli.models.linear.solver_kernel import Solver

# For each of a label's rows, and besides. Random negatives teach it what ordinary words are worth.
RANDOM, HARD, LEAST = 8, 20, 20
SEARCHES, LAST_EPOCHS = 3, 1
SEARCH_COLUMNS, POSTINGS_A_NEGATIVE = 100, 25
BYTES_A_WEIGHT, BYTES_A_POOL_TOKEN = 160, 100  # of --memory


class LabelLearner:
    def __init__(self, fit: Fit, solver: Solver) -> None:
        self.fit, self.solver, memory = fit, solver, fit.learner.job.runtime.memory
        self.pool = fit.rows[: np.searchsorted(np.cumsum(fit.data.lengths[fit.rows]), memory // BYTES_A_POOL_TOKEN) + 1]
        self.postings = Postings(fit.reader, self.pool, (~fit.corpus.is_gram).view(np.uint8))
        self.duals, self.weights, self.spreads = solver.all_duals()[:, 0], fit.weights[:, 0], np.sqrt(fit.frequencies)

    def learn(self, label: int, own: Rows, most: int) -> tuple[Counts, float]:
        """A label's `most` important weights, and its bias."""
        fit, size = self.fit, len(own) + LEAST
        self.solver.only, fit.bias[0] = label, -1
        telling = fit.count(own, fit.shares, once=True).columns
        telling = telling[~fit.corpus.is_gram[telling]]
        rows = self._visit(own, self.pool[fit.random.integers(len(self.pool), size=min(RANDOM * size, len(self.pool)))])
        for _ in range(SEARCHES):
            rows = self._visit(own, rows, self._hard_negatives(telling, HARD * size))
        for _ in range(LAST_EPOCHS):
            rows = self._visit(own, rows)
        columns = fit.count(rows, fit.shares, once=True).columns
        values = self.weights[columns]
        self.weights[columns] = self.duals[rows] = 0
        kept = _largest(np.abs(values) * self.spreads[columns], most)
        return Counts(columns[kept], values[kept]), float(fit.bias[0])

    def _visit(self, *parts: Rows) -> Rows:
        """One epoch. Returns the rows that have a part in the weights."""
        rows = np.sort(np.concatenate(parts))
        rows = rows[np.diff(rows, prepend=-1) != 0]
        self.solver.visit(self.fit.random.permutation(rows))
        return np.asarray(rows[self.duals[rows] != 0])

    def _hard_negatives(self, columns: Any, count: int) -> Rows:
        weights = self.weights[columns]
        strongest = _largest(weights, SEARCH_COLUMNS)
        strongest = strongest[np.argsort(-weights[strongest], kind="stable")]
        places, sums = self.postings.add_up(columns[strongest], weights[strongest], POSTINGS_A_NEGATIVE * count)
        rows = self.pool[places]
        return np.asarray(rows[_largest(sums * self.fit.lengths[rows, 0] * (self.duals[rows] == 0), count)])


def _largest(values: Any, count: int) -> Rows:
    return np.argpartition(-values, count)[:count] if len(values) > count else np.arange(len(values))


def learn(fit: Fit, solver: Solver, report: Report) -> LinearScorer:
    learner, groups, task = LabelLearner(fit, solver), fit.rows_by_label(fit.rows), fit.data.task
    room, total = fit.learner.job.runtime.memory // BYTES_A_WEIGHT, max(sum(map(len, groups)), 1)
    by_label, bias = [], np.zeros(task.labels, np.float32)
    for label, own in enumerate(groups):
        weights, bias[label] = learner.learn(label, own, int(room * (len(own) / total + 1 / task.labels) / 2))
        by_label.append(weights)
        report(1 / task.labels)
    del learner
    corpus, job = fit.corpus, fit.learner.job
    keys, rounded, steps, energies, sizes, labels = compress_sparse(
        corpus, _by_column(by_label, len(corpus.keys)), fit.energies, fit.frequencies, job
    )
    return LinearScorer(
        task, corpus.design, True, corpus.stop_keys, keys, rounded, steps, energies, bias, sizes, labels
    )


def _by_column(by_label: list[Counts], count: int) -> SparseWeights:
    """Consumes the list."""
    sizes = np.zeros(count, np.int64)
    for columns, _ in by_label:
        sizes[columns] += 1
    starts = np.concatenate([[0], np.cumsum(sizes)])
    weights = SparseWeights(starts, np.zeros(starts[-1], np.uint16), np.zeros(starts[-1], np.float32))
    free = starts[:-1].copy()
    for label, (columns, values) in enumerate(by_label):
        weights.labels[free[columns]], weights.values[free[columns]] = label, values
        free[columns] += 1
    by_label.clear()
    return weights
