"""Gives their types back to columns of a Parquet input that a command, such as `augment`, has passed on as JSON."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq

from textclf_cli.io.tables.arrow_values import python_values
from textclf_cli.io.tables.column_types import JSON, ColumnTypes, read_columns, types_of


def source_types(paths: Sequence[str]) -> ColumnTypes:
    """The columns of the first of these paths that is a plain Parquet file, if one is."""
    for path in filter(os.path.isfile, paths):
        with suppress(pa.ArrowException, OSError), open(path, "rb") as file:
            return types_of(pq.read_schema(file))
    return {}


def restorable(found: ColumnTypes, original: ColumnTypes, blocks: Iterable[bytes]) -> ColumnTypes:
    """The original types that hold every value in these blocks of JSONL, whose columns have the `found` types."""
    candidates = {
        name: kind
        for name, kind in original.items()
        # Bytes that became base64 cannot be told from text.
        if found.get(name, kind) not in (kind, JSON) and "binary" not in str(kind)
    }
    if not candidates:
        return {}
    for jsonl in blocks:
        columns = read_columns(jsonl, found)
        candidates = {name: kind for name, kind in candidates.items() if _holds(kind, columns[name])}
    return candidates


def _holds(kind: pa.DataType, column: pa.Array) -> bool:
    if pa.types.is_null(column.type):
        return True
    try:
        return python_values(column.cast(kind)) == python_values(column)
    except pa.ArrowException:
        return False
