"""Which fields of a record a command may replace: those that textclf wrote, and none of the user's."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from textclf_cli.errors import quote
from textclf_cli.io.batch import Batch
from textclf_cli.io.decoding import BadRecord, Record


class FieldSet(NamedTuple):
    """The fields that a command writes, and a test of whether a record's values for them have the command's shape."""

    names: tuple[str, ...]
    fits: Callable[[Record], bool] | None = None  # none, if users' own data could have that shape

    def made(self, record: Any) -> bool:
        """Whether the command wrote these fields of the record."""
        return self.fits is not None and isinstance(record, dict) and self.fits(record)

    def foreign(self, record: Record) -> list[str]:
        """The names that are in the record but that the command did not write."""
        present = [name for name in self.names if name in record]
        if not present or self.made(record):
            return []
        for name in present:  # one field of the user's, beside a set of ours
            if self.made({key: value for key, value in record.items() if key != name}):
                return [name]
        return present


@dataclass(frozen=True)
class OwnedFields:
    """The fields that one run adds to records, and the rules for those that a record has already."""

    sets: tuple[FieldSet, ...]
    into: str | None = None
    overwrite: bool = False
    outdated: tuple[FieldSet, ...] = ()  # other commands', which would be stale beside the new fields
    spared: tuple[FieldSet, ...] = ()  # other runs', which stay, but do not make the object of `into` a user's own

    @property
    def top_level(self) -> tuple[str, ...]:
        """The keys that the run may add to the record itself."""
        if self.into is not None:
            return (self.into,)
        return tuple(name for one in self.sets for name in one.names)

    def stale(self, record: Record) -> tuple[str, ...]:
        """The fields that make way for the new ones."""
        outdated = self.outdated if self.into is None else ()
        return self.top_level + tuple(name for one in outdated if one.made(record) for name in one.names)

    def collisions(self, record: Record) -> list[str]:
        """The user's own fields that the new ones would replace, unless `overwrite` allows it."""
        if self.overwrite:
            return []
        if self.into is None:
            return [name for one in self.sets for name in one.foreign(record)]
        if self.into not in record:
            return []
        nested = record[self.into]
        ours = {name for one in self.sets + self.outdated + self.spared if one.made(nested) for name in one.names}
        return [] if self.sets[0].made(nested) and ours.issuperset(nested) else [self.into]

    def claim(self, batch: Batch) -> dict[int, tuple[str, ...]]:
        """The fields to take out of each row that has any. A row with a collision is bad."""
        stale = {}
        for row in batch.rows_with(self.top_level):
            record = batch.records[row]
            stale[row] = self.stale(record)
            if theirs := self.collisions(record):
                fault = BadRecord(
                    f"the record has a field {quote(theirs[0])} of its own; "
                    "pass --into NAME to nest the new fields under another name, or --overwrite to replace it"
                )
                batch.faults.setdefault(row, fault)
        return stale
