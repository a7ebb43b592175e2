"""The groups of `eval --by`: the rows that share a field's value."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from textclf_cli.errors import DataError, quote
from textclf_cli.io.batch import Batch
from textclf_cli.io.decoding import BadRecord
from textclf_cli.io.label_values import Label, Labelling, as_labelling, label_key

MOST_GROUPS = 10_000


class Groups:
    """Collects the rows of each value. A row with a list is in each value's group, and one with none in null's."""

    def __init__(self, field: str) -> None:
        self.field = field
        self._size = 0
        self._values: dict[str | None, Label | None] = {}  # as first spelt
        self._rows: dict[str | None, list[int]] = {}

    def read(self, batch: Batch) -> list[Labelling]:
        """Each row's value. Any thread may call this."""
        return batch.convert(self._as_value, batch.column(self.field), None)

    def _as_value(self, value: Any) -> Labelling:
        try:
            return as_labelling(value)
        except BadRecord:
            cause = f"--by cannot group by {quote(value)}; name a field with strings or numbers, as in OUTER.INNER"
            raise BadRecord(cause) from None

    def add(self, values: list[Labelling]) -> None:
        """Takes the values of the next rows."""
        for row, value in enumerate(values, self._size):
            listed: list[Any] = (value or [None]) if isinstance(value, list) else [value]
            by_key = {None if one is None else label_key(one): one for one in listed}  # a repeat counts once
            for key, one in by_key.items():
                self._values.setdefault(key, one)
                self._rows.setdefault(key, []).append(row)
        self._size += len(values)
        if len(self._rows) > MOST_GROUPS:
            raise DataError(f"{quote(self.field)} has over {MOST_GROUPS:,} values, which is too many for --by")

    def largest_first(self) -> list[tuple[Label | None, NDArray[np.int64]]]:
        """Each value and its rows."""
        if list(self._rows) == [None]:
            raise DataError(f"no labelled row has a value in {quote(self.field)}, which --by names")
        keys = sorted(self._rows, key=lambda key: (-len(self._rows[key]), key or ""))
        return [(self._values[key], np.array(self._rows[key])) for key in keys]
