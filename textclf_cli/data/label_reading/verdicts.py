"""Notices a field in which an annotation tool marks labels as rejected, so that they are not learned as true."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from textclf_cli.data.label_reading.cells import as_score, is_blank
from textclf_cli.data.label_reading.doubts import AS_IS, unlabelled_option
from textclf_cli.errors import DataError, quote
from textclf_cli.io.batch import Batch
from textclf_cli.io.decoding import BadRecord, Record
from textclf_cli.io.fields import find
from textclf_cli.io.label_values import Label, Labelling, label_key

ACCEPTING = {"accept", "accepted", "approve", "approved", "correct", "valid", "validated", "confirmed", "agree", "keep"}
REJECTING = {
    *("reject", "rejected", "incorrect", "wrong", "invalid", "disagree", "discard", "discarded"),
    *("ignore", "ignored", "skip", "skipped"),
}
NEUTRAL = {
    *("pending", "submitted", "draft", "default", "edited", "corrected", "ok", "done", "completed", "todo"),
    *("unsure", "maybe", "flagged", "unreviewed", "reviewed", "review", "in review", "needs review", "needs_review"),
}
VERDICTS = ACCEPTING | REJECTING | NEUTRAL
# Fields that a tool may write only on the rows that were rejected.
SPARSE_FIELDS = ("answer", "verdict", "rejected", "is_rejected", "discarded", "skipped", "ignored", "was_cancelled")
FIRST_ROWS = 4  # of each batch, in which other fields are looked for
_USUAL_NAMES = {"status", "review", "verdict", "decision", "answer"}
_FILLERS = {"is", "was", "label", "annotation", "review", "reviewer", "flag"}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")


class Verdicts:
    """Collects the values of each field that may hold a verdict. `own_fields` are read for other purposes."""

    def __init__(self, label_field: str, own_fields: Collection[str]) -> None:
        self.label_field = label_field
        self.own_fields = {field.casefold() for field in own_fields}
        self.seen: dict[str, set[tuple[str, str]]] = defaultdict(set)  # by field, pairs of its value and a label
        self.ruled_out: set[str] = set()

    def note(self, batch: Batch, labellings: Sequence[Labelling]) -> None:
        """The fields are found in a few records, since decoding all fields of all would be slow."""
        if not batch.size:
            return
        sparse = [field for field in SPARSE_FIELDS if field not in self.own_fields and field not in self.ruled_out]
        samples = batch.head(min(batch.size, FIRST_ROWS)).records + [
            batch.records[row] for row in batch.rows_with(sparse)
        ]
        fields = {field for record in samples for field in self._candidates(record)}
        for field in sorted(fields - self.ruled_out):
            for value, labelling in batch.good(list(zip(batch.column(field), labellings, strict=True))):
                if is_blank(value) or labelling is None:
                    continue
                if not _is_verdict(field, value):
                    self.ruled_out.add(field)
                    break
                labels = labelling if isinstance(labelling, list) else [labelling]
                self.seen[field].update((label_key(value), label_key(label)) for label in labels or [""])

    def check(self) -> None:
        """Stops if some labelled rows are marked as rejected."""
        for field in sorted(self.seen.keys() - self.ruled_out):
            pairs = self.seen[field]
            rejecting = sorted({value for value, _ in pairs if _rejects(field, value)})
            rejected = {label for value, label in pairs if value in rejecting}
            others = {label for value, label in pairs if value not in rejecting}
            restates_label = len(rejected) == len(others) == 1 and rejected != others
            if rejecting and not restates_label:
                options = " ".join(unlabelled_option(f"{field}={value}") for value in rejecting)
                raise DataError(
                    f"in some rows {quote(field)} is {quote(rejecting[0])}, which seems to mark their labels as "
                    f"rejected; pass {options} to leave those rows out, or {AS_IS} if their labels are right"
                )

    def _candidates(self, record: Record) -> Iterator[str]:
        """The fields of the record, and of the objects round its label, whose name or value is that of a verdict."""
        steps = self.label_field.split(".")
        for depth in range(len(steps)):
            try:
                holder = find(record, ".".join(steps[:depth])) if depth else record
            except BadRecord:
                return
            for key, value in holder.items() if isinstance(holder, dict) else ():
                field = ".".join([*steps[:depth], str(key)])
                scores_prediction = "prediction" in holder and _name(field) in ("correct", "incorrect", "wrong")
                if field.casefold() in self.own_fields or scores_prediction:
                    continue
                if (
                    _name(field) in ACCEPTING | REJECTING | _USUAL_NAMES
                    if is_blank(value)
                    else _is_verdict(field, value)
                ):
                    yield field


def _name(field: str) -> str:
    """The word that a field's name comes down to: "rejected" for is_rejected and labelRejected."""
    words = [word.lower() for word in _WORD.findall(field.rpartition(".")[2])]
    if words in (["was", "cancelled"], ["was", "canceled"]):  # plain "cancelled" is more often about an order
        return "rejected"
    return " ".join(word for word in words if word not in _FILLERS) or " ".join(words)


def _is_verdict(field: str, value: Any) -> bool:
    if isinstance(value, str) and value.strip().lower() in VERDICTS:
        return True
    return isinstance(value, Label) and as_score(value) in (0, 1) and _name(field) in ACCEPTING | REJECTING


def _rejects(field: str, value: str) -> bool:
    if value.lower() in VERDICTS:
        return value.lower() in REJECTING
    return as_score(value) == (_name(field) in REJECTING)
