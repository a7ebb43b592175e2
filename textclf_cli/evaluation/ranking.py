"""How well scores rank: ROC AUC and average precision for each label, and precision at k for each row."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Array, Rows
from textclf_cli.core.csr import Csr, offsets
from textclf_cli.data.labels import LabelSet
from textclf_cli.evaluation.marking import fraction, pairs
from textclf_cli.evaluation.metrics import MOST_RANKED, Outcomes
from textclf_cli.evaluation.score_table import LOWEST, ScoreTable
from textclf_cli.io.decoding import Record
from textclf_cli.io.label_values import Label

CUTOFFS = 1, 3, MOST_RANKED
AT_K = tuple(f"{name}_at_{k}" for name in ("precision", "recall") for k in CUTOFFS)


class Areas(NamedTuple):
    """The areas under one label's two curves."""

    roc_auc: float
    average_precision: float


def areas(scores: Array, positives: Array) -> Areas:
    """ROC AUC and average precision, as scikit-learn defines them, ties included.

    `positives` are the scores of the rows that have the label. Some rows must have it, and some must lack it.
    """
    scores, positives = np.sort(scores), np.sort(positives)
    positives_below, below = np.searchsorted(positives, positives), np.searchsorted(scores, positives)
    negatives_below = below - positives_below
    negatives_not_above = np.searchsorted(scores, positives, "right") - np.searchsorted(positives, positives, "right")
    roc_auc = (negatives_below + negatives_not_above).mean() / 2 / (len(scores) - len(positives))
    precisions = (len(positives) - positives_below) / (len(scores) - below)
    return Areas(float(roc_auc), float(precisions.mean()))


def label_areas(
    outcomes: Outcomes, table: ScoreTable, label_set: LabelSet, parts: Sequence[Rows], none_label: Label | None
) -> list[dict[int, Areas]]:
    """For each part of the rows, the areas of each label that some of its rows have and some lack.

    The table is read once for all the parts. A label that the model lacks ranks no better than chance.
    """
    rows = len(outcomes.gold)
    gold = label_set.number(outcomes.gold)
    rows_of_label = _transposed(gold, len(label_set.labels))
    parts_of_row = _transposed(Csr.from_sizes(np.array([len(part) for part in parts]), np.concatenate(parts)), rows)
    found: list[dict[int, Areas]] = [{} for _ in parts]

    def measure(id: int, scores: Array) -> None:
        positive_rows = rows_of_label.take(np.array([id])).ids
        is_positive = np.zeros(rows, bool)
        is_positive[positive_rows] = True
        for index in np.unique(parts_of_row.take(positive_rows).ids).tolist():
            own_scores, own_positives = scores[parts[index]], is_positive[parts[index]]
            if not own_positives.all():
                found[index][id] = areas(own_scores, own_scores[own_positives])

    ids = [label_set.find(label) for label in table.labels]
    table_rows = np.array(outcomes.table_rows)
    unscored = table_rows < 0
    for id, column in zip(ids, table.columns(), strict=True):
        if id is not None:
            measure(id, np.where(unscored, LOWEST, column[table_rows]))
    if table.is_whole:
        none_id = None if none_label is None else label_set.find(none_label)  # a model need not know it to refuse
        for id in set(gold.ids.tolist()).difference(ids, [none_id]):
            measure(id, np.zeros(rows, np.float32))
    return found


def _transposed(matrix: Csr, columns: int) -> Csr:
    order = np.argsort(matrix.ids, kind="stable")
    return Csr(offsets(np.bincount(matrix.ids, minlength=columns)), matrix.owners[order])


def area_figures(found: Sequence[Areas]) -> Record:
    """The mean of some labels' areas, or nulls if there are none."""
    if not found:
        return dict.fromkeys(Areas._fields)
    return dict(zip(Areas._fields, np.mean(found, axis=0).round(6).tolist(), strict=True))


class RankedHits(NamedTuple):
    """For each row, which of its likeliest labels are gold."""

    hits: NDArray[np.bool_]  # rows by ranks
    gold_sizes: NDArray[np.int64]

    @classmethod
    def of(cls, outcomes: Outcomes, table: ScoreTable | None, label_set: LabelSet) -> "RankedHits":
        """From a model's own table of scores, or else from the `top` that `predict` wrote."""
        if table is not None and table.is_whole:
            ids = np.array([*(_id(label, label_set) for label in table.labels), -1])
            ranked = ids[table.likeliest(MOST_RANKED)[outcomes.table_rows]]
        else:
            known = {label: _id(label, label_set) for label in {label for row in outcomes.ranked for label in row}}
            ranked = np.full((len(outcomes.gold), max(map(len, outcomes.ranked), default=0)), -1)
            for row, labels in enumerate(outcomes.ranked):
                ranked[row, : len(labels)] = [known[label] for label in labels]
        gold, labels_in_all = label_set.number(outcomes.gold), len(label_set.labels)
        hits = np.isin(np.arange(len(ranked))[:, None] * labels_in_all + ranked, pairs(gold, labels_in_all))
        return cls(hits & (ranked >= 0), gold.sizes)

    def figures(self, rows: Rows, rejected: int) -> Record:
        """Precision and recall at each k, on these rows. They are null if fewer than k labels were ranked."""
        figures: Record = dict.fromkeys(AT_K)
        for k in CUTOFFS:
            if k <= self.hits.shape[1]:
                hits = self.hits[rows, :k].sum()
                figures[f"precision_at_{k}"] = fraction(hits, k * (len(rows) + rejected))
                figures[f"recall_at_{k}"] = fraction(hits, self.gold_sizes[rows].sum() + rejected)
        return figures


def _id(label: Label, label_set: LabelSet) -> int:
    id = label_set.find(label)
    return -1 if id is None else id
