"""Stops at a column of labels that has two readings, and names the option for each."""

import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise

from textclf_cli.data.label_reading.cells import AS_IS, as_number
from textclf_cli.data.label_reading.joined import find_joined, find_stuck_text
from textclf_cli.errors import DataError, quote
from textclf_cli.io.batch import Place
from textclf_cli.io.label_values import Labelling

FEWEST_RATINGS = 6  # distinct values; fewer may as well be classes
FEWEST_FRACTIONS = 3

# "NA", "none", "other" and "unknown" are often real labels, so they are marks only among numbers.
_MARKS = {
    *("nan", "null", "n/a", "<na>", "\\n", "(blank)", "undefined"),
    *("#n/a", "#n/v", "#value!", "#ref!", "#name?", "#null!", "#num!", "#div/0!"),  # a spreadsheet's errors
    *("unlabeled", "unlabelled", "not labeled", "not labelled", "no label", "unannotated", "unsup"),
    *("not annotated", "todo", "tbd"),
}
_MARKS_AMONG_NUMBERS = {
    *("na", "n.a.", "n.a", "none", "nil", "missing", "unknown", "unk", "skip", "skipped", "x", "."),
    *("pending", "abstain", "unassigned", "unrated", "not rated"),
}
_BESIDE_TODO = {"done", "doing", "in progress", "fixme"}  # beside these, "todo" is a real label
_SIGNS = re.compile(r"\?+|-+|[\u2013\u2014_]")
_FAR_NUMBERS = {-9, -99, -100, -999, -9999, 99, 255, 999, 9999}
_CODE = re.compile(r"0[0-9].*|[A-Za-z]+[0-9]+\.[0-9]+|[0-9]+(\.[0-9]+){2,}")  # 007, V58.61 or 1.2.3
_HALF_OPEN = re.compile(r"\([^,]+,[^,]+\]|\[[^,]+,[^,]+\)")


def unlabelled_option(value: str) -> str:
    return f"--unlabelled={shlex.quote(value)}" if value.startswith("-") else f"--unlabelled {shlex.quote(value)}"


def check_marks(counts: Mapping[str, int], known: Collection[str]) -> None:
    """Stops at a label, such as -1 or "?", that is a usual mark for a row with no label."""
    labels = {*counts, *known}
    numbers = {label: number for label in labels if (number := as_number(label)) is not None}
    for label in sorted(counts.keys() - known):
        if label in numbers:
            is_mark = _is_odd_number(numbers[label], numbers.values(), has_words=len(numbers) < len(labels) - 1)
        else:
            is_mark = _is_odd_word(label, labels, len(numbers))
        if is_mark:
            raise DataError(
                f"{counts[label]:,} rows have the label {label if label in numbers else quote(label)}, which often "
                f"marks a row as not labelled; pass {unlabelled_option(label)} if it does, "
                f"or {AS_IS} if it is a real label"
            )


def _is_odd_number(number: float, numbers: Collection[float], has_words: bool) -> bool:
    """Whether this number lies off the scale of the others. -1 is on that of 0 and 1, and of any other negative."""
    if number != -1 and number not in _FAR_NUMBERS:
        return False
    others = set(numbers) - {number}
    if not others:
        return has_words and number < 0
    if number == -1:
        others -= _FAR_NUMBERS
        return min(others, default=0) >= 0 and not others <= {0, 1}
    return max(map(abs, others - _FAR_NUMBERS), default=abs(number)) < abs(number) / 2


def _is_odd_word(label: str, labels: set[str], numbers: int) -> bool:
    word = label.casefold()
    if _SIGNS.fullmatch(word):  # unless other labels are signs too, such as "+"
        return all(any(map(str.isalnum, other)) or _SIGNS.fullmatch(other) for other in labels)
    if word == "nan" and len(labels) > 3 and all(len(other) <= 3 and other.islower() for other in labels):
        return False  # the code of a language
    if word == "todo" and not _BESIDE_TODO.isdisjoint(map(_plainly, labels)):
        return False
    among_numbers = numbers >= 2 and numbers == len(labels) - 1
    return word in _MARKS or _plainly(label) in _MARKS or (among_numbers and _plainly(label) in _MARKS_AMONG_NUMBERS)


def _plainly(label: str) -> str:
    """A label without its case, brackets and underscores: "not labeled" for <NOT_LABELED>."""
    return re.sub("[_-]", " ", label.casefold()).strip(" <>[]()")


def check_ratings(counts: Mapping[str, int], known: Collection[str]) -> None:
    """Stops at labels that are quantities. Among codes, or with both "1.1" and "1.10", they are not."""
    numbers = {label: number for label in counts if (number := as_number(label)) is not None}
    fractions = [label for label, number in numbers.items() if number % 1 and label not in known]
    are_codes = len({numbers[label] for label in fractions}) < len(fractions) or any(map(_CODE.fullmatch, counts))
    are_many = len(set(numbers.values())) >= max(FEWEST_RATINGS, len(counts) / 2) and len(fractions) >= FEWEST_FRACTIONS
    if are_many and not are_codes:
        as_lists = "pass --label-separator , if they are lists, " if "," in fractions[0] else ""
        raise DataError(
            f"the labels are {len(numbers):,} different numbers, such as {fractions[0]}; "
            f"train with --numeric if they are quantities, {as_lists}or pass {AS_IS} if each is a class"
        )


def check_joined(counts: Mapping[str, int], known: Collection[str]) -> None:
    if joint := find_joined(counts, known):
        separator = joint.separator
        typed = shlex.quote(separator) if separator.isprintable() else f"${separator!r}"
        raise DataError(
            f"the label {quote(joint.examples[0])} looks like several labels joined by {quote(separator)}; "
            f"pass --label-separator {typed} if it is, or {AS_IS} if it is one label"
        )
    if joint := find_stuck_text(counts, known):
        separator = "tab" if joint.separator == "\t" else shlex.quote(joint.separator)
        raise DataError(
            f"labels such as {', '.join(map(quote, joint.examples[:3]))} seem to have the start of their text stuck on "
            f"after {quote(joint.separator)}; put a space in its place, or read the file with `textclf convert --from "
            f"csv --delimiter {separator} --columns label,text`; pass --label-separator if they are "
            f"lists of labels, or {AS_IS} if they are the real labels"
        )


def check_intervals(counts: Mapping[str, int], labellings: Sequence[Labelling]) -> None:
    """Stops where a text such as "[0,5]" was read as a list, though the other labels suggest that it is a range."""
    lists = {tuple(map(as_number, row)) for row in labellings if isinstance(row, list)}
    pairs = sorted((row[0], row[1]) for row in lists if len(row) == 2 and row[0] is not None and row[1] is not None)
    if not pairs or len(pairs) < len(lists):
        return
    ends = [end for pair in pairs for end in pair]
    follow_on = len(pairs) > 1 and all(low < high for low, high in pairs) and all(a <= b for a, b in pairwise(ends))
    if follow_on or any(map(_HALF_OPEN.fullmatch, counts)):
        raise DataError(
            f"labels such as [{pairs[0][0]:g}, {pairs[0][1]:g}] look like ranges; list them as they are written in "
            f"--label-names FILE if they are, or pass {AS_IS} if each is a list of two labels"
        )


def empty_lists_error(empty: int, cause: str) -> DataError:
    return DataError(
        f"{empty:,} rows have {cause}; pass --unlabelled '[]' if they are not labelled yet, "
        f"or {AS_IS} if no label applies to them"
    )


def bare_mark_error(place: Place, mark: str) -> DataError:
    return DataError(
        f"{place.file}:{place.line}: the label is a bare {mark} among quoted ones, which is how R and databases "
        f"write a missing value; pass {unlabelled_option(mark)} if it is one, or {AS_IS} if {mark} is a real label"
    )
