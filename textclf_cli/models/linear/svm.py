"""`--arch linear`: an SVM on features scaled by their naive Bayes evidence, blended with naive Bayes.

The constants were chosen by cross-validation on training files; docs/model.md gives the recipe.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.models.architecture import HeldOut, Rows, Runtime, TrainingSet
from textclf_cli.models.linear.compression import compress
from textclf_cli.models.linear.corpus import build_corpus
from textclf_cli.models.linear.scorer import LinearScorer, outputs, restore, say_if_not_on_cpu
from textclf_cli.models.linear.solver_kernel import RowReader, Solver
from textclf_cli.records.parallel import slices

__all__ = ["learner", "restore"]

# The cost C of a training error, by the error rate (as a share of chance's) after the first epoch.
ERROR_RATES, COSTS = (0.12, 0.25, 0.45), (1.1, 0.55, 0.3)
SAMPLE_ROWS = 2000
EPOCHS = 5
IDF_POWER = 0.4
EVIDENCE_POWER = 0.75
EVIDENCE_FLOOR = 0.1
GRAM_SCALE = 0.42  # a word has some twenty character n-grams, which would drown it
# Naive Bayes counts overlapping evidence twice, which matters more the longer the text is.
BAYES_SHARE_SHORT, BAYES_SHARE_LONG, LONG_TEXT_TOKENS = 0.45, 0.2, 35
BLOCK_TOKENS = 1 << 17

Floats = NDArray[np.float32]


class LabelCounts(NamedTuple):
    """For one label: the columns in its rows, in how many of them, and its share of all such counts."""

    columns: NDArray[np.uint32]
    counts: Floats
    share: float


class SvmLearner:
    cheap = True

    def __init__(self, data: TrainingSet, seed: int, max_bytes: int | None, runtime: Runtime) -> None:
        say_if_not_on_cpu(runtime)
        self.data, self.seed, self.max_bytes = data, seed, max_bytes
        self.corpus = build_corpus(data, runtime)
        self.outputs = outputs(data.task)

    def fit(self, rows: Rows, watched: HeldOut, report: Callable[[float], None]) -> LinearScorer:
        reader = RowReader(self.corpus)
        frequencies, by_label = self._count(reader, rows)
        energies = self._energies(frequencies, by_label, len(rows))
        lengths = np.zeros((len(self.data.texts), 2), np.float32)
        reader.measure(rows, energies, lengths)
        width = 1 if self.outputs == 1 else self.outputs + -self.outputs % 4
        weights, bias = np.zeros((len(energies), width), np.float32), np.zeros(self.outputs, np.float32)
        sample = rows[len(rows) - min(len(rows) // 5, SAMPLE_ROWS) - 1 :]

        def sample_scores() -> Floats:
            scores: Floats = reader.add_up(sample, weights)[:, : self.outputs] * lengths[sample, :1]
            return np.hstack([scores, -scores]) if self.outputs < self.data.task.labels else scores

        bayes = [] if self.data.task.multi_label else self._bayes_weights(by_label, energies)
        _add(weights, bayes, 1)
        bayes_spread = sample_scores().std(axis=1).mean()
        weights[:] = 0

        costs = COSTS[1] * self.data.weights
        solver = Solver(reader, self.data.labels, costs, energies, lengths, weights, bias)
        random = np.random.default_rng(self.seed)
        self._epoch(solver, rows[: -len(sample)], random, report)
        costs[:] = self._cost_for(sample, sample_scores() + bias) * self.data.weights
        for _ in range(EPOCHS - 1):
            self._epoch(solver, rows, random, report)

        if bayes_spread:
            share = BAYES_SHARE_LONG if self.data.lengths.mean() > LONG_TEXT_TOKENS else BAYES_SHARE_SHORT
            _add(weights, bayes, share * sample_scores().std(axis=1).mean() / bayes_spread)
        return compress(self.data.task, self.corpus, weights, energies, frequencies, bias, self.max_bytes)

    def _cost_for(self, sample: Rows, scores: Floats) -> float:
        """The noisier the labels, the less a training error should cost."""
        truth = self.data.labels.take(sample).dense(self.data.task.labels)
        missed = truth.any(axis=1) & ~truth[np.arange(len(sample)), scores.argmax(axis=1)]
        by_chance = 1 - 1 / max(self.data.task.labels, 2)
        return float(np.interp(missed.mean() / by_chance, ERROR_RATES, COSTS))

    def _count(self, reader: RowReader, rows: Rows) -> tuple[Floats, list[LabelCounts]]:
        """In how many rows each column occurs, overall and for each label."""
        ones = np.ones(len(self.data.texts), np.float32)
        labels = self.data.labels.take(rows)
        bounds = np.cumsum(np.bincount(labels.ids, minlength=self.data.task.labels))[:-1]
        groups = np.split(rows[labels.owners[np.argsort(labels.ids, kind="stable")]], bounds)
        counted = [reader.count(group, ones) for group in groups]
        frequencies = np.zeros(len(self.corpus.keys), np.float32)
        for columns, counts in [reader.count(rows, ones)] if self.data.task.multi_label else counted:
            frequencies[columns] += counts
        total = max(frequencies.sum(dtype=float), 1)
        return frequencies, [LabelCounts(*pair, float(pair[1].sum(dtype=float) / total)) for pair in counted]

    def _energies(self, frequencies: Floats, by_label: list[LabelCounts], rows: int) -> Floats:
        """Each column's squared scale, from its idf and its best log-count ratio of a label to the rest."""
        best = np.ones(len(frequencies), np.float32)
        for columns, counts, share in by_label:
            prior = (share + 1 / len(by_label)) / 2  # halfway to even, lest a rare label's words dwarf all
            ratios = (counts / prior + 1) / ((frequencies[columns] - counts) / (1 - prior + 1e-6) + 1)
            best[columns] = np.maximum(best[columns], ratios)
        idf = np.log((rows + 1) / (frequencies + 1)) + 1
        scales = idf**IDF_POWER * (np.log(best) + EVIDENCE_FLOOR) ** EVIDENCE_POWER
        scales[self.corpus.is_gram] *= GRAM_SCALE
        energies: Floats = scales * scales * (frequencies >= self.corpus.least_rows)
        return energies

    def _bayes_weights(
        self, by_label: list[LabelCounts], energies: Floats
    ) -> list[tuple[int, NDArray[np.uint32], Floats]]:
        """Smoothed log-likelihoods, less the part that all labels share, as (output, columns, values)."""
        emphasis = np.where(self.corpus.is_gram, np.float32(GRAM_SCALE**2), np.float32(1)) * (energies > 0)
        result = []
        for label, (columns, counts, share) in enumerate(by_label):
            values = np.log1p(counts / (2 * share + 1e-9)) * emphasis[columns]
            result.append((label, columns, values) if label < self.outputs else (0, columns, -values))
        return result

    def _epoch(self, solver: Solver, rows: Rows, random: np.random.Generator, report: Callable[[float], None]) -> None:
        """The rows are shuffled already, so reordering blocks, and rows within a block, is enough."""
        blocks = slices(self.data.lengths[rows], BLOCK_TOKENS)
        for index in random.permutation(len(blocks)):
            solver.visit(random.permutation(rows[blocks[index]]))
            report(1 / (EPOCHS * len(blocks)))


def _add(weights: Floats, additions: list[tuple[int, NDArray[np.uint32], Floats]], factor: float) -> None:
    for output, columns, values in additions:
        weights[columns, output] += factor * values


learner = SvmLearner
