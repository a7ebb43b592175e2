"""The marks that `pick` and `audit` leave on records, by which a score is kept from being misled.

Picked rows are the hard ones, so they are no sample of real traffic. And a model agrees with the labels that `audit`
suggested, whether or not they are right. Both marks are flat fields, so that they survive CSV.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.runtime import Notify
from textclf_cli.errors import DataError
from textclf_cli.io.batch import Batch
from textclf_cli.io.decoding import BadRecord, Record
from textclf_cli.io.label_values import Labelling, as_labelling, label_key
from textclf_cli.io.ownership import FieldSet

PICKED_AS = "picked_as"
UNCERTAIN = "uncertain"
VARIED = "varied"
RANDOM = "random"  # a fair sample
AUDITED_LABEL = "audited_label"  # the label that the record had when `audit` doubted it, or `label` asked again
HOW_TO_HOLD_OUT = "unlabelled rows count too, so first train again with `--like MODEL --dev FILE`, with these as FILE"


class Finding(NamedTuple):
    """What `audit` wrote on a record."""

    audited: Labelling
    suggested: Labelling  # None if a person looked at the record without `audit`


def finding_in(record: Record) -> Finding | None:
    """The record's finding, if it has one. It may be nested, by `--into`."""
    for holder in (record, *record.values()):
        if isinstance(holder, dict) and AUDITED_LABEL in holder:
            with suppress(BadRecord):
                audited = as_labelling(_decoded(holder[AUDITED_LABEL]))
                if audited is not None:
                    return Finding(audited, as_labelling(_decoded(holder.get("suggested"))))
    return None


def _decoded(value: Any) -> Any:
    """A list that a cell of CSV holds as JSON, or else the value itself."""
    if isinstance(value, str) and value.startswith("["):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


PICKED = FieldSet((PICKED_AS,), lambda record: record.get(PICKED_AS) in (UNCERTAIN, VARIED, RANDOM, "", None))
WAS_AUDITED = FieldSet((AUDITED_LABEL,), lambda record: AUDITED_LABEL in record)


def labelling_key(labelling: Labelling) -> frozenset[str] | None:
    """Equal for two spellings of one label, or of one set of labels."""
    if labelling is None:
        return None
    return frozenset(map(label_key, labelling if isinstance(labelling, list) else [labelling]))


class LabelMarks(NamedTuple):
    """The marks of some rows."""

    picked: NDArray[np.bool_]  # for being hard or unusual
    accepted: NDArray[np.bool_]  # whether the row's label is the one that `audit` suggested in place of another
    audited: dict[int, Labelling]  # by row, for those from `audit`: the label that it had then

    @classmethod
    def joined(cls, parts: Sequence["LabelMarks"]) -> "LabelMarks":
        audited: dict[int, Labelling] = {}
        start = 0
        for part in parts:
            audited |= {start + row: label for row, label in part.audited.items()}
            start += len(part.picked)
        picked = np.concatenate([part.picked for part in parts])
        return cls(picked, np.concatenate([part.accepted for part in parts]), audited)

    def take(self, rows: NDArray[np.int64]) -> "LabelMarks":
        places = np.flatnonzero(np.isin(rows, list(self.audited))).tolist()
        audited = {place: self.audited[int(rows[place])] for place in places}
        return LabelMarks(self.picked[rows], self.accepted[rows], audited)

    def labels_to_score(self, labels: Sequence[Labelling]) -> list[Labelling]:
        """The rows' labels, with the earlier one in place of each that `audit` suggested."""
        scored = list(labels)
        for row in np.flatnonzero(self.accepted).tolist():
            scored[row] = self.audited[row]
        return scored


def read_marks(batch: Batch, labels: Sequence[Labelling]) -> LabelMarks:
    """The marks of a batch, whose rows have these labels. A row with no label has no marks."""
    marks = LabelMarks(np.zeros(batch.size, bool), np.zeros(batch.size, bool), {})
    if not (batch.may_have(PICKED_AS) or batch.may_have(AUDITED_LABEL)):
        return marks
    for row, (record, label) in enumerate(zip(batch.records, labels, strict=True)):
        if label is None:
            continue
        marks.picked[row] = str(record.get(PICKED_AS)) in (UNCERTAIN, VARIED)
        if finding := finding_in(record):
            marks.audited[row] = finding.audited
            marks.accepted[row] = (
                labelling_key(finding.suggested) == labelling_key(label) != labelling_key(finding.audited)
            )
    return marks


class FairGold:
    """Makes the gold labels of one batch after another fit to score a model by, and counts what it changes."""

    def __init__(self) -> None:
        self.picked = 0
        self.accepted = 0

    def of(self, batch: Batch, labels: Sequence[Labelling]) -> list[Labelling]:
        """A picked row gets None, and one with `audit`'s suggestion gets the label that it had before."""
        marks = read_marks(batch, labels)
        marks.picked[list(batch.faults)] = marks.accepted[list(batch.faults)] = False
        self.picked += int(marks.picked.sum())
        self.accepted += int((marks.accepted & ~marks.picked).sum())
        gold = marks.labels_to_score(labels)
        for row in np.flatnonzero(marks.picked).tolist():
            gold[row] = None
        return gold

    def report(self, rows_left: int, notify: Notify) -> None:
        _report(self.picked, self.accepted, rows_left, notify)


def report_marks(marks: LabelMarks, rows_left: int, notify: Notify) -> None:
    """Says how the marks changed the rows that a model is scored on. Raises DataError if no fair row is left."""
    _report(int(marks.picked.sum()), int((marks.accepted & ~marks.picked).sum()), rows_left, notify)


def _report(picked: int, accepted: int, rows_left: int, notify: Notify) -> None:
    if picked and not rows_left:
        raise DataError(
            f"all {picked:,} labelled rows were chosen by `textclf pick`, so they are no fair sample and would give "
            "a false score; draw one with `textclf pick --random`, and label that"
        )
    if picked:
        notify(f"left out {picked:,} rows that `pick` chose, since they are no fair sample")
    report_accepted(accepted, notify)


def report_accepted(count: int, notify: Notify) -> None:
    if count:
        notify(
            f"{count:,} rows have the label that `audit` suggested, which a model would agree with anyway, "
            f"so they are scored by the label that they had before ({AUDITED_LABEL})"
        )
