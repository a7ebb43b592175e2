"""Reads back a list or a dict that a program printed into one cell of a table."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

LONGEST = 100_000  # characters; a longer cell is not parsed

_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_WORDS = {"true": True, "false": False, "none": None, "null": None, "nan": None}
_VALUE = rf"u?(?:{_STRING})|{_NUMBER}|(?i:{'|'.join(_WORDS)})"
# NumPy 2 prints each item of a Python list with its type, as np.int64(1).
_TYPED = rf"np\.\w+\((?P<typed>{_VALUE})\)|np\.(?P<boolean>True|False)_"
_ITEM = re.compile(rf"\s*(?:{_TYPED}|(?P<plain>{_VALUE}))(?:\s*(?P<end>[,:])|\s+|$)", re.DOTALL)
_ARRAY = re.compile(r"(?:array|tensor|list|frozenset)\(([\[{].*[\]}])(?:,\s*dtype=[^()]*)?\)", re.DOTALL)
_BRACKETS = {"[": "]", "(": ")", "{": "}", "c(": ")"}  # the last is R's
_NESTED = re.compile(r"""[\[{]\s*[\[{]|\{\s*["'].*:\s*[\[{]""", re.DOTALL)
_KNOWN_ESCAPES = set("\\'\"abfnrtvxuU")
_EMPTY = ("set()", "frozenset()", "character(0)")


def parse_printed(text: str) -> list[Any] | dict[Any, Any] | None:
    """The list or dict that JSON, Python, NumPy or R printed as this text, or None if it is no such thing."""
    if text in _EMPTY:
        return []
    if not text.endswith(("]", ")", "}")) or len(text) > LONGEST:
        return None
    if _NESTED.match(text) and (nested := _parse_nested(text)) is not None:
        return nested
    if array := _ARRAY.fullmatch(text):
        text = array[1]
    for opening, closing in _BRACKETS.items():
        if text.startswith(opening) and text.endswith(closing):
            inside = text[len(opening) : -1].strip()
            if opening == "(" and "," not in inside:  # "(1)" is no tuple
                return None if inside else []
            return _parse_items(inside) if inside or opening != "{" else {}
    return None


def _parse_nested(text: str) -> list[Any] | dict[Any, Any] | None:
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        try:
            value = json.loads(text)
        except ValueError:
            value = _parse_value(text)
        if isinstance(value, list | dict):
            return value
    return None


def _parse_items(text: str) -> list[Any] | dict[Any, Any] | None:
    values = []
    are_keys = []
    position = 0
    while position < len(text):
        item = _ITEM.match(text, position)
        if not item:
            return None
        try:
            values.append(_parse_value(item["typed"] or item["boolean"] or item["plain"]))
        except (ValueError, SyntaxError):
            return None
        are_keys.append(item["end"] == ":")
        position = item.end()
    if not any(are_keys):
        return values
    if are_keys == [True, False] * (len(values) // 2):
        return dict(zip(values[::2], values[1::2], strict=True))
    return None


def _parse_value(text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if text.startswith('"') and re.search(r"\\[u/]", text):  # escapes that Python would read differently
        return json.loads(text, strict=False)
    if not _KNOWN_ESCAPES.issuperset(re.findall(r"\\(.)", text, re.DOTALL)):  # Python would print a warning
        raise ValueError(text)
    return ast.literal_eval(text)
