"""Cosine geometry on dense vectors: unit lengths, nearest neighbours and averages over them."""

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Floats

Rows = NDArray[np.intp]

ROWS_AT_ONCE = 256  # of a table of similarities, which is never held whole
TINY = 1e-6


def unit(vectors: Floats) -> Floats:
    """Each vector scaled to length 1. A zero vector stays zero."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, TINY), np.float32)


def nearest_neighbours(points: Floats, count: int) -> Rows:
    """For each unit vector, the rows of the `count` others that are most like it, nearest first."""
    count = min(count, len(points) - 1)
    neighbours = np.empty((len(points), count), np.intp)
    for start in range(0, len(points), ROWS_AT_ONCE):
        similarities = points[start : start + ROWS_AT_ONCE] @ points.T
        rows = np.arange(len(similarities))
        similarities[rows, start + rows] = -np.inf
        for rank in range(count):  # for a few neighbours, repeated argmax is quicker than a partition
            nearest = similarities.argmax(axis=1)
            neighbours[start + rows, rank] = nearest
            similarities[rows, nearest] = -np.inf
    return neighbours


def neighbour_mean(values: Floats, neighbours: Rows) -> Floats:
    """For each row, the mean of its neighbours' values; or its own, if it is the only row."""
    if not neighbours.size:
        return values.copy()
    total = np.zeros_like(values)
    for column in neighbours.T:
        total += values[column]
    return np.asarray(total / neighbours.shape[1], np.float32)


def best_similarity(points: Floats, others: Floats) -> Floats:
    """For each unit vector, its cosine with the nearest of `others`, or -1 if there are none."""
    best = np.empty(len(points), np.float32)
    for start in range(0, len(points), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        best[rows] = (points[rows] @ others.T).max(axis=1, initial=-1)
    return best


def principal_components(points: Floats, count: int) -> Floats:
    """The points in the `count` directions that keep most of their dot products."""
    _, directions = np.linalg.eigh(points.T @ points)
    return np.asarray(points @ directions[:, -count:], np.float32)


class Whitening:
    """An affine map that centres vectors, damps their strongest directions, and makes their mean square length 1.

    `power` 0.5 is whitening with a shrunk covariance, and 0 only centres and scales.
    """

    def __init__(self, vectors: Floats, power: float) -> None:
        self.centre: Floats = vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
        centred = vectors - self.centre
        variances, directions = np.linalg.eigh(centred.T @ centred / len(centred))
        variances = np.maximum(variances, 0) + TINY / len(variances)
        scales = (variances + variances.mean()) ** -power
        scales /= np.sqrt((variances * scales**2).sum())
        self.matrix: Floats = (directions * scales).astype(np.float32)
        self.gain = float(np.sqrt((scales**2).mean()))  # how much longer a typical direction becomes

    def __call__(self, vectors: Floats) -> Floats:
        return (vectors - self.centre) @ self.matrix
