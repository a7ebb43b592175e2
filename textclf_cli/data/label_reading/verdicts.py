"""Notices a field in which an annotation tool marks labels as rejected, so that they are not learned as true."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from textclf_cli.data.label_reading.cells import AS_IS, as_score, is_blank
from textclf_cli.data.label_reading.doubts import unlabelled_option
from textclf_cli.errors import DataError, quote
from textclf_cli.io.batch import Batch
from textclf_cli.io.decoding import BadRecord, Record
from textclf_cli.io.fields import find
from textclf_cli.io.label_values import Label, Labelling, as_label_list, label_key

ACCEPTING = {"accept", "accepted", "approve", "approved", "correct", "valid", "validated", "confirmed", "agree", "keep"}
REJECTING = {
    *("reject", "rejected", "incorrect", "wrong", "invalid", "disagree", "discard", "discarded"),
    *("ignore", "ignored", "skip", "skipped", "decline", "declined", "deny", "denied", "refuse", "refused"),
}
NEUTRAL = {
    *("pending", "submitted", "draft", "default", "edited", "corrected", "ok", "done", "completed", "todo"),
    *("unsure", "maybe", "flagged", "unreviewed", "reviewed", "review", "in review", "needs review", "needs_review"),
}
VERDICTS = ACCEPTING | REJECTING | NEUTRAL
# A no in a field with one of these names rejects the label. One that is not "confirmed" may only be unchecked.
_NO_REJECTS = (ACCEPTING - {"validated", "confirmed"}) | {"verdict", "ok"}
# A field whose name has one of these words judges something else than the label, as loan_status does.
_OTHER_SUBJECTS = {
    *("loan", "claim", "order", "payment", "transaction", "application", "offer", "refund", "return", "invoice"),
    *("ticket", "case", "complaint", "paper", "patch", "build", "ci", "resolution", "stance", "email", "address"),
}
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
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)  # by field, the rows with each value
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
                self.counts[field][label_key(value)] += 1
                labels = as_label_list(labelling)
                self.seen[field].update((label_key(value), label_key(label)) for label in labels or [""])

    def check(self) -> None:
        """Stops if some labelled rows are marked as rejected."""
        for field in sorted(self.seen.keys() - self.ruled_out):
            pairs = self.seen[field]
            rejecting = sorted({value for value, _ in pairs if _rejects(field, value)})
            rejected = {label for value, label in pairs if value in rejecting}
            others = {label for value, label in pairs if value not in rejecting}
            restates_label = len(rejected) == len(others) == 1 and rejected != others
            counts = self.counts[field]
            # fastai's is_valid is false in most rows, since it marks those that are held out for validation.
            marks_a_split = _name(field) == "valid" and sum(counts[one] for one in rejecting) > counts.total() / 2
            if rejecting and not restates_label and not marks_a_split:
                options = " ".join(unlabelled_option(f"{field}={value}") for value in rejecting)
                raise DataError(
                    f"in some rows {quote(field)} is {quote(rejecting[0])}, which seems to mark their labels as "
                    f"rejected; pass {options} to leave those rows out, or {AS_IS} if their labels are right"
                )

    def _candidates(self, record: Record) -> Iterator[str]:
        """The fields of the record, its objects, and those round its label, whose name or value is a verdict's."""
        steps = self.label_field.split(".")
        paths = [steps[:depth] for depth in range(len(steps))]
        objects = [key for key, value in record.items() if isinstance(value, dict) and isinstance(key, str)]
        for path in paths + [[key] for key in objects if key.casefold() not in self.own_fields]:
            try:
                holder = find(record, ".".join(path)) if path else record
            except BadRecord:
                return
            if not isinstance(holder, dict):
                continue
            for key, value in holder.items():
                field = ".".join([*path, str(key)])
                scores_prediction = "prediction" in holder and _name(field) in ("correct", "incorrect", "wrong")
                if field.casefold() in self.own_fields or scores_prediction or _is_about_another_thing(field):
                    continue
                awaits_a_verdict = is_blank(value) and _name(field) in ACCEPTING | REJECTING | _USUAL_NAMES
                if awaits_a_verdict or _is_verdict(field, value):
                    yield field


def _name(field: str) -> str:
    """The word that a field's name comes down to: "rejected" for is_rejected and labelRejected."""
    words = [word.lower() for word in _WORD.findall(field.rpartition(".")[2])]
    if words in (["was", "cancelled"], ["was", "canceled"]):  # plain "cancelled" is more often about an order
        return "rejected"
    return " ".join(word for word in words if word not in _FILLERS) or " ".join(words)


def _is_about_another_thing(field: str) -> bool:
    return not _OTHER_SUBJECTS.isdisjoint(word.lower() for word in _WORD.findall(field))


def _is_verdict(field: str, value: Any) -> bool:
    if isinstance(value, str) and value.strip().lower() in VERDICTS:
        return True
    return isinstance(value, Label) and as_score(value) in (0, 1) and _name(field) in _NO_REJECTS | REJECTING


def _rejects(field: str, value: str) -> bool:
    if value.lower() in VERDICTS:
        return value.lower() in REJECTING
    return as_score(value) == (_name(field) in REJECTING)
