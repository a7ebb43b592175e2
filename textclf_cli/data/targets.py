"""What a model should say for each row: its labels, or the probabilities that another model gave them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.csr import Csr

NEGLIGIBLE = 0.02


class SoftLabels(NamedTuple):
    """A row for each text, padded with the id -1. A row of only padding has just its own labels."""

    ids: NDArray[np.int32]
    probabilities: NDArray[np.float32]

    def take(self, rows: NDArray[np.int64]) -> "SoftLabels":
        return SoftLabels(self.ids[rows], self.probabilities[rows])


def targets(labels: Csr, soft: SoftLabels | None, count: int, multi_label: bool) -> NDArray[np.float32]:
    """The target probabilities, as a dense table of rows by `count` labels.

    Where a row has one label, those that its soft labels do not list split the probability that is left.
    """
    table = labels.dense(count).astype(np.float32)
    if soft is None:
        return table
    listed = soft.ids >= 0
    rows = listed.any(axis=1)
    if not multi_label:
        left = (1 - soft.probabilities.sum(axis=1)).clip(0) / np.maximum(count - listed.sum(axis=1), 1)
        table[rows] = left[rows, None]
    table[np.nonzero(listed)[0], soft.ids[listed]] = soft.probabilities[listed]
    if not multi_label:
        table[rows] /= table[rows].sum(axis=1, keepdims=True)
    return table


def sparse_targets(labels: Csr, soft: SoftLabels | None, multi_label: bool) -> Csr:
    """The target probabilities, as a sparse matrix that leaves out the negligible ones."""
    if soft is None:
        return labels
    listed = (soft.ids >= 0) & (soft.probabilities >= NEGLIGIBLE)
    # A row's own label counts fully, unless its soft labels give it a probability.
    unlisted = ~((soft.ids[labels.owners] == labels.ids[:, None]) & listed[labels.owners]).any(axis=1)
    rows = np.concatenate([np.nonzero(listed)[0], labels.owners[unlisted]])
    order = np.argsort(rows, kind="stable")
    ids = np.concatenate([soft.ids[listed], labels.ids[unlisted]])[order]
    probabilities = np.concatenate([soft.probabilities[listed], np.ones(unlisted.sum(), np.float32)])[order]
    if not multi_label:
        probabilities /= np.bincount(rows[order], probabilities)[rows[order]]
    return Csr.from_sizes(np.bincount(rows, minlength=len(soft.ids)), ids, probabilities)
