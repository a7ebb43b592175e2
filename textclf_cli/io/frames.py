"""Reads what a Python program hands over: dicts, texts, and the tables and columns of data frame libraries.

pandas, Polars, Arrow, NumPy and Hugging Face objects are recognised by their methods, so none of those packages is
imported. A table is read a batch of rows at a time, and only the columns that are asked for become Python values.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from itertools import compress, islice
from typing import Any, NamedTuple

import numpy as np

from textclf_cli.errors import DataError, UsageError, quote
from textclf_cli.io.batch import OBJECTS_A_BATCH, Batch, FastSchema, ObjectBatch
from textclf_cli.io.decoding import Record
from textclf_cli.io.frame_values import column_values, is_column, plain_values
from textclf_cli.io.reading import RecordSource, open_inputs

Fields = str | Sequence[str] | None  # the names of fields, as a keyword gives them


class Table(NamedTuple):
    """Named columns of one length, from any library."""

    names: list[str]
    size: int
    cells: Callable[[int, slice], Any]  # some rows of the column with this number, in the library's own type
    may_nest: list[bool]  # for each column, whether its type can hold dicts


def as_table(data: Any) -> Table | None:
    """The table that `data` is, or None if it is not one."""
    # Attributes are looked up on the type: a pandas object also has one for each of its column or index labels.
    kind = type(data)
    if hasattr(kind, "columns") and hasattr(kind, "iat"):  # pandas
        names = [str(name) for name in data.columns]
        return Table(names, len(data), lambda column, rows: data.iloc[rows, column], _may_nest(data.dtypes))
    if hasattr(kind, "collect_schema") and hasattr(kind, "collect"):  # a Polars LazyFrame
        return as_table(data.collect())
    if hasattr(kind, "columns") and hasattr(kind, "to_series"):  # Polars
        return Table(data.columns, len(data), lambda column, rows: data.to_series(column)[rows], _may_nest(data.dtypes))
    if hasattr(kind, "schema") and hasattr(kind, "column"):  # an Arrow Table or RecordBatch
        schema = data.schema
        return Table(schema.names, len(data), lambda column, rows: data.column(column)[rows], _may_nest(schema.types))
    if hasattr(kind, "select_columns") and hasattr(kind, "__len__") and not isinstance(data, Mapping):
        return _hugging_face_table(data)
    if isinstance(data, np.ndarray) and data.dtype.names:  # a structured array
        names = list(data.dtype.names)
        types = [data.dtype[name] for name in names]
        return Table(names, len(data), lambda column, rows: data[names[column]][rows], _may_nest(types))
    return None


def _may_nest(column_types: Iterable[Any]) -> list[bool]:
    return [str(column_type).lower().startswith(("object", "struct")) for column_type in column_types]


def _hugging_face_table(dataset: Any) -> Table:
    names = list(dataset.column_names)

    @cache
    def alone(column: int) -> Any:
        """A dataset of one column. Rows of the whole would decode the images and sounds beside the text."""
        return dataset.select_columns([names[column]])

    may_nest = [isinstance(dataset.features[name], dict) for name in names]
    return Table(names, len(dataset), lambda column, rows: alone(column)[rows][names[column]], may_nest)


class _RecordBatch(ObjectBatch):
    """Dicts whose values may have come out of a data frame."""

    def column(self, field: str) -> list[Any]:
        return plain_values(super().column(field))


class _TableBatch(ObjectBatch):
    """Some consecutive rows of a table. `first` is the number that messages give the first of them."""

    def __init__(self, table: Table, start: int, size: int, first: int) -> None:
        Batch.__init__(self, size)  # not ObjectBatch's, which would make the records at once
        self.first = first
        self.table = table
        self.rows = slice(start, start + size)

    @cached_property
    def _records(self) -> list[Record]:  # type: ignore[override]
        columns = [self._values(name) for name in self.table.names]
        if not columns:
            return [{} for _ in range(self.size)]
        return [dict(zip(self.table.names, row, strict=True)) for row in zip(*columns, strict=True)]

    def _values(self, name: str) -> list[Any]:
        if self.table.names.count(name) > 1:
            raise UsageError(f"the table has several columns named {quote(name)}; rename or drop all but one")
        return column_values(self.table.cells(self.table.names.index(name), self.rows))

    def column(self, field: str) -> list[Any]:
        if field in self.table.names:
            return self._values(field)
        return super().column(field)  # a dotted path, or a name in another case

    def required_columns(self, fields: Sequence[str], option: str) -> list[list[Any]]:
        if all(field in self.table.names for field in fields):
            return [self._values(field) for field in fields]
        return super().required_columns(fields, option)

    def head(self, rows: int) -> ObjectBatch:
        """Leaves out columns that share a name, which are a fault only if they are asked for."""
        names, cells = self.table.names, slice(self.rows.start, self.rows.start + rows)
        columns = {
            name: column_values(self.table.cells(at, cells)) for at, name in enumerate(names) if names.count(name) == 1
        }
        return ObjectBatch([{name: values[row] for name, values in columns.items()} for row in range(rows)], self.first)

    def rows_with(self, keys: Sequence[str]) -> list[int]:
        if set(keys).isdisjoint(self.table.names):
            return []
        return list(range(self.size))

    def may_have(self, key: str) -> bool:
        return key in self.table.names or self._holds_dicts

    @cached_property
    def _holds_dicts(self) -> bool:
        nesting = compress(range(len(self.table.names)), self.table.may_nest)
        return any(dict in map(type, column_values(self.table.cells(column, self.rows))) for column in nesting)


class _Tables(RecordSource):
    def __init__(self, tables: Iterable[Table]) -> None:
        self.tables = tables

    def batches(self, schema: FastSchema | None = None) -> Iterator[Batch]:
        first = 1
        for table in self.tables:
            for start in range(0, table.size, OBJECTS_A_BATCH):
                size = min(OBJECTS_A_BATCH, table.size - start)
                yield _TableBatch(table, start, size, first)
                first += size

    def rereadable(self) -> RecordSource:
        return _Tables(list(self.tables))


class _Records(RecordSource):
    def __init__(self, values: Iterable[Any], text_field: str | None) -> None:
        self.values = values
        self.text_field = text_field

    def batches(self, schema: FastSchema | None = None) -> Iterator[Batch]:
        remaining = iter(self.values)
        first = 1
        while some := list(islice(remaining, OBJECTS_A_BATCH)):
            if self.text_field:
                some = [value if hasattr(value, "keys") else {self.text_field: value} for value in some]
            yield _RecordBatch(some, first)
            first += len(some)

    def rereadable(self) -> RecordSource:
        return _Records(list(self.values), self.text_field)


class _File(RecordSource):
    def __init__(self, path: os.PathLike[str]) -> None:
        self.source = open_inputs([os.path.join(".", path) if os.fspath(path) == "-" else os.fspath(path)])

    def batches(self, schema: FastSchema | None = None) -> Iterator[Batch]:
        return self.source.batches(schema or FastSchema([]))

    def rereadable(self) -> RecordSource:
        return self.source.rereadable()


def open_data(data: Any, text_field: str | None = None) -> _Tables | _Records | _File:
    """The rows of a table, an Arrow stream, an iterable of records, or the file that a `pathlib.Path` names.

    With `text_field`, a value that is not a record stands for a record that has it in that field.
    """
    if isinstance(data, os.PathLike):
        return _File(data)
    if table := as_table(data):
        return _Tables([table])
    if _is_arrow_stream(data):
        return _Tables(filter(None, map(as_table, data)))
    _check_iterable(data, "texts" if text_field else "records")
    return _Records(column_values(data) if is_column(data) else data, text_field)


def listed(data: Any) -> list[Any] | None:
    """The items of a column or another iterable, or None for a table, a stream of tables or a file."""
    if type(data) is list:
        return data
    is_lazy_frame = hasattr(type(data), "collect_schema")  # `as_table` would run its query
    if is_lazy_frame or isinstance(data, os.PathLike) or _is_arrow_stream(data) or as_table(data):
        return None
    _check_iterable(data, "texts")
    return column_values(data) if is_column(data) else list(data)


def raise_first_fault(batch: Batch) -> None:
    """Raises DataError if a row of the batch is bad."""
    if batch.faults:
        reject = batch.reject(min(batch.faults))
        raise DataError(f"text {reject.line}: {reject.cause}")


def as_fields(names: Fields) -> tuple[str, ...]:
    """The names that a keyword gives, as one name or as several."""
    return (names,) if isinstance(names, str) else tuple(names or ())


def _is_arrow_stream(data: Any) -> bool:
    return hasattr(type(data), "read_next_batch")


def _check_iterable(data: Any, items: str) -> None:
    """Refuses what would iterate as something other than rows: characters, keys or column names."""
    if hasattr(type(data), "toarray"):
        raise UsageError("sparse input is not supported; pass the raw texts, whose features textclf finds itself")
    if isinstance(data, str | bytes | Mapping):
        raise UsageError(
            f"pass a list of {items} or a table, not a {type(data).__name__}; put a single one in a list, "
            "or name a file with a pathlib.Path"
        )
    if hasattr(type(data), "sparkSession"):
        raise UsageError("pass a Spark DataFrame to textclf_cli.spark.predict, or convert it with toArrow()")
    if hasattr(type(data), "columns") or not (isinstance(data, Iterable) or hasattr(data, "__getitem__")):
        raise UsageError(
            f"cannot read {items} from a {type(data).__name__}; pass a list, or a pandas, Polars or Arrow table"
        )
