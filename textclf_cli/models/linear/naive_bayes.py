"""`--arch nb`: multinomial naive Bayes with add-delta smoothing; for multi-label, each label against the rest."""

import numpy as np

from textclf_cli.core.arrays import Rows
from textclf_cli.data.training_set import HeldOut
from textclf_cli.models.architecture import Architecture, Job
from textclf_cli.models.linear.fit import Counts, Fit, LinearLearner, Report
from textclf_cli.models.linear.scorer import LinearScorer, restore
from textclf_cli.models.linear.settings import BayesSettings

DELTAS = (1.0, 0.3, 3.0, 0.1, 0.03, 0.01)  # the earlier wins a tie
FOLDS, ENOUGH_ROWS = 5, 4000


class BayesLearner(LinearLearner):
    def __init__(self, job: Job, settings: BayesSettings) -> None:
        super().__init__(job, settings)
        self.delta = settings.delta or self._cross_validated_delta()
        self.facts["delta"] = self.delta

    def fit(self, rows: Rows, watched: HeldOut, report: Report) -> LinearScorer:
        fit = Fit(self, rows)
        self.estimate(fit, self.count(fit), self.delta)
        if len(fit.bias) > 1 and not self.data.task.multi_label:
            # What all labels share changes no probability, and would use up the 8 bits.
            fit.weights[:, : len(fit.bias)] -= fit.weights[:, : len(fit.bias)].mean(axis=1, keepdims=True)
        report(1)
        return fit.finish()

    def count(self, fit: Fit) -> list[Counts]:
        """The sum of the feature values of each label's rows; for multi-label, then of all rows."""
        fit.scale_as_asked(np.arange(len(self.data.inputs)))
        weights, scales = self.data.weights * fit.lengths[:, 0], np.sqrt(fit.energies)
        sums = fit.count_by_label(weights, once=False)
        if self.data.task.multi_label:
            sums.append(fit.count(fit.rows, weights, once=False))
        return [Counts(columns, counts * scales[columns]) for columns, counts in sums]

    def estimate(self, fit: Fit, sums: list[Counts], delta: float) -> None:
        """Sets the weights to log-likelihoods, and the bias to log-priors, or to their odds."""
        task, scales = self.data.task, np.sqrt(fit.energies)
        smoothing = delta * max(int(np.count_nonzero(scales)), 1)

        def dense(label: int) -> np.ndarray:
            counts = np.zeros(len(scales), np.float32)
            counts[sums[label].columns] = sums[label].counts
            return counts

        def log_likelihoods(counts: np.ndarray) -> np.ndarray:
            return np.asarray(np.log(counts + delta) - float(np.log(counts.sum(dtype=float) + smoothing)))

        labels = self.data.labels.take(fit.rows)
        priors = np.bincount(labels.ids, self.data.weights[fit.rows][labels.owners], task.labels)
        priors = np.clip(priors / self.data.weights[fit.rows].sum(dtype=float), 1e-9, 1 - 1e-9)
        if task.multi_label or len(fit.bias) == 1:
            every = dense(-1) if task.multi_label else dense(0) + dense(1)
            half = 1 if task.multi_label else 0.5  # two exclusive labels get the score and its negative
            for label in range(len(fit.bias)):
                own = dense(label)
                odds = log_likelihoods(own) - log_likelihoods(np.maximum(every - own, 0))
                fit.weights[:, label] = half * odds * scales
                fit.bias[label] = half * np.log(priors[label] / (1 - priors[label]))
            return
        totals = np.array([counts.sum(dtype=float) for _, counts in sums]) + smoothing
        np.multiply(scales[:, None], np.log(delta / totals).astype(np.float32), out=fit.weights[:, : task.labels])
        for label, (columns, counts) in enumerate(sums):
            fit.weights[columns, label] += np.log1p(counts / delta) * scales[columns]
        fit.bias[:] = np.log(priors)

    def _cross_validated_delta(self) -> float:
        place, every = self.data.source_numbers, np.arange(len(self.data.inputs))
        size = min(place[-1] // FOLDS + 1, ENOUGH_ROWS)
        errors = np.zeros(len(DELTAS))
        for fold in range(min(FOLDS, ENOUGH_ROWS // size) if place[-1] >= 10 * FOLDS else 0):
            held = every[place // size == fold]
            fit = Fit(self, every[place // size != fold])
            sums, truth = self.count(fit), self.data.labels.take(held).dense(self.data.task.labels)
            for index, delta in enumerate(DELTAS):
                self.estimate(fit, sums, delta)
                scores = fit.scores(held)
                if self.data.task.multi_label:  # 1 - F1
                    errors[index] += ((scores > 0) != truth).sum() / max((scores > 0).sum() + truth.sum(), 1)
                else:
                    errors[index] += self.data.weights[held] @ ~truth[np.arange(len(held)), scores.argmax(axis=1)]
        return DELTAS[errors.argmin()]


NB = Architecture(BayesSettings, BayesLearner, restore)
