"""`--arch linear`, the default: a variant of NBSVM.

It is a linear SVM on features scaled by their naive Bayes log-count ratios, interpolated with naive Bayes itself.
The constants were chosen by cross-validation on training files; docs/model.md gives the recipe.
"""

from collections.abc import Iterable

import numpy as np

from textclf_cli.core.arrays import Floats, Rows
from textclf_cli.data.labelled_rows import LabelledRows
from textclf_cli.errors import UsageError
from textclf_cli.models.architecture import Architecture, Job
from textclf_cli.models.linear.compression import dense_scorer
from textclf_cli.models.linear.fit import DualAscent, Fit, Weights
from textclf_cli.models.linear.learner import LinearLearner, Report
from textclf_cli.models.linear.many_labels import train_sparse
from textclf_cli.models.linear.scaling import Scaling, idf
from textclf_cli.models.linear.scorer import LinearScorer, for_each_label, output_count, restore
from textclf_cli.models.linear.settings import NbsvmSettings
from textclf_cli.models.linear.sparse_vectors import SparseVector
from textclf_cli.models.linear.subset import Subset

# The cost C of a training error, by the error rate (as a fraction of chance's) after the first epoch.
ERROR_RATES, COSTS = (0.12, 0.25, 0.45), (1.4, 0.7, 0.38)
MANY_SOURCES = 100_000  # past this C falls with the root of their number, lest the penalty on weights vanish
SAMPLE_ROWS = 2000
EPOCHS = 5
# After so many epochs, a column's scale is multiplied by (its weights' relative size + the floor) to the power.
REWEIGHT_AFTER, REWEIGHT_FLOOR, REWEIGHT_POWER = 2, 0.8, 0.35
BIAS_SQUARED_SCALE = 0.25
# For a bias that starts at -1. If it moved freely, chance differences between labels would outweigh a text's words.
STIFF_BIAS_SQUARED_SCALE = 0.03
IDF_POWER = 0.4
LOG_RATIO_FLOOR = 0.1
MOST_DENSE_LABELS = 256
# Three corrections grow with the number of labels, from nothing at the first of these to full strength at the second.
FEW_LABELS, MANY_LABELS = 2, 20
NGRAM_WEIGHT = 0.65  # beside a word, since most n-grams then occur with one label only, by chance
BAYES_NORM_POWER = 0.5
# A label with fewer rows than is usual would lose its texts to larger ones, so its errors cost more, within limits.
BOOST_POWER, LEAST_BOOST, MOST_BOOST, AMPLE_ROWS = 0.9, 0.5, 5.0, 100
# Naive Bayes counts overlapping evidence twice, which matters more the longer the text is.
BAYES_WEIGHT_SHORT, BAYES_WEIGHT_LONG, LONG_TEXT_TOKENS = 0.45, 0.15, 35


class NbsvmLearner(LinearLearner):
    may_shift = True

    def __init__(self, job: Job, settings: NbsvmSettings) -> None:
        # A word's frequency is saved only by adding it into the word's weights, which the sparse layout does not do.
        self.sparse = job.data.task.labels > MOST_DENSE_LABELS and not settings.frequency_feature
        if self.sparse and settings.bayes_share is not None:
            raise UsageError(f"--bayes-share does not apply past {MOST_DENSE_LABELS} labels")
        super().__init__(job, settings, positional=True, sparse=self.sparse)
        self.settings = settings
        self.correction = float(np.interp(np.log(job.data.task.labels), np.log([FEW_LABELS, MANY_LABELS]), [0, 1]))
        self.kind_weights = self._kind_weights()

    def _kind_weights(self) -> Floats:
        """For each column, what its kind of feature counts for beside a word."""
        of_ngrams = NGRAM_WEIGHT**self.correction
        weights = np.where(self.corpus.keys & 1, np.float32(1), np.float32(of_ngrams))  # only words have odd keys
        weights[self.corpus.is_subword] = self.settings.char_weight
        return weights

    def fit(self, rows: Rows, watched: LabelledRows, report: Report) -> LinearScorer:
        if self.sparse:
            return self._fit_sparse(rows, report)
        return dense_scorer(self.job, self.corpus, self._learn_dense(rows, report))

    def _fit_sparse(self, rows: Rows, report: Report) -> LinearScorer:
        subset = Subset(self.job, self.corpus, rows)
        frequencies = subset.document_frequencies(self.data.copy_weights)
        # One label at a time, since all labels' counts at once would be features times labels.
        counts = (subset.count(group, self.data.copy_weights, once=True) for group in subset.group_by_label(rows))
        fit = Fit(subset, self._scaling(subset, frequencies, counts), outputs=1)
        costs = (self.settings.cost or COSTS[0]) * self._row_weights(rows)
        return train_sparse(fit, DualAscent(fit, costs, "hinge", STIFF_BIAS_SQUARED_SCALE), report)

    def _learn_dense(self, rows: Rows, report: Report) -> Weights:
        """Trains the SVM, and adds naive Bayes so that its scores have a set fraction of the SVM's spread."""
        subset = Subset(self.job, self.corpus, rows)
        counts = subset.count_by_label(self.data.copy_weights, once=True)
        scaling = self._scaling(subset, subset.document_frequencies(self.data.copy_weights, counts), counts)
        fit = Fit(subset, scaling, output_count(self.data.task))
        bayes = self._bayes_weights(scaling, counts) if self._bayes_share() else []
        del counts  # the solver needs the memory
        sample = rows[len(rows) - min(len(rows) // 5, SAMPLE_ROWS) - 1 :]

        _add(fit.weights, bayes, 1)
        bayes_spreads = self._spreads(fit, sample)
        fit.weights.matrix[:] = 0
        self._train_svm(fit, sample, report)
        inverse_norms = fit.inverse_norms[sample]  # which training may have changed
        if bayes_spread := (bayes_spreads * inverse_norms).mean():
            svm_spread = (self._spreads(fit, sample) * inverse_norms).mean()
            _add(fit.weights, bayes, self._bayes_share() * float(svm_spread / bayes_spread))
        return fit.weights

    def _train_svm(self, fit: Fit, sample: Rows, report: Report) -> None:
        """The first epoch leaves out the sample, which is the last rows, so that their errors can choose the cost."""
        rows = fit.subset.rows
        row_weights = self._row_weights(rows)
        costs = (self.settings.cost or COSTS[1]) * row_weights
        ascent = DualAscent(fit, costs, "hinge", BIAS_SQUARED_SCALE)
        ascent.epoch(rows[: -len(sample)], report, 1 / EPOCHS)
        if not self.settings.cost:
            costs[:] = self._cost_for(sample, fit.scores(sample)) * row_weights  # the solver reads this array
        for done in range(1, EPOCHS):
            if done == REWEIGHT_AFTER and self.corpus.spec.char_ngrams and len(fit.weights.bias) > 1:
                ascent.rescale(_usefulness(fit.weights))
            ascent.epoch(rows, report, 1 / EPOCHS)

    def _bayes_share(self) -> float:
        """The weight of naive Bayes beside the SVM."""
        if self.settings.bayes_share is not None:
            return self.settings.bayes_share
        if self.data.task.multi_label:
            return 0
        return BAYES_WEIGHT_LONG if self.data.lengths.mean() > LONG_TEXT_TOKENS else BAYES_WEIGHT_SHORT

    def _row_weights(self, rows: Rows) -> Floats:
        """What each row's error counts for in a fit to `rows`. Copies of one text count as one row together."""
        shares = self.data.copy_weights * np.float32(self.data.unique_fraction)
        if self.data.task.multi_label:
            return self.data.weights * shares
        boosts: Floats = self._label_boosts(rows, shares[rows])[self.data.labels.ids]
        return self.data.weights * shares * boosts

    def _label_boosts(self, rows: Rows, shares: Floats) -> Floats:
        """Each label's factor on its errors' cost. A label that row weights have enlarged counts as larger."""
        ids, labels = self.data.labels.ids[rows], self.data.task.labels
        sizes = np.maximum(np.bincount(ids, shares, labels), np.bincount(ids, shares * self.data.weights[rows], labels))
        sizes = sizes.clip(1, AMPLE_ROWS)
        usual = np.average(sizes[ids], weights=shares)
        boosts = (usual / sizes) ** (BOOST_POWER * self.correction)
        return np.asarray(boosts.clip(LEAST_BOOST, MOST_BOOST), np.float32)

    def _spreads(self, fit: Fit, rows: Rows) -> Floats:
        """For each row, the standard deviation of the labels' sums of weights."""
        sums = fit.subset.reader.sum_weights(rows, fit.weights.matrix)
        return np.asarray(for_each_label(self.data.task, sums).std(axis=1))

    def _cost_for(self, sample: Rows, scores: Floats) -> float:
        """Chooses C from a sample's error rate: the noisier the labels, the less a training error should cost."""
        truth = self.data.labels.take(sample).dense(self.data.task.labels)
        missed = truth.any(axis=1) & ~truth[np.arange(len(sample)), scores.argmax(axis=1)]
        by_chance = 1 - 1 / max(self.data.task.labels, 2)
        for_size = min(MANY_SOURCES / self.data.source_count, 1) ** 0.5
        return float(np.interp(missed.mean() / by_chance, ERROR_RATES, COSTS) * for_size)

    def _scaling(self, subset: Subset, frequencies: Floats, by_label: Iterable[SparseVector]) -> Scaling:
        """Scales each column by its idf, and by its highest log-count ratio of one label to the rest."""
        smoothing = 1 / self.data.unique_fraction  # as many rows as a source text has
        total = _total(frequencies)
        best_ratios = np.ones_like(frequencies)
        for columns, counts in by_label:
            label_share = float(counts.sum(dtype=float) / total)
            prior = (label_share + 1 / self.data.task.labels) / 2  # halfway to even, lest rare labels' words dwarf all
            in_label = counts / prior + smoothing
            in_rest = (frequencies[columns] - counts).clip(0) / (1 - prior + 1e-6) + smoothing
            best_ratios[columns] = np.maximum(best_ratios[columns], in_label / in_rest)
        rarity = idf(frequencies, len(subset.rows), smoothing) ** (1 if self.tfidf else IDF_POWER)
        scales: Floats = rarity * (np.log(best_ratios) + LOG_RATIO_FLOOR) ** self.settings.evidence
        scales *= self.kind_weights
        return Scaling.of(subset, frequencies, scales, normalised=True)

    def _bayes_weights(self, scaling: Scaling, by_label: list[SparseVector]) -> list[SparseVector]:
        """Each label's smoothed log-likelihoods, less the part that is the same for all labels.

        A label that has met more of the vocabulary scores higher on any text. Dividing by a power of its mean
        score takes part of that advantage away.
        """
        emphasis = np.where(self.corpus.is_subword, np.float32(self.settings.char_weight**2), np.float32(1))
        emphasis *= scaling.squared_scales > 0
        total = _total(scaling.frequencies)
        weights = []
        for columns, counts in by_label:
            label_share = float(counts.sum(dtype=float) / total)
            log_likelihoods = np.log1p(counts * self.data.unique_fraction / (2 * label_share + 1e-9))
            values = log_likelihoods * emphasis[columns]
            mean_score = (values * scaling.frequencies[columns]).sum(dtype=float) / total
            norm = (mean_score + 1e-9) ** (BAYES_NORM_POWER * self.correction)
            weights.append(SparseVector(columns, values / np.float32(norm)))
        return weights


def _usefulness(weights: Weights) -> Floats:
    """A factor on each column's scale that is larger where the SVM has found use for it, as in adaptive ridge.

    A log-count ratio judges a feature by itself. Among many overlapping character n-grams, and with several labels
    to be high for by chance, the weights are the better judge.
    """
    scaling = weights.scaling
    sizes = np.sqrt(np.einsum("ij,ij->i", weights.matrix, weights.matrix) / (scaling.squared_scales + 1e-12))
    mass = scaling.frequencies * scaling.squared_scales  # how much of the rows' vectors lies in each column
    usual = float((sizes * mass).sum(dtype=float) / (mass.sum(dtype=float) + 1e-12)) + 1e-12
    return np.asarray((sizes / usual + REWEIGHT_FLOOR) ** REWEIGHT_POWER, np.float32)


def _total(frequencies: Floats) -> float:
    return max(float(frequencies.sum(dtype=float)), 1)


def _add(weights: Weights, by_label: list[SparseVector], factor: float) -> None:
    """Adds a multiple of each label's vector to its weights."""
    for label, (columns, values) in enumerate(by_label):
        if label < len(weights.bias):
            weights.matrix[columns, label] += factor * values
        else:  # the second of two labels, whose score is the negative of the first's
            weights.matrix[columns, 0] -= factor * values


LINEAR = Architecture(NbsvmSettings, NbsvmLearner, restore)
