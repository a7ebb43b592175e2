"""Reads the records to augment: which fields hold their text, and what they carry from earlier stages."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from textclf_cli.augmentation.editors import editor_for
from textclf_cli.data.inputs import read_parts
from textclf_cli.data.sources import AUGMENTED
from textclf_cli.data.stamps import STAMP, Recipe, Stamps
from textclf_cli.errors import quote
from textclf_cli.io.batch import Batch, FastSchema
from textclf_cli.io.decoding import BadRecord, Record
from textclf_cli.io.field_sets import COPIED
from textclf_cli.io.fields import Text
from textclf_cli.io.ownership import OwnedFields

Value = TypeVar("Value")


@dataclass
class Sources:
    """Records that have the same text fields and the same stamp."""

    batch: Batch
    fields: Sequence[str]
    columns: list[list[Text]]
    recipe: Recipe | None
    marks: dict[int, Record | None]  # the rows that have the field we write: an earlier run's mark, or None


@dataclass
class Reader:
    """Finds the texts of records: in the fields that the user named, or else in those of each record's stamp."""

    text: Sequence[str] = ()  # as the user named them
    default_text: Sequence[str] = ("text",)  # for records with no stamp
    into: str | None = None
    overwrite: bool = False
    stamps: Stamps = field(default_factory=Stamps)

    @property
    def owned(self) -> str:
        """The top-level field that the copies gain."""
        return AUGMENTED if self.into is None else self.into

    @property
    def shape(self) -> FastSchema:
        return FastSchema(self.text or self.default_text, [STAMP, self.owned])

    def map(self, batch: Batch, work: Callable[[Sources], list[Value]]) -> list[Value]:
        """Applies `work`, and returns its value for each row, bad ones too. Rows whose stamps differ go separately."""
        recipes = self.stamps.check(batch, self.text)
        rows_of = defaultdict(list)
        for row in range(batch.size):
            rows_of[recipes.get(row)].append(row)
        if len(rows_of) == 1:
            return work(self._sources(batch, recipes.get(0)))
        results: dict[int, Value] = {}
        for recipe, rows in rows_of.items():
            part = editor_for(batch).part(batch, rows)
            part.faults = {index: batch.faults[row] for index, row in enumerate(rows) if row in batch.faults}
            results |= zip(rows, work(self._sources(part, recipe)), strict=True)
            batch.faults |= {rows[index]: fault for index, fault in part.faults.items()}
        return [results[row] for row in range(batch.size)]

    def _sources(self, batch: Batch, recipe: Recipe | None) -> Sources:
        fields = self.text or (recipe.stamp.text if recipe else self.default_text)
        columns = read_parts(batch, fields)
        marks = {row: self._earlier_mark(batch.records[row]) for row in batch.rows_with([self.owned])}
        advice = "pass --overwrite to replace it in the copies, or --into NAME to nest the new field under NAME"
        for row, mark in marks.items():
            if mark is None and not self.overwrite:
                cause = f"the record has a field {quote(self.owned)} of its own; {advice}"
                batch.faults.setdefault(row, BadRecord(cause))
        return Sources(batch, fields, columns, recipe, marks)

    def _earlier_mark(self, record: Record) -> Record | None:
        """What an earlier run of `augment` wrote in the record, or None if the field is the user's own."""
        if OwnedFields((COPIED,), self.into).collisions(record):
            return None
        holder = record if self.into is None else record[self.into]
        return dict(holder[AUGMENTED])
