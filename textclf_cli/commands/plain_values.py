"""Spares a run the import of pydantic, which Typer checks values with, and which is a third of start-up.

Nearly all values need no such check: an option that was not given, a string, or a plain number within its range.
Any other value still goes to Typer, so every error is Typer's own.
"""

import re
from typing import Any

import typer

# The hook is not public, so any other release keeps its own conversion, which is only slower.
TESTED_TYPER = "0.35."
NOT_PLAIN = object()
PLAIN_NUMBERS = {int: re.compile(r"[0-9]{1,15}"), float: re.compile(r"[0-9]{1,15}(\.[0-9]+)?")}


def taking_plain_values(parameters: list[Any]) -> list[Any]:
    """Makes Typer's parameters convert plain values by themselves, and returns them."""
    for parameter in parameters:
        if typer.__version__.startswith(TESTED_TYPER) and hasattr(parameter, "get_runtime_param"):
            parameter.get_runtime_param = _Converter
    return parameters


class _Converter:
    """Stands in for Typer's own converter, which is made only when a value needs it."""

    def coerce(self, given: Any, param: Any, ctx: Any) -> Any:
        value = plain_value(param, given)
        if value is NOT_PLAIN:
            return type(param).get_runtime_param(param).coerce(given, param=param, ctx=ctx)
        return value


def plain_value(parameter: Any, given: Any) -> Any:
    """What Typer would make of a value from the command line or a default, or else NOT_PLAIN."""
    kind = parameter.type_descriptor.annotation
    if given is None:
        return None
    if kind is str and isinstance(given, str):
        return given
    if kind == list[str] and isinstance(given, list | tuple) and given:
        return list(given)
    if kind in PLAIN_NUMBERS and PLAIN_NUMBERS[kind].fullmatch(str(given)):
        number = kind(given)
        too_low = parameter.min is not None and number < parameter.min
        too_high = parameter.max is not None and number > parameter.max
        return NOT_PLAIN if too_low or too_high else number
    return NOT_PLAIN
