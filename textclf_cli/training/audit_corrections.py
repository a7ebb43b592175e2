"""Lets the records that `audit` wrote, with their corrected labels, win over the old rows. It needs no ids."""

from collections import defaultdict, deque

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.csr import Csr
from textclf_cli.data.inputs import Inputs, all_source_hashes
from textclf_cli.data.label_marks import LabelMarks, labelling_key
from textclf_cli.data.labels import LabelSet, count_spellings
from textclf_cli.data.sources import Lineage
from textclf_cli.io.label_values import Labelling

Key = tuple[int, frozenset[str] | None]  # the hash of what a model reads of a row, and a labelling


def apply_corrections(
    labels: list[Labelling], marks: LabelMarks, lineage: Lineage, inputs: Inputs
) -> NDArray[np.bool_]:
    """Returns which rows are superseded, and updates `labels` and `marks` in place.

    A correction replaces one row that has its text and the label that was audited, wherever that row stands.
    Further such rows, and augmented copies, take its label. Of two corrections for one row the last wins.
    """
    superseded = np.zeros(len(labels), bool)
    corrections = [row for row in sorted(marks.audited) if lineage.originals[row]]
    if not corrections:
        return superseded
    hashes = lineage.hashes ^ all_source_hashes(inputs.categories) if inputs.categories else lineage.hashes

    def key(row: int, labelling: Labelling) -> Key:
        return int(hashes[row]), labelling_key(labelling)

    old_rows = [
        row for row in np.flatnonzero(np.isin(hashes, hashes[corrections])).tolist() if row not in marks.audited
    ]
    replaceable: dict[Key, deque[int]] = defaultdict(deque)
    for row in old_rows:
        if lineage.originals[row]:
            replaceable[key(row, labels[row])].append(row)

    latest: dict[Key, int] = {}
    for row in corrections:
        audited = key(row, marks.audited[row])
        earlier = latest.get(audited)
        if replaceable[audited]:
            earlier = replaceable[audited].popleft()
            superseded[earlier] = True
            _keep_first_label(marks, row, earlier, confirms=key(row, labels[row]) == audited)
        elif earlier is not None and key(earlier, labels[earlier]) != key(row, labels[row]):
            superseded[earlier] = True
        latest[audited] = row
        if key(row, labels[row]) != audited:  # a later audit may doubt this label in its turn
            replaceable[key(row, labels[row])].append(row)

    for row in old_rows:
        correction = -1
        while not superseded[row] and latest.get(key(row, labels[row]), -1) > correction:
            correction = latest[key(row, labels[row])]
            labels[row] = labels[correction]
            marks.accepted[row] = marks.accepted[correction]
            marks.audited[row] = marks.audited[correction]
    return superseded


def _keep_first_label(marks: LabelMarks, row: int, replaced: int, confirms: bool) -> None:
    """After two audits whose suggestions were both taken, a row is still scored by the label that it began with."""
    if marks.accepted[replaced] and (marks.accepted[row] or confirms):
        marks.accepted[row] = True
        marks.audited[row] = marks.audited[replaced]


def number_scored_labels(labels: list[Labelling], marks: LabelMarks, label_set: LabelSet) -> Csr:
    """The numbers of the labels that the rows are scored by. One that no row has any longer is added to `label_set`."""
    scored = marks.labels_to_score(labels)
    label_set.add(count_spellings(scored), "fold", lambda _: None)
    return label_set.number(scored)
