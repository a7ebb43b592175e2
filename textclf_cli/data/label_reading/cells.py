"""Reads the label in one cell, whatever its shape."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from textclf_cli.data.label_options import BEST, EMPTY_LIST
from textclf_cli.data.label_reading.printed import parse_printed
from textclf_cli.errors import quote
from textclf_cli.io.decoding import BadRecord
from textclf_cli.io.fields import MISSING
from textclf_cli.io.label_values import Label, Labelling, as_labelling, label_key

AS_IS = "--labels-as-is"
LARGEST_QUANTITY = 1e30

_YES = {"true", "t", "yes", "y", "x", "✓", "✔", "checked"}
_NO = {"false", "f", "no", "n", "unchecked"}
# A spreadsheet exports TRUE and FALSE in its user's language.
_YES |= {"wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"}
_NO |= {"falsch", "faux", "falso", "onwaar"}
_TAG_KEYS = {"name", "id", "node_id", "slug", "url", "self", "color", "description", "default", "archived_at"}
_NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_DECIMAL_COMMA = re.compile(r"[-+]?[0-9]+,[0-9]+")
_ENCLOSED = re.compile(r"\[([^\[\]{}]*)\]|\{([^\[\]{}]*)\}|(?:WrappedArray|ArraySeq|List)\((.*)\)", re.DOTALL)
_QUOTED = re.compile("'([^']*)'|\"([^\"]*)\"|\u2018(.*)\u2019|\u201c(.*)\u201d")
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")


def as_number(value: Any) -> float | None:
    """A finite number, or a string that plainly spells one. "3,7" is 3.7, but "1,234" could be either."""
    if isinstance(value, str):
        value = value.strip().replace("\N{MINUS SIGN}", "-")
        if _DECIMAL_COMMA.fullmatch(value) and not _THOUSANDS.fullmatch(value):
            value = value.replace(",", ".")
        if not _NUMBER.fullmatch(value):
            return None
    elif isinstance(value, bool) or not isinstance(value, int | float | np.number):
        return None
    with suppress(OverflowError):
        if math.isfinite(number := float(value)):
            return number
    return None


def as_score(value: Any) -> float | None:
    """A number, with 1 for any spelling of yes and 0 for no. None for anything else."""
    if isinstance(value, bool | np.bool_):
        return float(value)
    if isinstance(value, str) and (word := value.strip().casefold()) in _YES | _NO:
        return float(word in _YES)
    return as_number(value)


def is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or value is MISSING or (isinstance(value, float) and math.isnan(value))


def same_value(value: Any, typed: str) -> bool:
    """Whether a field's value is the one that a user typed, in any spelling of that number or that yes or no."""
    if isinstance(value, str) and value.strip().casefold() == typed.casefold():
        return True
    score = as_score(value)
    return score is not None and score == as_score(typed)


def split_labels(text: str, separator: str) -> list[str]:
    """The labels in a text such as "billing|urgent" or "[billing, 'very urgent']"."""
    labels = [_inside(_QUOTED, piece) for piece in _inside(_ENCLOSED, text).split(separator)]
    return [label for label in labels if label]


def _inside(pattern: re.Pattern[str], text: str) -> str:
    """The text without the brackets or quotes round it, which the pattern finds."""
    found = pattern.fullmatch(text.strip())
    return ("".join(found.groups("")) if found else text).strip()


def _has_gaps(values: list[Any]) -> bool:
    """Whether this is a list such as [null, 1, 0], whose places would shift if its blanks were dropped."""
    filled = [value for value in values if not is_blank(value)]
    return len(values) > 2 and filled != values[: len(filled)] and all(value in (0, 1) for value in filled)


def _is_named_tag(value: Any) -> bool:
    """Whether this is a label as issue trackers export it: a name, and nothing that could say it does not apply."""
    return isinstance(value, dict) and "name" in value and value.keys() <= _TAG_KEYS


class CellReader:
    """Makes a label, a list of labels or None of a cell. The labels in `literal` are never taken apart."""

    def __init__(
        self, marks: Sequence[str], separator: str | None, scores: str | float | None, literal: set[str], as_is: bool
    ) -> None:
        self.marks = set(marks)
        self.marked_numbers = set(map(as_number, marks)) - {None}
        self.separator = separator
        self.scores = scores
        self.literal = literal
        self.as_is = as_is
        self.saw_dict = False
        self.saw_printed = False

    def labelling(self, value: Any) -> Labelling:
        if self.is_mark(value):
            return None
        if not isinstance(value, str) or label_key(value) in self.literal:
            return self._of_value(value)
        printed = parse_printed(value.strip())
        if printed is None:
            return self._of_value(split_labels(value, self.separator) if self.separator else value)
        self.saw_printed = True
        try:
            return self._of_value(printed)
        except BadRecord as error:
            if self.as_is:
                return value.strip()
            raise BadRecord(f"{error}; pass {AS_IS} if the whole cell is one label") from None

    def _of_value(self, value: Any) -> Labelling:
        if isinstance(value, dict) and len(value) == 1 and isinstance(inner := next(iter(value.values())), list):
            value = inner  # as in {"choices": ["billing", "login"]}
        if isinstance(value, dict):
            labelling = None if all(map(is_blank, value.values())) else self.chosen(value.items())
            self.saw_dict = True
            return labelling
        if isinstance(value, list):
            if all(map(_is_named_tag, value)):
                value = [tag["name"] for tag in value]
            if value and isinstance(value[0], dict | list):
                raise BadRecord(
                    f"the label is a list that holds {quote(value[0])}; name the first label with a path, "
                    "as in --label FIELD.0.name, or make a plain list of them all with jq"
                )
            if not self.as_is and _has_gaps(value):
                raise BadRecord(
                    f"the label {quote(value)} has a blank place; write 0 there if each place is a yes or a no, "
                    f"or pass {AS_IS} if 0 and 1 are the labels"
                )
        labelling = as_labelling(sorted(value, key=str) if isinstance(value, set | frozenset) else value)
        if not isinstance(labelling, list) or not self.marks:
            return labelling
        if EMPTY_LIST in self.marks and len(labelling) > 1 and set(map(as_score, labelling)) == {0}:
            return None  # a no for each label
        kept = [label for label in labelling if not self.is_mark(label)]
        return None if not kept and (labelling or EMPTY_LIST in self.marks) else kept

    def quantity(self, value: Any) -> Labelling:
        if is_blank(value) or self.is_mark(value) or (isinstance(value, str) and value.strip().lower() == "nan"):
            return None
        number = as_number(value)
        if number is None:
            advice = "write it as one, such as 1234.5, or pass --unlabelled VALUE if it marks a row with no label"
            raise BadRecord(f"the label {quote(value)} is not plainly a number; {advice}")
        if abs(number) > LARGEST_QUANTITY:
            raise BadRecord(f"the label {quote(value)} is past the limit of {LARGEST_QUANTITY:g}")
        return number

    def chosen(self, scores: Iterable[tuple[Any, Any]]) -> Labelling:
        """The labels that apply, of pairs of a label and its yes, no or score. A blank is a no."""
        numbers: dict[Label, float] = {}
        for name, value in scores:
            if self.is_mark(value):
                return None
            label = as_labelling(name)
            if not is_blank(value) and isinstance(label, Label):
                numbers[label] = self._score(label, value)
        if self.scores == BEST:
            return self._best(numbers)
        least = 1 if self.scores is None else float(self.scores)
        labels = [label for label, score in numbers.items() if score >= least]
        return None if not labels and EMPTY_LIST in self.marks else labels

    def is_mark(self, value: Any) -> bool:
        if not self.marks or not isinstance(value, Label) or is_blank(value):
            return False
        return as_number(value) in self.marked_numbers or (
            isinstance(value, str | bool) and label_key(value) in self.marks
        )

    def _score(self, label: Label, value: Any) -> float:
        score = as_score(value)
        if score in (0, 1) or (score is not None and self.scores is not None):
            return score
        if score is None:
            advice = "name the one field that holds the label, as in --label FIELD or --label OUTER.INNER"
        else:
            advice = (
                f"pass --label-scores {BEST} to take the label with the highest score, "
                "or --label-scores 0.5 to take all that reach that threshold"
            )
        raise BadRecord(
            f"{quote(label)} is {quote(value)}, not a yes or a no such as 1 or 0; {advice}; "
            "if it marks a row with no label, pass --unlabelled VALUE"
        )

    @staticmethod
    def _best(scores: dict[Label, float]) -> Labelling:
        """The label with the highest score, as a list. A tie says nothing, so it is None."""
        highest = max(scores.values(), default=0)
        best = [label for label, score in scores.items() if score == highest]
        return best if len(best) == 1 else None
