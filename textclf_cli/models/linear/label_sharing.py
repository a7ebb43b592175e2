"""Lets labels borrow weights from similar labels, as the leaves of a taxonomy can from their branch."""

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Floats
from textclf_cli.models.linear.sparse_kernel import RowAdder
from textclf_cli.models.linear.sparse_vectors import SparseVector, as_columns, top_k

COMPARED_WEIGHTS, MAX_NEIGHBOURS = 200, 300
MIN_SIMILARITY = 0.3  # as a fraction of the nearest label's
STRENGTHS = (0.25, 0.5, 1, 2, 4)  # the weight of all neighbours together, beside the label's own
SIGNIFICANT = 2.5  # standard deviations


def profile_of(weights: SparseVector, squared_scales: Floats) -> SparseVector:
    """A label's strongest weights, as a unit vector."""
    unscaled = weights.values.clip(0) / np.sqrt(squared_scales[weights.ids] + np.float32(1e-12))
    strongest = top_k(unscaled, COMPARED_WEIGHTS)
    norm = np.linalg.norm(unscaled[strongest]) + np.float32(1e-12)
    return SparseVector(weights.ids[strongest], unscaled[strongest] / norm)


def nearest_labels(profiles: list[SparseVector], columns: int) -> list[SparseVector]:
    """For each label, its neighbours by the cosine of their profiles, with mixing weights that sum to 1."""
    inverted_index = RowAdder(as_columns(profiles, columns), len(profiles))
    neighbours = []
    for label, profile in enumerate(profiles):
        others, cosines = inverted_index.weighted_sum(profile.ids, profile.values)
        cosines[others == label] = 0
        near = top_k(cosines, MAX_NEIGHBOURS)
        near = near[cosines[near] > MIN_SIMILARITY * cosines.max(initial=0)]
        neighbours.append(SparseVector(others[near], cosines[near] / cosines[near].sum()))
    return neighbours


def best_strength(scores: Floats, truth: NDArray[np.int32], neighbours: list[SparseVector]) -> float:
    """How much to borrow: nothing, unless McNemar's test shows a gain. `scores` is labels by rows not learned yet."""
    borrowed = np.stack([mixture @ (scores[others] + 1) for others, mixture in neighbours])
    right_before = scores.argmax(axis=0) == truth
    best, best_gain = 0.0, 0
    for strength in STRENGTHS:
        right_after = (scores + strength * borrowed).argmax(axis=0) == truth
        gain = right_after.sum() - right_before.sum()
        if gain > max(best_gain, SIGNIFICANT * np.sqrt((right_after != right_before).sum())):
            best, best_gain = strength, gain
    return best
