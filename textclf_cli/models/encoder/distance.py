"""How far a text's vector lies from those of every label, by which a model loses confidence in out-of-scope text.

It is the Mahalanobis distance to the nearest label's mean (Lee et al. 2018). Only means and a covariance are kept.
"""

from typing import NamedTuple

import numpy as np

from textclf_cli.core.arrays import Floats, Rows
from textclf_cli.errors import ModelError
from textclf_cli.models.tensors import Tensors, checked

LEAST_TEXTS, LEAST_TEXTS_A_MEAN = 200, 5  # with fewer, the statistics would give single texts away
LEAST_HELD_OUT = 40
SHRINKAGE = 0.1
DECAY, LEAST_TRUST = 0.5, 0.02
LEAST_SPREAD = 0.05


class Distance(NamedTuple):
    whitening: Floats  # width by width
    means: Floats  # whitened; one for each label that has enough texts, and one for all the others
    usual: Floats  # held-out texts' median distance, and how much further their 95th percentile is

    def of(self, vectors: Floats) -> Floats:
        """The log of each vector's distance. Unlike a BLAS product, einsum rounds a row alike in any batch."""
        whitened = np.einsum("tw,vw->tv", vectors, self.whitening)
        to_means = np.square(self.means).sum(axis=1) - 2 * np.einsum("tv,lv->tl", whitened, self.means)
        squares = np.square(whitened).sum(axis=1) + to_means.min(axis=1)
        return np.asarray(np.log(np.maximum(squares, 1e-6)) / 2, np.float32)

    def trust(self, vectors: Floats) -> Floats:
        """A factor for each text's scores."""
        return trust_at(self.of(vectors), self.usual)

    def tensors(self) -> Tensors:
        return {f"distance/{name}": value for name, value in self._asdict().items()}

    @classmethod
    def saved_in(cls, tensors: Tensors, width: int) -> "Distance | None":
        """The distance among a model's tensors, if it has one. Raises ModelError unless it is sound."""
        if not any(name.startswith("distance/") for name in tensors):
            return None
        distance = cls(
            whitening=checked(tensors, "distance/whitening", np.float32, width, width),
            means=checked(tensors, "distance/means", np.float32, None, width),
            usual=checked(tensors, "distance/usual", np.float32, 2),
        )
        if not len(distance.means) or distance.usual[1] <= 0:
            raise ModelError("its distance is inconsistent")
        return distance


def usual_distances(held_out: Floats) -> Floats | None:
    """A Distance's `usual`, given the distances of held-out texts. None if they are too few."""
    if len(held_out) < LEAST_HELD_OUT:
        return None
    median, far = np.quantile(held_out, [0.5, 0.95])
    return np.array([median, max(far - median, LEAST_SPREAD)], np.float32)


def trust_at(distances: Floats, usual: Floats) -> Floats:
    """It is 1 up to the median distance, 0.6 at the 95th percentile, and goes on falling exponentially."""
    median, spread = usual
    return np.asarray(np.maximum(np.exp(-DECAY * np.maximum(distances - median, 0) / spread), LEAST_TRUST), np.float32)


def distance_bytes(labels: int, width: int) -> int:
    """The most that a Distance's tensors can take."""
    return 4 * ((width + labels) * width + 2)


def fit_distance(vectors: Floats, labels: Rows) -> Distance | None:
    """The distance for distinct texts, or None if they are too few. Its `usual` is still to be set."""
    groups = np.where(np.bincount(labels)[labels] >= LEAST_TEXTS_A_MEAN, labels, -1)
    kept = np.bincount(groups + 1)[groups + 1] >= LEAST_TEXTS_A_MEAN
    if kept.sum() < LEAST_TEXTS:
        return None
    vectors = vectors[kept]
    _, groups, sizes = np.unique(groups[kept], return_inverse=True, return_counts=True)
    means = np.zeros((len(sizes), vectors.shape[1]))
    np.add.at(means, groups, vectors / sizes[groups, None])
    residuals = vectors - means[groups]
    variances, axes = np.linalg.eigh(residuals.T @ residuals / len(vectors))
    shrinkage = max(SHRINKAGE, vectors.shape[1] / (vectors.shape[1] + len(vectors)))
    variances = (1 - shrinkage) * variances + shrinkage * max(variances.mean(), 1e-8)
    whitening = (axes / np.sqrt(variances)) @ axes.T
    return Distance(whitening.astype(np.float32), (means @ whitening).astype(np.float32), np.ones(2, np.float32))
