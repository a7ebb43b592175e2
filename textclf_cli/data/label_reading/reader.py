"""Reads the labels of records: first row by row, and then as a whole column, which shows what one row cannot."""

import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

from textclf_cli.core.runtime import Notify
from textclf_cli.data.label_options import (
    BEST,
    EMPTY_LIST,
    KnownLabels,
    LabelOptions,
    as_label_fields,
    as_label_names,
    as_marks,
    as_score_rule,
    as_separator,
    each_field,
)
from textclf_cli.data.label_reading import doubts
from textclf_cli.data.label_reading.cells import AS_IS, CellReader, as_score, is_blank, same_value
from textclf_cli.data.label_reading.likely_fields import field_with_names, likely_label_options
from textclf_cli.data.label_reading.numbered import NumberedColumns
from textclf_cli.data.label_reading.positions import Positions
from textclf_cli.data.label_reading.verdicts import SPARSE_FIELDS, Verdicts
from textclf_cli.data.labels import count_spellings
from textclf_cli.errors import DataError, UsageError, quote
from textclf_cli.io.batch import Batch, FastSchema, ObjectBatch, Place, Reject
from textclf_cli.io.decoding import BadRecord, Record
from textclf_cli.io.fields import MISSING
from textclf_cli.io.label_values import Label, Labelling, label_key

SAMPLE_ROWS = 200  # in which to look for other fields that may hold the labels
CACHED_CELLS = 1 << 14


class Relabelled(ObjectBatch):
    """Another batch's records, which all read as having one label, whatever they hold."""

    def __init__(self, batch: Batch, label: Label) -> None:
        super().__init__(batch.records, 1)
        self.batch = batch
        self.faults = batch.faults
        self.label = label

    def reject(self, row: int) -> Reject:
        return self.batch.reject(row)


class LabelReader:
    """Reads the labels of one input. Call `read` on each batch, from any thread, and then `settle` on all the labels.

    `other_fields` are those that the command reads as something else, such as the text.
    """

    def __init__(
        self,
        options: LabelOptions,
        known: KnownLabels = KnownLabels(),  # noqa: B008
        numeric: bool = False,
        other_fields: Sequence[str] = ("text",),
    ) -> None:
        self.fields = each_field(as_label_fields(options.label or "label"))
        names = as_label_names(() if options.label_names is None else options.label_names)
        self.names = [name.label for name in names]
        self.marks = as_marks(() if options.unlabelled is None else options.unlabelled)
        self.as_is = bool(options.labels_as_is)
        self.known = known
        self.numeric = numeric
        self.other_fields = other_fields
        separator = None if options.label_separator is None else as_separator(options.label_separator)
        scores = None if options.label_scores is None else as_score_rule(options.label_scores)
        if len(self.fields) > 1 and separator:
            raise UsageError("--label-separator does not apply to several --label columns")
        if numeric and (len(self.fields) > 1 or separator or self.names or scores is not None):
            raise UsageError("numeric labels are one field of numbers, so they take no names, separator or scores")
        self.cells = CellReader(self.marks, separator, scores, {*self.names, *map(label_key, known.labels)}, self.as_is)
        self.positions = Positions(self.names, known, self.cells, self.as_is)
        self.verdicts = Verdicts(self.fields[0], [*self.fields, *other_fields])
        self.numbered = NumberedColumns(self.fields)
        self._read_cell = self.cells.quantity if numeric else self.cells.labelling
        self._read_plain = lru_cache(CACHED_CELLS, typed=True)(self._read_cell)
        self._sample: list[Record] = []
        self._present: set[str] = set()
        self._blank_rows: list[int] = []  # how many rows of each batch have all their yes-or-no columns blank
        self._has_noes = False
        self._bare_marks: list[tuple[Place, str]] = []

    @staticmethod
    def fallback_keys(needed: Sequence[str]) -> list[str]:
        """The fields that a FastSchema with these `needed` ones must watch for, so that `read` stays fast."""
        return [field for field in SPARSE_FIELDS if field not in needed]

    def schema(self, needed: Iterable[str], fallback_keys: Iterable[str] = ()) -> FastSchema:
        """The schema for reading the labels and these other fields."""
        needed = [*needed, *self.fields]
        return FastSchema(needed, [*fallback_keys, *self.fallback_keys(needed)])

    @property
    def field_names(self) -> str:
        """The field or fields, for a message."""
        return ", ".join(map(quote, self.fields))

    @property
    def has_cells_of_labels(self) -> bool:
        """False if the labels so far were the names of columns, or the keys of dicts."""
        return len(self.fields) == 1 and not self.cells.saw_dict

    def read(self, batch: Batch) -> list[Labelling]:
        """Each row's label, list of labels or None, as far as the row itself shows. Bad rows go to `batch.faults`."""
        if isinstance(batch, Relabelled):
            return [batch.label] * batch.size
        columns = [self._column(batch, field) for field in self.fields]
        if len(columns) == 1 and not (self.numeric or self.known.labels):
            self.numbered.note(batch, columns[0])
        left_out = self._marked_rows(batch)
        for row in left_out:
            for column in columns:
                column[row] = None
        labellings = self._read_column(batch, columns[0]) if len(columns) == 1 else self._read_flags(batch, columns)
        for row in left_out:
            labellings[row] = None
        if not self._sample and labellings.count(None) == batch.size > 0:
            self._sample = batch.head(min(batch.size, SAMPLE_ROWS)).records
        if not self.as_is:
            self.verdicts.note(batch, labellings)
        return labellings

    def read_settled(self, batch: Batch) -> list[Labelling]:
        """As `read`, for when the model or an earlier `settle` has shown what the column means."""
        return batch.convert(self.positions.named, self.read(batch), None)

    def settle(self, labellings: Sequence[Labelling], notify: Notify) -> list[Labelling]:
        """The meaning of all that `read` gave. Raises DataError if there are two. A label never becomes None."""
        labellings = list(labellings)
        if self._present and (absent := [field for field in self.fields if field not in self._present]):
            raise DataError(f"no row has the field {quote(absent[0])}, which --label names")
        self.numbered.check(self.as_is)
        if not self.as_is:
            self.verdicts.check()
            if self._bare_marks:
                raise doubts.bare_mark_error(*min(self._bare_marks))
        if self.has_cells_of_labels:
            labellings = self.positions.settle(labellings, self.known, notify)
        if not self.as_is and not self.positions.length:
            self._check(labellings)
        return self._as_task(labellings)

    def know_predictions(self, predictions: Sequence[Labelling]) -> None:
        """Learns from a model's answers what the model itself would show, if it were at hand."""
        predicted = [label for _, label in count_spellings(predictions)]
        self.known = KnownLabels([*self.known.labels, *predicted], list in set(map(type, predictions)))

    def advice(self) -> str:
        """What to do when no row has a label."""
        likely = likely_label_options(self._sample, [*self.fields, *self.other_fields])
        return "name the field with --label FIELD" + (f", perhaps {' or '.join(likely)}" if likely else "")

    def refuse_labels_elsewhere(self) -> None:
        """For when no row has a label, and none is needed. Stops if another field seems to hold them."""
        field = field_with_names(self._sample, [*self.fields, *self.other_fields], self.names)
        if field and not self.as_is:
            raise DataError(
                f"no row has a label in {self.field_names}, but {quote(field)} holds the label names; pass "
                f"--label {shlex.quote(field)} to learn from them, or {AS_IS} to go without"
            )

    def _column(self, batch: Batch, field: str) -> list[Any]:
        column = list(batch.column(field))
        for row, mark in batch.bare_cells(field).items():  # which are None
            if not self.cells.is_mark(mark):
                self._bare_marks.append((batch.place(row), mark))
                column[row] = mark if self.as_is else None
        if field not in self._present and any(value is not MISSING for value in column):
            self._present.add(field)
        return column

    def _marked_rows(self, batch: Batch) -> list[int]:
        """The rows that an `--unlabelled FIELD=VALUE` is true of."""
        rows = []
        for field, _, typed in (mark.partition("=") for mark in self.marks if "=" in mark):
            rows += [row for row, value in enumerate(batch.column(field)) if same_value(value, typed)]
        return rows

    def _read_column(self, batch: Batch, column: list[Any]) -> list[Labelling]:
        """Plain cells are read once for each value, so that equal labels also share one object."""
        if {str, int, float, type(None)}.issuperset(map(type, column)):
            try:
                return list(map(self._read_plain, column))
            except BadRecord:
                pass  # the slower way notes which rows are bad
        return batch.convert(self._read_cell, column, None)

    def _read_flags(self, batch: Batch, columns: list[list[Any]]) -> list[Labelling]:
        """Reads several columns, of yeses and noes or of labels. A row in which all are blank has no label."""
        self._has_noes = self._has_noes or any(as_score(value) == 0 for value in chain(*columns))
        blank_means_no = self.as_is and EMPTY_LIST not in self.marks
        blank_rows = 0

        def read_row(values: tuple[Any, ...]) -> Labelling:
            nonlocal blank_rows
            if values.count(MISSING) == len(values):
                return None
            if all(map(is_blank, values)) and not blank_means_no:
                blank_rows += 1
                return None
            if names := self.numbered.names_in([value for value in values if not self.cells.is_mark(value)]):
                return self.cells.labelling(names)
            return self.cells.chosen(zip(self.fields, values, strict=True))

        labellings = batch.convert(read_row, list(zip(*columns, strict=True)), None)
        self._blank_rows.append(blank_rows)
        return labellings

    def _check(self, labellings: list[Labelling]) -> None:
        """Stops if the labels have two readings."""
        if len(self.fields) > 1:
            are_flags = self.numbered.a_name is None
            if (
                are_flags
                and any(self._blank_rows)
                and any(labellings)
                and not self._has_noes
                and EMPTY_LIST not in self.marks
            ):
                raise doubts.empty_lists_error(sum(self._blank_rows), "every label column blank, and no row has a 0")
            return
        if self.cells.saw_dict:
            return
        counts: Counter[str] = Counter()
        for (_, label), count in count_spellings(labellings).items():
            counts[label_key(label)] += count
        known = {*self.names, *map(label_key, self.known.labels)}
        with_others = {label for row in labellings if type(row) is list and len(row) > 1 for label in row}
        doubts.check_marks(counts, known | set(map(label_key, with_others)))
        if self.numeric:
            return
        if self.cells.saw_printed:
            doubts.check_intervals(counts, labellings)
        doubts.check_ratings(counts, known)
        doubts.check_joined(counts, known)
        empty = labellings.count([])
        if empty and len(counts.keys() | known) > 1 and not self.known.multi_label and not _has_several(labellings):
            raise doubts.empty_lists_error(empty, "an empty list of labels, and no row has more than one label")

    def _as_task(self, labellings: list[Labelling]) -> list[Labelling]:
        """Makes plain labels of lists that all have one label, unless the lists themselves were the user's choice."""
        if self.known.multi_label or list not in set(map(type, labellings)):
            return labellings
        is_choice = self.known.multi_label is False or self.cells.scores == BEST
        is_encoding = len(self.fields) == 1 and (
            self.positions.length or self.cells.saw_dict or EMPTY_LIST in self.marks
        )
        if not (is_choice or is_encoding) or [] in labellings or _has_several(labellings):
            return labellings
        return [row[0] if isinstance(row, list) else row for row in labellings]


def _has_several(labellings: list[Labelling]) -> bool:
    return any(isinstance(row, list) and len(set(row)) > 1 for row in labellings)
