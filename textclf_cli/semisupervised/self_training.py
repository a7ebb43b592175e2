"""Learns a linear head on an encoder's vectors from label names, unlabelled rows and any labelled ones.

Clustering gives a first head. In each round of self-training its guesses are propagated between neighbours, a
logistic regression learns them, and the labelled rows then correct it, so that they always have the last word.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Floats
from textclf_cli.semisupervised import clustering, confidence
from textclf_cli.semisupervised.clustering import Clusters, Names
from textclf_cli.semisupervised.geometry import Rows, Whitening, unit
from textclf_cli.semisupervised.logistic import fit_logistic, probabilities, softmax
from textclf_cli.semisupervised.propagation import neighbour_count, neighbour_graph, propagate
from textclf_cli.semisupervised.pseudo_labels import outliers, several_labels, sharpened, stand_ins

MOST_POOL = 20_000  # rows of the neighbour graph, whose cost grows with their square; more are sampled
# Each pair is the setting with no labelled rows and with MANY_LABELLED or more. Whitening brings out differences that
# names are too rough to use, and without labelled rows to hold them, further rounds drift from the names.
WHITENING_POWERS = (0.12, 0.3)
ROUNDS = (2, 4)
MANY_LABELLED = 600
BIAS_COLUMN = 0.3  # the constant beside each vector; the smaller it is, the more firmly a bias keeps to its prior
FIRST_SCALE = 0.4  # of the clusters' logits, as the first head
GUESS_SHARPNESS = 2.0  # multiplies logits before they are propagated
LEAST_NEIGHBOURS = 3  # in a pool too small for these, self-training only feeds the largest label
LABELLED_COST = 1.2  # times the square root of the number of labels: more of them need finer boundaries
LABELLED_STEPS = 40
POOL_COST, POOL_STEPS = 3.0, 15
LEAST_LEAD = 1.02  # times chance: the least confidence, so that the likeliest label still shows


class Head(NamedTuple):
    """A linear classifier of the encoder's vectors."""

    weights: Floats  # labels by dimensions
    bias: Floats
    multi_label: bool

    def logits(self, vectors: Floats) -> Floats:
        return vectors @ self.weights.T + self.bias

    def probabilities(self, vectors: Floats) -> Floats:
        return probabilities(self.logits(vectors), self.multi_label)

    def chosen(self, vectors: Floats) -> NDArray[np.bool_]:
        """Rows by labels: the likeliest label of each row or, in a multi-label task, all that are likely."""
        logits = self.logits(vectors)
        if self.multi_label:
            return logits >= 0
        return np.asarray(logits.argmax(axis=1)[:, None] == np.arange(len(self.bias)))


class Learned(NamedTuple):
    head: Head  # far too sure of itself, as self-training makes it
    accuracy: float  # a cautious guess, which bounds the confidence and is never shown as a score


def learn_head(
    unlabelled: Floats,
    names: Floats,
    labelled: Floats | None = None,
    truth: Floats | None = None,
    *,
    multi_label: bool = False,
    none_label: int | None = None,
    none_is_vague: bool = False,
    seed: int = 0,
) -> Learned:
    """Learns from the encoder's unit vectors of at least one text, with or without labels.

    `names` is what `name_vectors` gives. `truth` is `labelled` rows by labels, with 1 where a label applies.
    `none_label` is the number of the label, if any, for texts that fit no name. `none_is_vague` says that its
    vector is only that of a word such as "other". That draws many ordinary texts too, so it gets no cluster of its
    own, and only tells which of the texts that fit the other names badly are out of scope.
    """
    if labelled is None or truth is None:
        labelled, truth = unlabelled[:0], np.zeros((0, len(names)), np.float32)
    truth = truth.astype(np.float32)
    trainer = _Trainer(unlabelled, labelled, truth, names, multi_label, seed)
    suspects = None
    if none_is_vague and not multi_label:
        suspects = (trainer.unlabelled @ trainer.train(None).T).argmax(axis=1) == none_label
        real_names = names * (np.arange(len(names)) != none_label)[:, None]
        trainer = _Trainer(unlabelled, labelled, truth, real_names, multi_label, seed)
    weights = trainer.train(none_label, suspects)
    return Learned(trainer.head(weights), trainer.cautious_accuracy((trainer.pool @ weights.T).argmax(axis=1)))


class _Trainer:
    """Holds the rows as whitened vectors with a bias column. The pool has labelled rows first, then unlabelled ones."""

    def __init__(
        self, unlabelled: Floats, labelled: Floats, truth: Floats, names: Floats, multi_label: bool, seed: int
    ) -> None:
        self.multi_label, self.truth = multi_label, truth
        self.random = np.random.default_rng(seed)
        rows = np.sort(self.random.permutation(len(labelled) + len(unlabelled))[:MOST_POOL])
        in_pool, others = rows[rows < len(labelled)], rows[rows >= len(labelled)] - len(labelled)
        pool = np.concatenate([labelled[in_pool], unlabelled[others]])
        self.rounds = round(np.interp(len(labelled), (0, MANY_LABELLED), ROUNDS))
        power = float(np.interp(len(labelled), (0, MANY_LABELLED), WHITENING_POWERS))
        self.whitening = Whitening(pool, power)
        self.names = Names.of(names, self.whitening)
        self.pool, self.labelled = self._points(pool), self._points(labelled)
        self.pool_truth = truth[in_pool]
        self.unlabelled = self.pool[len(in_pool) :]

    def _points(self, vectors: Floats) -> Floats:
        return np.column_stack([self.whitening(vectors), np.full(len(vectors), BIAS_COLUMN, np.float32)])

    def head(self, weights: Floats) -> Head:
        """The same function of the encoder's own vectors."""
        matrix = weights[:, :-1] @ self.whitening.matrix.T
        return Head(matrix, BIAS_COLUMN * weights[:, -1] - matrix @ self.whitening.centre, self.multi_label)

    def train(self, none_label: int | None, suspects: NDArray[np.bool_] | None = None) -> Floats:
        """The weights, labels by whitened dimensions and the bias column. `suspects` are as `outliers` takes them."""
        shared_truth = self.truth / np.maximum(self.truth.sum(axis=1, keepdims=True), 1)
        clusters = clustering.cluster(self.unlabelled[:, :-1], self.labelled[:, :-1], shared_truth, self.names)
        weights = _as_weights(clusters)
        if self.multi_label:
            return self._train_multi_label(weights)
        if not len(self.unlabelled):
            return self._corrected(weights)

        outside = np.empty(0, np.intp)
        if none_label is not None:
            outside = len(self.pool_truth) + outliers(clusters.cosines(self.unlabelled[:, :-1]), suspects)
            if not clusters.directions[none_label].any():
                weights[none_label] = 0  # clustering barred it, having nothing to start from
        weights = self._corrected(weights)
        neighbours = neighbour_count((self.pool @ weights.T).argmax(axis=1), len(weights))
        if neighbours < LEAST_NEIGHBOURS:
            return weights
        for _ in range(self.rounds):
            targets = self._propagated(self.pool @ weights.T, neighbours, outside, none_label)
            weights = self._corrected(fit_logistic(self.pool, targets, weights, POOL_COST, steps=POOL_STEPS))
        return weights

    def _propagated(self, logits: Floats, neighbours: int, outside: Rows, none_label: int | None) -> Floats:
        """What each row of the pool is taught. The rows in `outside` are taken to have the none label."""
        labelled_rows = np.arange(len(self.pool_truth))
        guesses = softmax(GUESS_SHARPNESS * logits)
        guesses[labelled_rows] = self.pool_truth
        guesses[outside] = np.arange(logits.shape[1]) == none_label
        graph = neighbour_graph(unit(self.pool[:, :-1]), logits, neighbours)
        return sharpened(propagate(guesses, graph, np.concatenate([labelled_rows, outside])))

    def _train_multi_label(self, weights: Floats) -> Floats:
        """The clusters' guesses teach a yes or no for each label, and the labelled rows correct that."""
        targets = several_labels(softmax(GUESS_SHARPNESS * self.pool @ weights.T))
        targets[: len(self.pool_truth)] = self.pool_truth
        shares = (targets.sum(axis=0) + 0.5) / (len(targets) + 1)
        prior = weights / np.float32(2)  # a yes or no has half the logits of a choice between two labels
        prior[:, -1] = np.log(shares / (1 - shares)) / BIAS_COLUMN
        weights = fit_logistic(self.pool, targets, prior, POOL_COST, multi_label=True, steps=LABELLED_STEPS)
        return self._corrected(weights)

    def _corrected(self, weights: Floats) -> Floats:
        """Weights near these that fit the labelled rows."""
        if not len(self.labelled):
            return weights
        guesses = probabilities(self.unlabelled @ weights.T, self.multi_label)
        rows = stand_ins(guesses.argmax(axis=1), self.truth.sum(axis=0), self.random)
        points = np.concatenate([self.labelled, self.unlabelled[rows]])
        truth = np.concatenate([self.truth, guesses[rows]])
        cost = LABELLED_COST * len(weights) ** 0.5
        return fit_logistic(points, truth, weights, cost, self.multi_label, LABELLED_STEPS)

    def cautious_accuracy(self, answers: Rows) -> float:
        """An estimate, meant to be too low, of how many of these answers for the pool are right."""
        label_count = self.truth.shape[1]
        nearest_names = self.names.likeness(self.pool[:, :-1]).argmax(axis=1)
        guess = min(
            confidence.accuracy_from_agreement(answers, nearest_names, label_count),
            confidence.accuracy_from_neighbours(answers, self.pool[:, :-1]),
        )
        shares = (np.bincount(answers, minlength=label_count) / len(answers)).astype(np.float32)
        tried = confidence.accuracy_from_labels(self.labelled[:, :-1], self.truth, self.names.directions, shares, guess)
        return max(guess, tried, LEAST_LEAD / label_count)


def _as_weights(clusters: Clusters) -> Floats:
    """The clusters' logits as a linear function, taking each whitened vector to have unit length."""
    weights = clustering.SHARPNESS * clusters.directions
    bias = clusters.bias - weights @ clusters.centre
    return np.asarray(FIRST_SCALE * np.column_stack([weights, bias / BIAS_COLUMN]), np.float32)
