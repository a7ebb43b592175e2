"""Turns the columns and cells of data frame libraries into the plain values that JSON has."""

import datetime
import sys
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np

from textclf_cli.errors import UsageError
from textclf_cli.io.fields import MISSING

_SCALARS = frozenset({str, int, float, bool, type(None), type(MISSING)})
_TO_LIST_METHODS = ("to_pylist", "to_list", "tolist")  # Arrow's; those of Polars and pandas; NumPy's


def is_column(data: Any) -> bool:
    """Whether `data` is a series or an array of some library."""
    return any(hasattr(type(data), method) for method in _TO_LIST_METHODS)


def column_values(column: Any) -> list[Any]:
    """The values of a column or another iterable as a list of plain values, with None for a missing one."""
    if getattr(column, "ndim", 1) != 1:
        column = _only_column(column)
    if isinstance(column, np.ndarray) and column.dtype.kind == "M":
        column = column.astype("datetime64[us]")  # in nanoseconds, `tolist` would give integers
    for method in _TO_LIST_METHODS:
        if hasattr(type(column), method):
            values = getattr(column, method)()
            break
    else:
        values = list(column)
    if hasattr(type(column), "isna"):
        for row in np.flatnonzero(column.isna()).tolist():
            values[row] = None
    return plain_values(values)


def _only_column(array: Any) -> Any:
    if array.shape[1:] != (1,):
        raise UsageError(
            f"an array of shape {tuple(array.shape)} is not a column of texts; "
            "pass one column, or a table with named columns"
        )
    return np.asarray(array)[:, 0]


def plain_values(values: list[Any]) -> list[Any]:
    """`plain_value` of each. A list that is plain already is returned as it is."""
    return values if _SCALARS.issuperset(map(type, values)) else list(map(plain_value, values))


def plain_value(value: Any) -> Any:
    """A value as JSON would hold it: None for `pd.NA`, a list for an array, ISO 8601 for a date.

    A value with no such form is returned as it is, and refused by whatever reads it.
    """
    if type(value) in _SCALARS:
        return value
    if isinstance(value, list | tuple):
        return plain_values(list(value))
    if isinstance(value, dict):
        return dict(zip(value, plain_values(list(value.values())), strict=True))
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
