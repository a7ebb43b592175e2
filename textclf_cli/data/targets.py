"""What a model should say for each row: its labels, or the probabilities that another model gave them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.data.label_rows import LabelRows

NEGLIGIBLE = 0.02


class SoftLabels(NamedTuple):
    """A row for each text, padded with the id -1. A row of only padding has just its own labels."""

    ids: NDArray[np.int32]
    probabilities: NDArray[np.float32]

    def take(self, rows: NDArray[np.int64]) -> "SoftLabels":
        return SoftLabels(self.ids[rows], self.probabilities[rows])


def targets(labels: LabelRows, soft: SoftLabels | None, count: int, multi_label: bool) -> NDArray[np.float32]:
    """Rows by labels. Of exclusive labels, those not listed share the probability that is left."""
    table = labels.dense(count).astype(np.float32)
    if soft is not None:
        listed = soft.ids >= 0
        rows = listed.any(axis=1)
        if not multi_label:
            left = (1 - soft.probabilities.sum(axis=1)).clip(0) / np.maximum(count - listed.sum(axis=1), 1)
            table[rows] = left[rows, None]
        table[np.nonzero(listed)[0], soft.ids[listed]] = soft.probabilities[listed]
        if not multi_label:
            table[rows] /= table[rows].sum(axis=1, keepdims=True)
    return table


class Truth(NamedTuple):
    """As LabelRows, with how far each label applies."""

    starts: NDArray[np.int64]
    ids: NDArray[np.int32]
    shares: NDArray[np.float32]


def listed_targets(labels: LabelRows, soft: SoftLabels | None, multi_label: bool) -> Truth:
    """As `targets`, without the labels that hardly apply."""
    if soft is None:
        return Truth(*labels, np.ones(len(labels.ids), np.float32))
    listed = (soft.ids >= 0) & (soft.probabilities >= NEGLIGIBLE)
    own = ~((soft.ids[labels.owners] == labels.ids[:, None]) & listed[labels.owners]).any(axis=1)
    rows = np.concatenate([np.nonzero(listed)[0], labels.owners[own]])
    order = np.argsort(rows, kind="stable")
    ids = np.concatenate([soft.ids[listed], labels.ids[own]])[order]
    shares = np.concatenate([soft.probabilities[listed], np.ones(own.sum(), np.float32)])[order]
    if not multi_label:
        shares /= np.bincount(rows[order], shares)[rows[order]]
    return Truth(*LabelRows.of(np.bincount(rows, minlength=len(soft.ids)), ids), shares)
