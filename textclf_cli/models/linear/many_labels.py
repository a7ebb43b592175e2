"""`--arch linear` for many labels: each label's SVM learns by itself, against its hard negatives.

Those are the few rows of other labels that it would claim. Most rows would never move its weights.
"""

from typing import Any

import numpy as np

from textclf_cli.core.arrays import Rows
from textclf_cli.models.linear.compression import compress_sparse
from textclf_cli.models.linear.csr import by_column, end_to_end, largest
from textclf_cli.models.linear.csr_kernel import Adder, inverted
from textclf_cli.models.linear.fit import Counts, Fit, Floats, Report
from textclf_cli.models.linear.label_sharing import best_share, neighbours_of
from textclf_cli.models.linear.scorer import LinearScorer
from textclf_cli.models.linear.solver_kernel import Solver

# Negatives for each of a label's rows, counting a few more than it has. Random ones teach it ordinary words.
RANDOM, HARD, MORE_ROWS = 8, 20, 20
SEARCHES, SEARCH_COLUMNS, POSTINGS_A_NEGATIVE = 3, 100, 25
SAMPLE_ROWS = 800
BYTES_A_WEIGHT, BYTES_A_POOL_TOKEN = 250, 100  # of --memory


class LabelLearner:
    def __init__(self, fit: Fit, solver: Solver) -> None:
        self.fit, self.solver, memory = fit, solver, fit.learner.job.runtime.memory
        rest, self.sample = np.split(fit.rows, [len(fit.rows) - min(len(fit.rows) // 10, SAMPLE_ROWS)])
        self.pool = rest[: np.searchsorted(np.cumsum(fit.data.lengths[rest]), memory // BYTES_A_POOL_TOKEN) + 1]
        self.postings = inverted(fit.reader, self.pool, (~fit.corpus.is_gram).view(np.uint8))
        self.duals, self.weights, self.last = solver.all_duals()[:, 0], fit.weights[:, 0], rest[-1]

    def learn(self, label: int, own: Rows) -> tuple[Counts, float, Floats]:
        """A label's weights and bias, and its scores for the sample, which it learns from only afterwards."""
        fit, size, early = self.fit, len(own) + MORE_ROWS, own[own <= self.last]
        self.solver.only, fit.bias[0] = label, -1
        telling = fit.count(early, fit.shares, once=True).columns
        telling = telling[~fit.corpus.is_gram[telling]]
        rows = self._visit(
            early, self.pool[fit.random.integers(len(self.pool), size=min(RANDOM * size, len(self.pool)))]
        )
        for _ in range(SEARCHES):
            rows = self._visit(early, rows, self._hard_negatives(telling, HARD * size))
        scores = fit.reader.add_up(self.sample, fit.weights)[:, 0] * fit.lengths[self.sample, 0] + fit.bias[0]
        rows = self._visit(own, rows, self.sample[scores > -1])
        columns = fit.count(rows, fit.shares, once=True).columns
        values = self.weights[columns]
        self.weights[columns] = self.duals[rows] = 0
        return Counts(columns, values), float(fit.bias[0]), scores

    def _visit(self, *parts: Rows) -> Rows:
        """One epoch. Returns the rows that have a part in the weights."""
        rows = np.sort(np.concatenate(parts))
        rows = rows[np.diff(rows, prepend=-1) != 0]
        self.solver.visit(self.fit.random.permutation(rows))
        return np.asarray(rows[self.duals[rows] != 0])

    def _hard_negatives(self, columns: Any, count: int) -> Rows:
        weights = self.weights[columns]
        strongest = largest(weights, SEARCH_COLUMNS)
        strongest = strongest[np.argsort(-weights[strongest], kind="stable")]
        places, sums = self.postings.add_up(columns[strongest], weights[strongest], POSTINGS_A_NEGATIVE * count)
        rows = self.pool[places]
        return np.asarray(rows[largest(sums * self.fit.lengths[rows, 0] * (self.duals[rows] == 0), count)])


def learn(fit: Fit, solver: Solver, report: Report) -> LinearScorer:
    learner, groups, task = LabelLearner(fit, solver), fit.rows_by_label(fit.rows), fit.data.task
    corpus, job, spreads = fit.corpus, fit.learner.job, np.sqrt(fit.frequencies)
    sizes = np.array([len(own) for own in groups])
    rooms = job.runtime.memory / BYTES_A_WEIGHT * (sizes / max(sizes.sum(), 1) + 1 / task.labels) / 2

    def trimmed(label: int, columns: Any, values: Floats) -> Counts:
        kept = largest(np.abs(values) * spreads[columns], int(rooms[label]))
        return Counts(columns[kept], values[kept])

    by_label, bias = [], np.zeros(task.labels, np.float32)
    scores, truth = np.zeros((task.labels, len(learner.sample)), np.float32), fit.data.labels.take(learner.sample).ids
    for label, own in enumerate(groups):
        weights, bias[label], scores[label] = learner.learn(label, own)
        by_label.append(trimmed(label, *weights))
        report(1 / task.labels)
    del learner
    neighbours = [] if task.multi_label else neighbours_of(by_label, fit.energies)
    if neighbours and (share := np.float32(best_share(scores, truth, neighbours))):
        adder = Adder(*end_to_end(by_label), len(corpus.keys))
        bias += share * np.array([shares @ (bias[others] + 1) for others, shares in neighbours])
        for label, (others, shares) in enumerate(neighbours):
            sums = adder.add_up(np.append(others, np.uint32(label)), np.append(share * shares, np.float32(1)))
            by_label[label] = trimmed(label, *sums)
        del adder
    turned = by_column(by_label, len(corpus.keys))
    by_label.clear()
    keys, rounded, steps, energies, counts, labels = compress_sparse(corpus, turned, fit.energies, fit.frequencies, job)
    table = keys, rounded, steps, energies, bias, counts, labels
    return LinearScorer(task, corpus.design, True, corpus.stop_keys, *table, coverage=corpus.coverage)
