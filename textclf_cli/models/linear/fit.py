"""What the linear architectures share in training: the corpus, and the state of one fit on it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.models.architecture import Job, Rows
from textclf_cli.models.linear.compression import compress
from textclf_cli.models.linear.corpus import build_corpus
from textclf_cli.models.linear.rows_kernel import RowReader
from textclf_cli.models.linear.scorer import LinearScorer, for_each_label, outputs, say_if_not_on_cpu
from textclf_cli.models.linear.settings import FeatureSettings
from textclf_cli.models.linear.solver_kernel import Solver
from textclf_cli.records.parallel import slices

BLOCK_TOKENS = 1 << 17
Floats = NDArray[np.float32]
Report = Callable[[float], None]


class Counts(NamedTuple):
    columns: NDArray[np.uint32]
    counts: Floats


class LinearLearner:
    cheap = True
    may_shift = False

    def __init__(self, job: Job, settings: FeatureSettings, positional: bool = False) -> None:
        say_if_not_on_cpu(job.runtime)
        self.job, self.data, self.features = job, job.data, settings
        self.corpus = build_corpus(job.data, settings, positional, job.runtime)
        self.facts: dict[str, Any] = {}


class Fit:
    """Weights in the making, for some of the rows. They are kept multiplied by each column's scale."""

    def __init__(self, learner: LinearLearner, rows: Rows, shares: Floats | None = None) -> None:
        self.learner, self.data, self.corpus, self.rows = learner, learner.data, learner.corpus, rows
        self.reader = RowReader(self.corpus)
        self.random = np.random.default_rng(learner.job.seed)
        self.shares = np.ones(len(self.data.inputs), np.float32) if shares is None else shares  # of a row, in counts
        self.frequencies = np.zeros(len(self.corpus.keys), np.float32)  # in how many rows each column occurs
        count = outputs(self.data.task)
        self.weights = np.zeros((len(self.frequencies), 1 if count == 1 else count + -count % 4), np.float32)
        self.bias = np.zeros(count, np.float32)

    def count_by_label(self, weights: Floats, once: bool) -> list[Counts]:
        labels = self.data.labels.take(self.rows)
        bounds = np.cumsum(np.bincount(labels.ids, minlength=self.data.task.labels))[:-1]
        groups = np.split(self.rows[labels.owners[np.argsort(labels.ids, kind="stable")]], bounds)
        return [Counts(*self.reader.count(group, weights, once)) for group in groups]

    def count_rows(self, by_label: list[Counts] | None = None) -> None:
        """Fills in `frequencies`, from counts by label if there are some that add up to them."""
        usable = by_label if by_label and not self.data.task.multi_label else None
        for columns, counts in usable or [Counts(*self.reader.count(self.rows, self.shares, True))]:
            self.frequencies[columns] += counts

    def idf(self, smoothing: float = 1) -> Floats:
        return np.asarray(np.log((len(self.rows) + smoothing) / (self.frequencies + smoothing)) + 1)

    def scale(self, scales: Floats, normalised: bool, rows: Rows | None = None) -> None:
        """Sets what one occurrence of each column is worth. A column in too few rows is worth nothing."""
        self.normalised = normalised
        self.energies: Floats = scales * scales * (self.frequencies > self.corpus.least_rows - 1)
        words = self.corpus.words
        totals = np.concatenate([[0], np.cumsum(self.energies[words.items[:-1]], dtype=float)])
        of_entries = np.concatenate([self.energies, np.diff(totals[words.starts]).astype(np.float32)])
        self.lengths: Floats = self.reader.measure(self.rows if rows is None else rows, of_entries, normalised)

    def scale_as_asked(self, rows: Rows | None = None) -> None:
        self.count_rows()
        tfidf = self.learner.features.values == "tfidf"
        self.scale(self.idf() if tfidf else np.ones_like(self.frequencies), tfidf, rows)

    def scores(self, rows: Rows) -> Floats:
        sums = self.reader.add_up(rows, self.weights)[:, : len(self.bias)]
        return for_each_label(self.data.task, sums * self.lengths[rows, :1] + self.bias)

    def epoch(self, solver: Solver, rows: Rows, report: Report, share: float) -> float:
        """The rows are shuffled already, so reordering blocks, and rows within a block, is enough."""
        blocks, movement = slices(self.data.lengths[rows], BLOCK_TOKENS), 0.0
        for index in self.random.permutation(len(blocks)):
            movement += solver.visit(self.random.permutation(rows[blocks[index]]))
            report(share / len(blocks))
        return movement

    def finish(self) -> LinearScorer:
        """Spoils the weights."""
        rows = compress(self.corpus, self.weights, self.energies, self.frequencies, len(self.bias), self.learner.job)
        return LinearScorer(
            self.data.task, self.corpus.design, self.normalised, self.corpus.stop_keys, *rows, self.bias
        )
