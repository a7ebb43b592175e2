"""Columns that each hold one of a row's labels, such as `tag1` and `tag2`, or the `Labels` that Jira repeats."""

import re
import shlex
from collections.abc import Sequence
from itertools import count, takewhile
from typing import Any

from textclf_cli.data.label_reading.cells import AS_IS, as_score, is_blank
from textclf_cli.errors import DataError, quote
from textclf_cli.io.batch import Batch

_NUMBER_AT_END = re.compile(r"[ _.]?\d+$")


class NumberedColumns:
    """Tells such columns from yes-or-no ones, and notices when `--label` names only the first of them."""

    def __init__(self, fields: Sequence[str]) -> None:
        self.fields = fields
        self.are_numbered = len({_NUMBER_AT_END.sub("", field) for field in fields}) == 1
        self.a_name: Any = None  # a cell of each kind, if there was one
        self.a_flag: Any = None
        self.others: list[str] = []  # the columns that go on from a lone field
        self.first_values: set[str] = set()
        self.second_values: set[str] = set()
        self.agree = False  # in some row, as a second annotator's labels would

    def names_in(self, cells: Sequence[Any]) -> list[Any] | None:
        """The labels in a row's cells, or None if those are yeses and noes."""
        if not self.are_numbered:
            return None
        filled = [cell for cell in cells if not is_blank(cell)]
        if filled and all(isinstance(cell, str) and as_score(cell) is None for cell in filled):
            self.a_name = filled[0]
            return filled
        self.a_flag = filled[0] if filled else self.a_flag
        return None

    def note(self, batch: Batch, column: list[Any]) -> None:
        """Looks for columns that repeat a lone field's name. One that the user called `intent_2` is another field."""
        renamed = batch.renamed_columns
        others = list(takewhile(renamed.__contains__, (f"{self.fields[0]}_{number}" for number in count(2))))
        if not others:
            return
        self.others = others
        for first, second in zip(column, batch.column(others[0]), strict=True):
            self.first_values.add(str(first))
            if not is_blank(second):
                self.second_values.add(str(second))
                self.agree |= first == second

    def check(self, as_is: bool) -> None:
        """Raises DataError if the columns have two readings."""
        if self.a_name is not None and self.a_flag is not None:
            raise DataError(
                f"the --label columns hold both labels, such as {quote(self.a_name)}, and yeses or noes, such as "
                f"{quote(self.a_flag)}; correct one kind, or pass --unlabelled VALUE if it marks a row with no label"
            )
        if not (as_is or self.agree) and self.first_values & self.second_values:
            options = " ".join(f"--label {shlex.quote(field)}" for field in [*self.fields, *self.others])
            raise DataError(
                f"{quote(self.others[0])} seems to hold further labels of the same rows; pass {options} to read them "
                f"all, or {AS_IS} to read only the first"
            )
