"""Reads what a Python program hands over: dicts, texts, and the tables and columns of data frame libraries.

pandas, Polars, Arrow, NumPy and Hugging Face objects are recognised by their methods, so none of those packages is
imported. A table is read a batch of rows at a time, and only the columns that are asked for become Python values.
"""

import datetime
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np

from textclf_cli.errors import DataError, UsageError, quote
from textclf_cli.io.batch import OBJECTS_A_BATCH, Batch, ObjectBatch
from textclf_cli.io.decoding import Record
from textclf_cli.io.fields import MISSING, find

Fields = str | Sequence[str] | None  # the names of fields, as a keyword gives them

_SCALARS = frozenset({str, int, float, bool, type(None), type(MISSING)})


class Table(NamedTuple):
    """Named columns of one length, from any library."""

    names: list[str]
    size: int
    cells: Callable[[int, int, int], Any]  # (column number, first row, end row) -> that part of the column


def as_table(data: Any) -> Table | None:
    """The table that `data` is, or None if it is not one."""
    if isinstance(data, np.ndarray) and data.dtype.names:
        fields = data.dtype.names
        return Table(list(fields), len(data), lambda column, start, end: data[fields[column]][start:end])
    # Attributes are looked up on the type: a pandas object also has one for each of its column or index labels.
    kind = type(data)
    if hasattr(kind, "columns") and hasattr(kind, "iat"):  # pandas
        names = [str(name) for name in data.columns]
        return Table(names, len(data), lambda column, start, end: data.iloc[start:end, column])
    if hasattr(kind, "collect_schema") and hasattr(kind, "collect"):  # a Polars LazyFrame
        return as_table(data.collect())
    if hasattr(kind, "columns") and hasattr(kind, "to_series"):  # Polars
        return Table(list(data.columns), len(data), lambda column, start, end: data.to_series(column)[start:end])
    if hasattr(kind, "schema") and hasattr(kind, "column"):  # an Arrow Table or RecordBatch
        return Table(list(data.schema.names), len(data), lambda column, start, end: data.column(column)[start:end])
    if hasattr(kind, "select_columns") and hasattr(kind, "__len__") and not isinstance(data, Mapping):  # Hugging Face
        names = list(data.column_names)
        alone = [data.select_columns([name]) for name in names]  # so that no image or sound is decoded in vain
        return Table(names, len(data), lambda column, start, end: alone[column][start:end][names[column]])
    return None


def column_values(column: Any) -> list[Any]:
    """The values of a column or another iterable as a list of plain values, with None for a missing one."""
    if getattr(column, "ndim", 1) > 1:
        column = _only_column(column)
    if isinstance(column, np.ndarray) and column.dtype.kind == "M":
        column = column.astype("datetime64[us]")  # in nanoseconds, `tolist` would give integers
    for method in ("to_pylist", "to_list", "tolist"):
        if hasattr(type(column), method):
            values = getattr(column, method)()
            break
    else:
        values = list(column)
    if hasattr(type(column), "isna"):
        for row in np.flatnonzero(column.isna()).tolist():
            values[row] = None
    return _plain_values(values)


def _only_column(array: Any) -> Any:
    if array.shape[1:] != (1,):
        raise UsageError(
            f"an array of shape {tuple(array.shape)} is not a column of texts; "
            "pass one column, or a table with named columns"
        )
    return np.asarray(array)[:, 0]


def _plain_values(values: list[Any]) -> list[Any]:
    return values if _SCALARS.issuperset(map(type, values)) else list(map(plain_value, values))


def plain_value(value: Any) -> Any:
    """A value as JSON would hold it: None for `pd.NA`, a list for an array, ISO 8601 for a date.

    A value with no such form is returned as it is, and refused by whatever reads it.
    """
    if type(value) in _SCALARS:
        return value
    if isinstance(value, list | tuple):
        return _plain_values(list(value))
    if isinstance(value, dict):
        return dict(zip(value, _plain_values(list(value.values())), strict=True))
    if isinstance(value, np.ndarray):
        return plain_value(value.tolist())
    if isinstance(value, np.datetime64):
        return plain_value(value.astype("datetime64[us]").item())
    if isinstance(value, np.floating):
        return float(value)
    if isinstance(value, np.generic):
        return value.item()
    if hasattr(type(value), "as_py"):  # an Arrow scalar
        return plain_value(value.as_py())
    pandas = sys.modules.get("pandas")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return None
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, Decimal):
        is_whole = value.is_finite() and value == value.to_integral_value()
        return int(value) if is_whole else float(value)
    return str(value) if isinstance(value, UUID) else value


class RecordBatch(ObjectBatch):
    """Dicts whose values may have come out of a data frame."""

    def column(self, field: str) -> list[Any]:
        return _plain_values(super().column(field))

    def may_have(self, key: str) -> bool:
        return any(key in record for record in self.records)


class TableBatch(ObjectBatch):
    """Some consecutive rows of a table. `first` is the number that messages give the first of them."""

    def __init__(self, table: Table, rows: range, first: int) -> None:
        super().__init__([], first)
        self.size = len(rows)
        self.table = table
        self.rows = rows

    @cached_property
    def records(self) -> list[Record]:
        columns = [self._values(name) for name in self.table.names]
        if not columns:
            return [{} for _ in self.rows]
        return [dict(zip(self.table.names, row, strict=True)) for row in zip(*columns, strict=True)]

    def _values(self, name: str) -> list[Any]:
        if self.table.names.count(name) > 1:
            raise UsageError(f"the table has several columns named {quote(name)}; rename or drop all but one")
        return column_values(self.table.cells(self.table.names.index(name), self.rows.start, self.rows.stop))

    def column(self, field: str) -> list[Any]:
        if field in self.table.names:
            return self._values(field)
        alike = [name for name in self.table.names if name.strip().casefold() == field.strip().casefold()]
        if len(alike) == 1 and "." not in field:
            return self._values(alike[0])
        if not alike and "." not in field:
            return [MISSING] * self.size
        return self.convert(lambda record: find(record, field), self.records, MISSING)

    def required_columns(self, fields: Sequence[str], option: str) -> list[list[Any]]:
        if all(field in self.table.names for field in fields):
            return [self._values(field) for field in fields]
        return super().required_columns(fields, option)

    def rows_with(self, keys: Sequence[str]) -> list[int]:
        return list(range(self.size)) if any(map(self.may_have, keys)) else []

    def may_have(self, key: str) -> bool:
        return key in self.table.names


def batches_of(data: Any, text_field: str | None = None) -> Iterator[Batch]:
    """Batches of a table, an Arrow stream, or an iterable of records.

    With `text_field`, a value that is not a record stands for a record that has it in that field.
    """
    if table := as_table(data):
        return _table_batches([table])
    if hasattr(type(data), "read_next_batch"):
        return _table_batches(filter(None, map(as_table, data)))
    _check_iterable(data, "texts" if text_field else "records")
    if _is_column(data):
        data = column_values(data)
    return _record_batches(iter(data), text_field)


def _table_batches(tables: Iterable[Table]) -> Iterator[Batch]:
    first = 1
    for table in tables:
        for start in range(0, table.size, OBJECTS_A_BATCH):
            rows = range(start, min(start + OBJECTS_A_BATCH, table.size))
            yield TableBatch(table, rows, first)
            first += len(rows)


def _record_batches(values: Iterator[Any], text_field: str | None) -> Iterator[Batch]:
    first = 1
    while some := list(islice(values, OBJECTS_A_BATCH)):
        if text_field:
            some = [value if hasattr(value, "keys") else {text_field: value} for value in some]
        yield RecordBatch(some, first)
        first += len(some)


def listed(data: Any) -> list[Any] | None:
    """The items of a column or another iterable, or None for a table or a stream of tables."""
    if type(data) is list:
        return data
    if _is_table(data):
        return None
    _check_iterable(data, "texts")
    return column_values(data) if _is_column(data) else list(data)


def records_of(data: Any, text_field: str | None = None) -> list[Record]:
    """Every row of `data` as a new dict of plain values."""
    records: list[Record] = []
    for batch in batches_of(data, text_field):
        raise_first_fault(batch, "record")
        records += batch.records if isinstance(batch, TableBatch) else map(plain_value, batch.records)
    return records


def raise_first_fault(batch: Batch, item: str = "text") -> None:
    """Raises DataError if a row of the batch is bad."""
    if batch.faults:
        reject = batch.reject(min(batch.faults))
        raise DataError(f"{item} {reject.line}: {reject.cause}")


def as_fields(names: Fields) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names or ())


def _is_table(data: Any) -> bool:
    is_lazy = hasattr(type(data), "read_next_batch") or hasattr(type(data), "collect_schema")
    return is_lazy or as_table(data) is not None


def _is_column(data: Any) -> bool:
    return any(hasattr(type(data), method) for method in ("to_pylist", "to_list", "tolist"))


def _check_iterable(data: Any, items: str) -> None:
    """Refuses what would iterate as something other than rows: characters, keys or column names."""
    if isinstance(data, str | bytes | Mapping):
        raise UsageError(f"pass a list of {items} or a table, not a {type(data).__name__}; put a single one in a list")
    if hasattr(type(data), "sparkSession"):
        raise UsageError("pass a Spark DataFrame to textclf_cli.spark.predict, or convert it with toArrow()")
    if hasattr(type(data), "columns") or not (isinstance(data, Iterable) or hasattr(data, "__getitem__")):
        raise UsageError(
            f"cannot read {items} from a {type(data).__name__}; pass a list, or a pandas, Polars or Arrow table"
        )
