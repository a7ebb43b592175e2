"""Puts `eval`'s record together: the figures for all rows, for their ranking, and for each group."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from textclf_cli.data.labels import LabelSet
from textclf_cli.evaluation.groups import Groups
from textclf_cli.evaluation.metrics import Outcomes, score
from textclf_cli.evaluation.ranking import Areas, RankedHits, area_figures, label_areas
from textclf_cli.evaluation.regression import mean_prediction, score_numbers
from textclf_cli.evaluation.score_table import ScoreTable
from textclf_cli.io.decoding import Record
from textclf_cli.io.label_values import Label

Members = Sequence[tuple[Label | None, NDArray[np.int64]]]  # each group's value and rows

ONLY_FOR_ALL_ROWS = {
    *("rejected", "unlabelled", "text_truncated", "multi_label", "numeric"),
    *("confusions", "reliability", "curve"),
}


def record_for_labels(
    outcomes: Outcomes, table: ScoreTable | None, label_set: LabelSet, none_label: Label | None, groups: Groups | None
) -> Record:
    """The record for a classifier. Without a table of scores, the figures that need one are null."""
    members = groups.largest_first() if groups else []
    parts = [np.arange(len(outcomes.gold)), *(rows for _, rows in members)]
    records = [score(outcomes, label_set, none_label)]
    records += [score(outcomes.take(rows.tolist()), label_set, none_label) for _, rows in members]
    found = [{} for _ in parts] if table is None else label_areas(outcomes, table, label_set, parts, none_label)
    for record, areas in zip(records, found, strict=True):
        _add_areas(record, areas, label_set)
    if outcomes.multi_label:
        hits = RankedHits.of(outcomes, table, label_set)
        for record, rows in zip(records, parts, strict=True):
            record |= hits.figures(rows, record["rejected"])
    return _joined(records, groups, members)


def record_for_numbers(outcomes: Outcomes, groups: Groups | None) -> Record:
    """The record for a numeric model."""
    members = groups.largest_first() if groups else []
    stand_in = mean_prediction(outcomes)
    records = [score_numbers(outcomes), *(score_numbers(outcomes.take(rows.tolist()), stand_in) for _, rows in members)]
    return _joined(records, groups, members)


def _add_areas(record: Record, areas: dict[int, Areas], label_set: LabelSet) -> None:
    record |= area_figures([areas[id] for id in sorted(areas)])
    for row in record["labels"]:
        id = label_set.find(row["label"])
        row |= area_figures([areas[id]] if id in areas else [])


def _joined(records: list[Record], groups: Groups | None, members: Members) -> Record:
    """The first record, with the others as its `groups`. In each, the single figures come before the lists."""
    whole, *others = (dict(sorted(one.items(), key=lambda item: isinstance(item[1], list))) for one in records)
    if groups is None:
        return whole
    listed = [
        {"value": value} | {name: figure for name, figure in record.items() if name not in ONLY_FOR_ALL_ROWS}
        for (value, _), record in zip(members, others, strict=True)
    ]
    return whole | {"by": groups.field, "groups": listed}
