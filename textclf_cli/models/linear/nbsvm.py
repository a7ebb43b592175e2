"""`--arch linear`: an SVM on features scaled by their naive Bayes evidence, blended with naive Bayes.

The constants were chosen by cross-validation on training files; docs/model.md gives the recipe.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from textclf_cli.core.arrays import Rows
from textclf_cli.data.training_set import HeldOut
from textclf_cli.errors import UsageError
from textclf_cli.models.architecture import Architecture, Job
from textclf_cli.models.linear import many_labels as sparse
from textclf_cli.models.linear.fit import Counts, Fit, Floats, LinearLearner, Report
from textclf_cli.models.linear.scorer import LinearScorer, for_each_label, restore
from textclf_cli.models.linear.settings import NbsvmSettings
from textclf_cli.models.linear.solver_kernel import Solver

# The cost C of a training error, by the error rate (as a share of chance's) after the first epoch.
ERROR_RATES, COSTS = (0.12, 0.25, 0.45), (1.1, 0.55, 0.3)
MANY_SOURCES = 100_000  # past this C falls with the root of their number, lest the penalty on weights vanish
SAMPLE_ROWS = 2000
EPOCHS = 5
BIAS_ENERGY = 0.25
IDF_POWER = 0.4
EVIDENCE_FLOOR = 0.1
MOST_DENSE_LABELS = 256
# Naive Bayes counts overlapping evidence twice, which matters more the longer the text is.
BAYES_SHARE_SHORT, BAYES_SHARE_LONG, LONG_TEXT_TOKENS = 0.45, 0.2, 35


class NbsvmLearner(LinearLearner):
    may_shift = True

    def __init__(self, job: Job, settings: NbsvmSettings) -> None:
        # A word's frequency is known only through its own row, and sparse rows take nothing in.
        many = job.data.task.labels > MOST_DENSE_LABELS and not settings.frequency_feature
        super().__init__(job, settings, positional=True, sparse=many)
        usual = BAYES_SHARE_LONG if job.data.lengths.mean() > LONG_TEXT_TOKENS else BAYES_SHARE_SHORT
        usual = 0 if job.data.task.multi_label else usual
        self.settings, self.bayes_share = settings, usual if settings.bayes_share is None else settings.bayes_share
        if self.sparse and settings.bayes_share is not None:
            raise UsageError(f"--bayes-share does not apply past {MOST_DENSE_LABELS} labels")

    def fit(self, rows: Rows, watched: HeldOut, report: Report) -> LinearScorer:
        fit = Fit(self, rows, self.data.shares)
        if self.sparse:  # all labels' counts at once would be features times labels
            fit.count_rows()
            each = (fit.count(group, fit.shares, once=True) for group in fit.rows_by_label(rows))
            fit.scale(self._scales(fit, each), normalised=True)
            solver = Solver(fit, (self.settings.cost or COSTS[0]) * self._worth(), "hinge", BIAS_ENERGY)
            return sparse.learn(fit, solver, report)
        by_label = fit.count_by_label(fit.shares, once=True)
        fit.count_rows(by_label)
        fit.scale(self._scales(fit, by_label), normalised=True)
        by_label = self._bayes_weights(fit, by_label) if self.bayes_share else []
        self._learn(fit, by_label, report)
        del by_label  # saving needs the room
        return fit.finish()

    def _worth(self) -> Floats:
        return self.data.weights * self.data.shares * np.float32(self.data.unique_fraction)

    def _learn(self, fit: Fit, bayes: list[Counts], report: Report) -> None:
        rows, asked = fit.rows, self.settings
        sample = rows[len(rows) - min(len(rows) // 5, SAMPLE_ROWS) - 1 :]

        def spread() -> float:
            return float((fit.scores(sample) - for_each_label(self.data.task, fit.bias[None])).std(axis=1).mean())

        _add(fit, bayes, 1)
        bayes_spread = spread()
        fit.weights[:] = 0

        worth = self._worth()
        costs = (asked.cost or COSTS[1]) * worth
        solver = Solver(fit, costs, "hinge", BIAS_ENERGY)
        for epoch in range(EPOCHS):
            fit.epoch(solver, rows if epoch else rows[: -len(sample)], report, 1 / EPOCHS)
            if not epoch and not asked.cost:
                costs[:] = self._cost_for(sample, fit.scores(sample)) * worth

        if bayes_spread:
            _add(fit, bayes, self.bayes_share * spread() / bayes_spread)

    def _cost_for(self, sample: Rows, scores: Floats) -> float:
        """The noisier the labels, the less a training error should cost."""
        truth = self.data.labels.take(sample).dense(self.data.task.labels)
        missed = truth.any(axis=1) & ~truth[np.arange(len(sample)), scores.argmax(axis=1)]
        by_chance = 1 - 1 / max(self.data.task.labels, 2)
        for_size = min(MANY_SOURCES / self.data.source_count, 1) ** 0.5
        return float(np.interp(missed.mean() / by_chance, ERROR_RATES, COSTS) * for_size)

    def _scales(self, fit: Fit, by_label: Iterable[Counts]) -> Floats:
        """From each column's idf, and its best log-count ratio of a label to the rest."""
        best, one = np.ones_like(fit.frequencies), 1 / self.data.unique_fraction  # as many rows as a source text has
        for columns, counts, share in _with_shares(fit, by_label):
            prior = (share + 1 / self.data.task.labels) / 2  # halfway to even, lest a rare label's words dwarf all
            ratios = (counts / prior + one) / ((fit.frequencies[columns] - counts).clip(0) / (1 - prior + 1e-6) + one)
            best[columns] = np.maximum(best[columns], ratios)
        idf = fit.idf(one) ** (1 if self.features.values == "tfidf" else IDF_POWER)
        scales: Floats = idf * (np.log(best) + EVIDENCE_FLOOR) ** self.settings.evidence
        scales[self.corpus.is_gram] *= self.settings.char_weight
        return scales

    def _bayes_weights(self, fit: Fit, by_label: list[Counts]) -> list[Counts]:
        """Smoothed log-likelihoods, less the part that all labels share."""
        emphasis = np.where(self.corpus.is_gram, np.float32(self.settings.char_weight**2), np.float32(1)) * (
            fit.energies > 0
        )
        return [
            Counts(columns, np.log1p(counts * self.data.unique_fraction / (2 * share + 1e-9)) * emphasis[columns])
            for columns, counts, share in _with_shares(fit, by_label)
        ]


def _with_shares(fit: Fit, by_label: Iterable[Counts]) -> Iterator[tuple[Any, Floats, float]]:
    """Adds each label's share of all feature occurrences."""
    total = max(fit.frequencies.sum(dtype=float), 1)
    return ((columns, counts, float(counts.sum(dtype=float) / total)) for columns, counts in by_label)


def _add(fit: Fit, by_label: list[Counts], factor: float) -> None:
    for label, (columns, values) in enumerate(by_label):
        own_score = label < len(fit.bias)
        fit.weights[columns, label * own_score] += (factor if own_score else -factor) * values


LINEAR = Architecture(NbsvmSettings, NbsvmLearner, restore)
