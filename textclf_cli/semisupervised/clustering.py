"""The first guess at a head: soft spherical k-means that starts from the names, stays near them, and estimates priors.

No cluster is made to have any share of the rows. When one label has most of them, their mean is that label's own, and
its rows would lie on all sides of it. So angles are taken at the mean of the clusters, in which all count alike.
"""

from typing import NamedTuple

import numpy as np

from textclf_cli.core.arrays import Floats
from textclf_cli.semisupervised.geometry import TINY, Whitening, unit
from textclf_cli.semisupervised.logistic import softmax

ROUNDS = 4  # more let the clusters drift from the names to whatever else divides the texts
FIRST_SHARPNESS = 2.0  # logits for each standard deviation of the likeness to the anchors
UNCENTRED_WEIGHT = 0.8  # how far the first guess trusts that the name nearest to the mean text is the commonest label
SHARPNESS = 30.0  # logits for each unit of cosine with a cluster's direction
ANCHOR_PULL = 0.45  # beside 1 for the cluster's own direction
FULL_CLUSTER = 12.0  # a cluster whose unit vectors add up to less than this length leans more on its anchor
PRIOR_WEIGHT = 1.9  # above 1, since SHARPNESS overstates the evidence of a cosine
PRIOR_FLOOR = 0.04  # added to each share, so that a small label is not starved by those a little larger
LABELLED_WEIGHT = 0.15  # of a labelled row, beside 1 for a name; the rows that people label are often not typical
NEVER = -60.0  # the bias of a label of which nothing is known


class Clusters(NamedTuple):
    directions: Floats  # a unit vector for each label
    centre: Floats  # from which they point
    bias: Floats

    def cosines(self, points: Floats) -> Floats:
        return unit(points - self.centre) @ self.directions.T

    def logits(self, points: Floats) -> Floats:
        return SHARPNESS * self.cosines(points) + self.bias


class Names(NamedTuple):
    """The label names, among the whitened texts."""

    directions: Floats  # how each differs from the others, as a unit vector; zeros if nothing is known of it
    offsets: Floats  # how far the mean text lies along each, which centring hides

    @classmethod
    def of(cls, vectors: Floats, whitening: Whitening) -> "Names":
        """Names are centred on their own mean, since they all differ from the texts in being short and abstract."""
        is_known = np.asarray(vectors.any(axis=1))
        if is_known.sum() < 2:
            directions = unit(whitening(vectors)) * is_known[:, None]
            return cls(directions, np.zeros(len(vectors), np.float32))
        differences = (vectors - vectors[is_known].mean(axis=0)) * is_known[:, None]
        directions = unit(differences @ whitening.matrix)
        return cls(directions, unit(differences) @ whitening.centre * whitening.gain)

    def likeness(self, points: Floats) -> Floats:
        """Rows by labels. The greatest of a row is its nearest name."""
        return points @ self.directions.T + UNCENTRED_WEIGHT * self.offsets


def cluster(unlabelled: Floats, labelled: Floats, truth: Floats, names: Names) -> Clusters:
    """Clusters whitened vectors. `truth` is labelled rows by labels, and each of its rows adds up to 1 or to 0.

    A label's anchor is its name and its labelled rows together. A few hard rows must not pull it from the name.
    """
    if len(unlabelled):  # self-training would entrench that; without it, the rows must outweigh a misleading name
        truth = LABELLED_WEIGHT * truth
    labelled_counts = truth.sum(axis=0)
    anchors = unit(names.directions + truth.T @ unit(labelled))
    is_known = anchors.any(axis=1)
    barred = np.where(is_known, 0, NEVER).astype(np.float32)
    clusters = Clusters(anchors, np.zeros(anchors.shape[1], np.float32), barred)
    if not len(unlabelled) or not is_known.any():
        return clusters

    likeness = unlabelled @ anchors.T + UNCENTRED_WEIGHT * names.offsets / (1 + labelled_counts)
    logits = FIRST_SHARPNESS * likeness / max(float(likeness.std()), TINY) + barred
    points = np.concatenate([labelled, unlabelled])
    for _ in range(ROUNDS):
        members = np.concatenate([truth, softmax(logits)])
        sizes = members.sum(axis=0)
        means = members.T @ points / (sizes[:, None] + TINY)
        centre = means[is_known].mean(axis=0)
        directions = unit(points - centre)
        sums = members.T @ directions
        own = sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), FULL_CLUSTER)
        anchors = unit(names.directions + truth.T @ directions[: len(labelled)])
        bias = PRIOR_WEIGHT * np.log(sizes / len(points) + PRIOR_FLOOR)
        clusters = Clusters(unit(own + ANCHOR_PULL * anchors), centre, bias - bias.mean() + barred)
        logits = clusters.logits(unlabelled)
    return clusters
