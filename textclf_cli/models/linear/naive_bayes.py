"""`--arch nb`: multinomial naive Bayes with add-delta (Lidstone) smoothing; for multi-label, one against the rest."""

import numpy as np

from textclf_cli.core.arrays import Floats, Rows
from textclf_cli.data.labelled_rows import LabelledRows
from textclf_cli.models.architecture import Architecture, Job
from textclf_cli.models.linear.compression import dense_scorer
from textclf_cli.models.linear.fit import Fit, Weights
from textclf_cli.models.linear.learner import LinearLearner, Report
from textclf_cli.models.linear.scaling import Scaling
from textclf_cli.models.linear.scorer import LinearScorer, output_count, restore
from textclf_cli.models.linear.settings import BayesSettings
from textclf_cli.models.linear.sparse_vectors import SparseVector
from textclf_cli.models.linear.subset import Subset

DELTAS = (1.0, 0.3, 3.0, 0.1, 0.03, 0.01)  # the earlier wins a tie
FOLDS = 5
ENOUGH_HELD_OUT = 4000  # sources, in all folds together
MIN_SOURCES_PER_FOLD = 10


class BayesLearner(LinearLearner):
    def __init__(self, job: Job, settings: BayesSettings) -> None:
        super().__init__(job, settings)
        self.delta = settings.delta or self._cross_validated_delta()
        self.facts["delta"] = self.delta

    def fit(self, rows: Rows, watched: LabelledRows, report: Report) -> LinearScorer:
        weights = self._learn(rows)
        report(1)
        return dense_scorer(self.job, self.corpus, weights)

    def _learn(self, rows: Rows) -> Weights:
        fit = self._new_fit(rows)
        self.estimate(fit, self._feature_sums(fit), self.delta)
        outputs = len(fit.weights.bias)
        if outputs > 1 and not self.data.task.multi_label:
            # What all labels have in common changes no probability, and would use up the 8 bits.
            matrix = fit.weights.matrix[:, :outputs]
            matrix -= matrix.mean(axis=1, keepdims=True)
        return fit.weights

    def _new_fit(self, rows: Rows) -> Fit:
        subset = Subset(self.job, self.corpus, rows)
        scaling = Scaling.textbook(subset, self.tfidf)
        return Fit(subset, scaling, output_count(self.data.task), scored_rows=np.arange(len(self.data.inputs)))

    def _feature_sums(self, fit: Fit) -> list[SparseVector]:
        """The sum of the feature values of each label's rows; for multi-label, then of all rows."""
        row_weights = self.data.weights * fit.inverse_norms
        sums = fit.subset.count_by_label(row_weights, once=False)
        if self.data.task.multi_label:
            sums.append(fit.subset.count(fit.subset.rows, row_weights, once=False))
        scales = np.sqrt(fit.weights.scaling.squared_scales)
        return [SparseVector(columns, counts * scales[columns]) for columns, counts in sums]

    def estimate(self, fit: Fit, sums: list[SparseVector], delta: float) -> None:
        """Sets the weights to log-likelihoods and the bias to log-priors; for yes-or-no outputs, to their log-odds."""
        task, rows = self.data.task, fit.subset.rows
        matrix, bias = fit.weights.matrix, fit.weights.bias
        scales = np.sqrt(fit.weights.scaling.squared_scales)
        smoothing = delta * max(int(np.count_nonzero(scales)), 1)

        def dense(vector: SparseVector) -> Floats:
            counts = np.zeros(len(scales), np.float32)
            counts[vector.ids] = vector.values
            return counts

        def log_likelihoods(counts: Floats) -> Floats:
            return np.asarray(np.log(counts + delta) - float(np.log(counts.sum(dtype=float) + smoothing)))

        labels = self.data.labels.take(rows)
        priors = np.bincount(labels.ids, self.data.weights[rows][labels.owners], task.labels)
        priors = np.clip(priors / self.data.weights[rows].sum(dtype=float), 1e-9, 1 - 1e-9)
        if task.multi_label or len(bias) == 1:
            of_all_rows = dense(sums[-1]) if task.multi_label else dense(sums[0]) + dense(sums[1])
            factor = 1 if task.multi_label else 0.5  # two exclusive labels get the score and its negative
            for label in range(len(bias)):
                own = dense(sums[label])
                log_odds = log_likelihoods(own) - log_likelihoods(np.maximum(of_all_rows - own, 0))
                matrix[:, label] = factor * log_odds * scales
                bias[label] = factor * np.log(priors[label] / (1 - priors[label]))
            return
        # Every weight starts as that of a feature which the label never had. Few need more.
        totals = np.array([vector.values.sum(dtype=float) for vector in sums]) + smoothing
        np.multiply(scales[:, None], np.log(delta / totals).astype(np.float32), out=matrix[:, : task.labels])
        for label, (columns, counts) in enumerate(sums):
            matrix[columns, label] += np.log1p(counts / delta) * scales[columns]
        bias[:] = np.log(priors)

    def _cross_validated_delta(self) -> float:
        """The delta with the lowest error, on folds that keep each source whole."""
        sources = self.data.source_numbers
        if sources[-1] < MIN_SOURCES_PER_FOLD * FOLDS:
            return DELTAS[0]
        fold_size = min(sources[-1] // FOLDS + 1, ENOUGH_HELD_OUT)
        fold_of = sources // fold_size
        errors = np.zeros(len(DELTAS))
        for fold in range(min(FOLDS, ENOUGH_HELD_OUT // fold_size)):
            errors += self._errors(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold))
        return DELTAS[errors.argmin()]

    def _errors(self, rows: Rows, held_out: Rows) -> list[float]:
        """For each delta, the weight of the held-out rows that it gets wrong; for multi-label, 1 - F1."""
        fit = self._new_fit(rows)
        sums = self._feature_sums(fit)
        truth = self.data.labels.take(held_out).dense(self.data.task.labels)
        errors = []
        for delta in DELTAS:
            self.estimate(fit, sums, delta)
            scores = fit.scores(held_out)
            if self.data.task.multi_label:
                given = scores > 0
                errors.append((given != truth).sum() / max(given.sum() + truth.sum(), 1))
            else:
                right = truth[np.arange(len(held_out)), scores.argmax(axis=1)]
                errors.append(self.data.weights[held_out] @ ~right)
        return errors


NB = Architecture(BayesSettings, BayesLearner, restore)
