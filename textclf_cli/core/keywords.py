"""Refuses a keyword that a function of the Python API does not take, and offers the nearest that it does."""

import functools
import inspect
from collections.abc import Callable, Collection, Iterable
from typing import ParamSpec, TypeVar

from textclf_cli.errors import UsageError

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


class UnknownKeywordError(UsageError, TypeError):
    """A usage error that is also the TypeError which Python raises for an unknown keyword."""


def check_keywords(given: Iterable[str], known: Collection[str], function: str) -> None:
    """Raises UnknownKeywordError for the first of `given` that is not among `known`."""
    for name in given:
        if name not in known:
            from difflib import get_close_matches  # only an error pays for this import

            nearest = get_close_matches(name.lower(), known, n=1)
            advice = f"did you mean {nearest[0]!r}?" if nearest else f"it takes {', '.join(sorted(known))}"
            raise UnknownKeywordError(f"{function}() has no keyword {name!r}; {advice}")


def checks_keywords(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Decorates a function, so that a mistyped keyword is answered with the nearest one in its signature."""
    known = frozenset(inspect.signature(function).parameters) - {"self"}

    @functools.wraps(function)
    def checked(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        if keywords:
            check_keywords(keywords, known, function.__name__)
        return function(*arguments, **keywords)

    return checked
