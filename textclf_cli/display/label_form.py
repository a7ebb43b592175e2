"""What each key does while a person labels one record."""

import math
import string
from contextlib import suppress
from typing import NamedTuple

from textclf_cli.data.label_names import as_words
from textclf_cli.data.labels import LabelSet
from textclf_cli.display.keyboard import PASTED
from textclf_cli.io.label_values import Label, as_label_list, label_key
from textclf_cli.operations.label import Action, Question

Reply = Label | list[Label] | Action

SEARCH = "/"  # for a label that starts with a digit, or with another key that has a meaning
ACTIONS = {
    "<tab>": Action.SKIP,
    "<right>": Action.SKIP,
    "<left>": Action.UNDO,
    "<ctrl-z>": Action.UNDO,
    "<ctrl-d>": Action.QUIT,
}


class Choice(NamedTuple):
    label: Label
    key: str = ""  # the digit that chooses it
    is_new: bool = False


class Form:
    """The state of one question: the search, the highlighted choice, the ticked labels and the page of the text."""

    def __init__(self, question: Question) -> None:
        self.question = question
        self.labels = list(question.labels)
        self.query: str | None = None  # None unless the person is typing
        self.page = 0
        self.ticked: set[str] | None = None  # label keys; None unless several labels are being given
        if question.several:
            self.ticked = set(map(label_key, as_label_list(question.default)))
        self.choices: list[Choice] = []
        self.highlighted: int | None = None
        self._list_choices()

    def press(self, key: str) -> Reply | None:
        """Returns the reply, once a key gives one."""
        if key in ACTIONS:
            return ACTIONS[key]
        if key == "<enter>":
            return self._enter()
        if key in ("<up>", "<down>"):
            self._move(1 if key == "<down>" else -1)
        elif key in ("<page-up>", "<page-down>"):
            self.page = max(self.page + (1 if key == "<page-down>" else -1), 0)
        elif key in ("<escape>", "<ctrl-u>"):
            self._search(None)
        elif key == "<backspace>":
            self._search((self.query or "")[:-1] or None)
        elif key.startswith(PASTED) or self.query is not None or self.question.numeric:
            self._search((self.query or "") + key.removeprefix(PASTED))
        else:
            return self._first_character(key)
        return None

    def _first_character(self, key: str) -> Reply | None:
        """A character means something of its own only while nothing is typed."""
        if key == "-":
            return Action.NONE
        if key in string.digits:
            chosen = [choice.label for choice in self.choices if choice.key == key]
            return self._choose(chosen[0]) if chosen else None
        if key in (" ", "+"):
            self.ticked = self.ticked or set()
            if key == " " and self.highlighted is not None:
                self._choose(self.choices[self.highlighted].label)
        else:
            self._search("" if key == SEARCH else key)
        return None

    def _enter(self) -> Reply | None:
        if self.question.numeric:
            return self.question.default if self.query is None else _number(self.query)
        if self.ticked is not None and self.query is None:
            labels = [label for label in self.labels if label_key(label) in self.ticked]
            if self.question.several:
                return labels if labels or self.question.default is not None else None
            return labels if len(labels) > 1 else next(iter(labels), None)
        if self.highlighted is None:
            return None
        choice = self.choices[self.highlighted]
        if choice.is_new:
            self.labels.append(choice.label)
        if self.ticked is None:
            return choice.label
        self.ticked.add(label_key(choice.label))
        self._search(None)
        return None

    def _choose(self, label: Label) -> Reply | None:
        if self.ticked is None:
            return label
        self.ticked ^= {label_key(label)}
        return None

    def _move(self, step: int) -> None:
        if self.choices:
            self.highlighted = 0 if self.highlighted is None else (self.highlighted + step) % len(self.choices)

    def _search(self, query: str | None) -> None:
        self.query = query
        self._list_choices()

    def _list_choices(self) -> None:
        if self.query is None:
            self.choices = _numbered(self.labels)
            has_default = self.question.default is not None
        else:
            typed = self.query.strip()
            self.choices = [Choice(label) for label in _matching(self.labels, typed)]
            is_new = typed and not self.question.numeric and LabelSet(self.labels).find(typed) is None
            if is_new and self.question.may_add:
                self.choices.append(Choice(typed, is_new=True))
            has_default = bool(typed)
        self.highlighted = 0 if has_default and self.choices else None


def _numbered(labels: list[Label]) -> list[Choice]:
    """The first nine get the keys 1 to 9. If all labels are digits, as stars are, each is its own key."""
    keys = list(map(label_key, labels))
    if not set(keys) <= set(string.digits):
        keys = [str(place) if place < 10 else "" for place in range(1, len(labels) + 1)]
    return [Choice(label, key) for label, key in zip(labels, keys, strict=True)]


def _matching(labels: list[Label], typed: str) -> list[Label]:
    """The labels that hold every typed word: an equal one first, then those that start so, then the others."""
    wanted = as_words(typed.casefold()) or typed
    found = []
    for label in labels:
        key = label_key(label)
        name = as_words(key).casefold()
        if all(word in name or word in key.casefold() for word in wanted.split()):
            is_equal = wanted == name or typed.casefold() == key.casefold()
            found.append(((key != typed, not is_equal, not name.startswith(wanted)), label))
    return [label for _, label in sorted(found, key=lambda pair: pair[0])]


def _number(typed: str) -> int | float | None:
    with suppress(ValueError):
        number = float(typed)
        if math.isfinite(number):
            return int(number) if number.is_integer() else number
    return None
