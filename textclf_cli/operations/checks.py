"""What the options of several operations share: checks, and a model that may be named by its file."""

import math
import os
from collections.abc import Sequence
from numbers import Integral, Real

from textclf_cli.core.runtime import Runtime
from textclf_cli.errors import UsageError, quote
from textclf_cli.models.model import Model, load_model

ModelOrPath = Model | str | os.PathLike[str]


def check_number(option: str, value: float | None, low: float, high: float = math.inf) -> None:
    """Raises UsageError unless the value is from `low` to `high`, or is None for an option not given."""
    if value is not None and not (isinstance(value, Real) and low <= value <= high):
        raise UsageError(f"{option} is a number {_range(low, high)}, not {quote(value)}")


def check_integer(option: str, value: int | None, low: int, high: float = math.inf) -> None:
    """As `check_number`, for a whole number."""
    if value is not None and not (isinstance(value, Integral) and low <= value <= high):
        raise UsageError(f"{option} is a whole number {_range(low, high)}, not {quote(value)}")


def _range(low: float, high: float) -> str:
    return f"of {low} or more" if high == math.inf else f"from {low} to {high}"


def as_list(names: str | Sequence[str] | None) -> list[str]:
    """The values of an option that may be repeated. One string is one value, not a sequence of letters."""
    return [names] if isinstance(names, str) else list(names or ())


def open_model(model: ModelOrPath, runtime: Runtime) -> Model:
    """The model itself, or the one in this file."""
    if isinstance(model, Model):
        return model
    if not isinstance(model, str | os.PathLike):
        raise UsageError(f"pass a model or the path of its file, not a {type(model).__name__}")
    return load_model(os.fspath(model), runtime)
