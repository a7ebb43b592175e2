"""What the linear architectures share in training: the corpus, and the state of one fit on it."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Rows
from textclf_cli.core.spill import SpillArray
from textclf_cli.core.threads import slices
from textclf_cli.models.architecture import Job
from textclf_cli.models.linear.compression import compress
from textclf_cli.models.linear.corpus import build_corpus
from textclf_cli.models.linear.rows_kernel import RowReader
from textclf_cli.models.linear.scorer import LinearScorer, for_each_label, outputs, say_if_not_on_cpu
from textclf_cli.models.linear.settings import FeatureSettings
from textclf_cli.models.linear.solver_kernel import Solver

BLOCK_TOKENS = 1 << 17
BYTES_A_COLUMN = 80  # in a fit, besides the weights
BYTES_A_STRETCH_TOKEN = 250  # of --memory
Floats = NDArray[np.float32]
Report = Callable[[float], None]


class Counts(NamedTuple):
    columns: NDArray[np.uint32]
    counts: Floats


NO_COUNTS = Counts(np.zeros(0, np.uint32), np.zeros(0, np.float32))


class LinearLearner:
    cross_validates = True
    may_shift = shares_work = False

    def __init__(self, job: Job, settings: FeatureSettings, positional: bool = False, sparse: bool = False) -> None:
        say_if_not_on_cpu(job.runtime)
        self.job, self.data, self.features, self.sparse = job, job.data, settings, sparse
        self.corpus = build_corpus(job.data, settings, positional, sparse, job.runtime)
        self.facts: dict[str, Any] = {}
        each = len(self.corpus.keys) * (BYTES_A_COLUMN + 4 * outputs(self.data.task))
        self.fits_at_once = 2 if sparse else max(job.runtime.memory // 2 // each, 2)


class Fit:
    """Weights in the making, for some of the rows. They are kept multiplied by each column's scale."""

    def __init__(self, learner: LinearLearner, rows: Rows, shares: Floats | None = None) -> None:
        self.learner, self.data, self.corpus, self.rows = learner, learner.data, learner.corpus, rows
        self.reader, self.spills = RowReader(self.corpus), [self.corpus.spill]
        self.random = np.random.default_rng(learner.job.seed)
        self.shares = np.ones(len(self.data.inputs), np.float32) if shares is None else shares  # of a row, in counts
        self.frequencies = np.zeros(len(self.corpus.keys), np.float32)  # in how many rows each column occurs
        count = 1 if learner.sparse else outputs(self.data.task)
        self.weights = np.zeros((len(self.frequencies), 1 if count == 1 else count + -count % 4), np.float32)
        self.bias = np.zeros(count, np.float32)

    def fresh_duals(self) -> Floats:
        """Rows by outputs."""
        self.spills[1:] = [
            SpillArray.zeros(len(self.shares) * len(self.bias), np.float32, self.learner.job.runtime.memory // 32)
        ]
        return self.spills[1].values.reshape(-1, len(self.bias))

    def _in_turn(self, blocks: Iterable[Rows]) -> Iterator[Rows]:
        for block in blocks:
            yield block
            for spill in self.spills:
                spill.release()

    def _stretches(self, rows: Rows) -> Iterator[Rows]:
        """As many rows at a time as may be in memory."""
        tokens = self.learner.job.runtime.memory // BYTES_A_STRETCH_TOKEN
        parts = slices(self.data.lengths[rows], tokens) if self.corpus.spill.on_disk and len(rows) else [slice(None)]
        return self._in_turn(rows[part] for part in parts)

    def shuffled_blocks(self, rows: Rows) -> Iterator[Rows]:
        """The rows are shuffled already, so reordering blocks, and rows within a block, is enough."""
        blocks = slices(self.data.lengths[rows], BLOCK_TOKENS)
        return self._in_turn(self.random.permutation(rows[blocks[at]]) for at in self.random.permutation(len(blocks)))

    def rows_by_label(self, rows: Rows) -> list[Rows]:
        labels = self.data.labels.take(rows)
        bounds = np.cumsum(np.bincount(labels.ids, minlength=self.data.task.labels))[:-1]
        return np.split(rows[labels.owners[np.argsort(labels.ids, kind="stable")]], bounds)

    def count(self, rows: Rows, weights: Floats, once: bool) -> Counts:
        counts = NO_COUNTS
        for stretch in self._stretches(rows):
            counts = Counts(*self.reader.count(stretch, weights, once, counts))
        return counts

    def count_by_label(self, weights: Floats, once: bool) -> list[Counts]:
        by_label = [NO_COUNTS] * self.data.task.labels
        for stretch in self._stretches(self.rows):
            for label, group in enumerate(self.rows_by_label(stretch)):
                by_label[label] = Counts(*self.reader.count(group, weights, once, by_label[label]))
        return by_label

    def count_rows(self, by_label: list[Counts] | None = None) -> None:
        """Fills in `frequencies`, from counts by label if there are some that add up to them."""
        usable = by_label if by_label and not self.data.task.multi_label else None
        for columns, counts in usable or [self.count(self.rows, self.shares, True)]:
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
        self.lengths = np.zeros((len(self.shares), 2), np.float32)
        for stretch in self._stretches(self.rows if rows is None else rows):
            self.reader.measure(stretch, of_entries, normalised, self.lengths)

    def scale_as_asked(self, rows: Rows | None = None) -> None:
        self.count_rows()
        tfidf = self.learner.features.values == "tfidf"
        self.scale(self.idf() if tfidf else np.ones_like(self.frequencies), tfidf, rows)

    def scores(self, rows: Rows) -> Floats:
        sums = self.reader.add_up(rows, self.weights)[:, : len(self.bias)]
        return for_each_label(self.data.task, sums * self.lengths[rows, :1] + self.bias)

    def epoch(self, solver: Solver, rows: Rows, report: Report, share: float) -> float:
        movement = 0.0
        for block in self.shuffled_blocks(rows):
            movement += solver.visit(block)
            report(share * len(block) / max(len(rows), 1))
        return movement

    def finish(self) -> LinearScorer:
        """Spoils the fit."""
        del self.reader, self.lengths, self.spills
        rows = compress(self.corpus, self.weights, self.energies, self.frequencies, len(self.bias), self.learner.job)
        task, corpus = self.data.task, self.corpus
        return LinearScorer(
            task, corpus.design, self.normalised, corpus.stop_keys, *rows, self.bias, coverage=corpus.coverage
        )
