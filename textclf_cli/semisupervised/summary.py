"""Each label's share of the texts and its most typical ones, by which a user sees a bad name at once."""

from typing import NamedTuple

import numpy as np

from textclf_cli.core.arrays import Floats
from textclf_cli.semisupervised.geometry import unit
from textclf_cli.semisupervised.picking import DUPLICATE_COSINE
from textclf_cli.semisupervised.self_training import Head

MOST_TRIED = 200  # of a label's rows, in the search for typical ones that differ


class LabelSummary(NamedTuple):
    share: float  # of the texts that get this label
    typical_rows: list[int]


def summarise_labels(head: Head, vectors: Floats, examples: int = 3) -> list[LabelSummary]:
    """A summary for each label, in order.

    Typical rows are those nearest the mean of the label's rows. The most confident ones would flatter a bad name.
    """
    directions = unit(vectors - vectors.mean(axis=0))
    summaries = []
    for column in head.chosen(vectors).T:
        rows = np.flatnonzero(column)
        summaries.append(LabelSummary(len(rows) / len(vectors), rows[_typical(directions[rows], examples)].tolist()))
    return summaries


def _typical(directions: Floats, count: int) -> list[int]:
    """The rows nearest the mean, without near-duplicates."""
    nearest_first = np.argsort(-(directions @ directions.sum(axis=0)), kind="stable")
    chosen: list[int] = []
    for row in nearest_first[:MOST_TRIED].tolist():
        if len(chosen) == count:
            break
        if (directions[chosen] @ directions[row] < DUPLICATE_COSINE).all():
            chosen.append(row)
    return chosen
