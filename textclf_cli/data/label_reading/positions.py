"""Labels that are given by position: a list with a yes or no for each label, or a label's number among the names."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

from textclf_cli.core.runtime import Notify
from textclf_cli.data.label_options import KnownLabels
from textclf_cli.data.label_reading.cells import AS_IS, CellReader, as_number, as_score
from textclf_cli.data.label_reading.doubts import empty_lists_error
from textclf_cli.data.labels import count_spellings
from textclf_cli.errors import DataError, quote
from textclf_cli.io.label_values import Label, Labelling


class Positions:
    """Tells from a column whether its lists have a place for each label, and puts names in place of positions."""

    def __init__(self, names: Sequence[str], known: KnownLabels, cells: CellReader, as_is: bool) -> None:
        self.names = names
        self.cells = cells
        self.as_is = as_is
        self.remembered = known.positions
        self.length = known.positions  # of the lists, if they have a place for each label; otherwise 0
        self.numbers_are_names = bool(names) and all(as_number(label) is None for label in (*names, *known.labels))

    def named(self, labelling: Labelling) -> Labelling:
        """A row's labels, with names for positions. Any other value stays."""
        if not isinstance(labelling, list):
            return None if labelling is None else self._name_of(labelling)
        if not 0 < len(labelling) == self.length or None in map(as_score, labelling):
            return list(map(self._name_of, labelling))
        labels: Sequence[Label] = self.names if len(self.names) == self.length else range(self.length)
        return self.cells.chosen(zip(labels, labelling, strict=True)) or []

    def settle(self, labellings: list[Labelling], known: KnownLabels, notify: Notify) -> list[Labelling]:
        """The whole column, with names for positions. Raises DataError if they do not fit the names."""
        self.length = self.find_length(labellings)
        if self.length:
            self._check_lists(labellings, known, notify)
        elif not self.numbers_are_names or not self._has_numbers(labellings, notify):
            return labellings
        return list(map(self.named, labellings))

    def find_length(self, labellings: list[Labelling]) -> int:
        """The length of the lists, if each has a yes, a no or a score for every label. Otherwise 0."""
        if list not in set(map(type, labellings)):
            return 0
        lists = {tuple(row) for row in labellings if isinstance(row, list) and row}
        numbers = {value for value in set(chain(*lists)) if as_score(value) is not None}
        lists = set(filter(numbers.issuperset, lists))  # lists of names may be mixed in, as corrections
        lengths = sorted(set(map(len, lists)))
        if not lists or lengths[-1] < 2 or _are_letters(numbers):
            return 0
        scores = {as_score(value) or 0 for value in set(chain(*lists))}
        are_flags = scores <= {0, 1}
        are_scores = len(lengths) == 1 and min(scores) >= 0 and max(scores) <= 1
        if self.cells.scores is None and not (are_flags or (are_scores and not self.as_is)):
            self._check_not_mostly_flags(labellings)
            return 0
        if are_flags and lengths[-1] == 2 and lengths != [self.remembered]:  # 0 and 1 may be the labels themselves
            has_lone = lengths[0] == 1 or any(as_score(row) in (0, 1) for row in labellings)
            if has_lone or len(lists) == 1:
                return 0
        if len(lengths) == 1:
            return lengths[0]
        if self.as_is:
            return 0
        raise DataError(
            f"the labels are lists of 0 and 1, but some have {lengths[0]} places and some {lengths[-1]}; "
            f"give every list a place for each label, or pass {AS_IS} if 0 and 1 are the labels"
        )

    def _check_not_mostly_flags(self, labellings: list[Labelling]) -> None:
        """Stops if most lists seem to have a place for each label, though not all their numbers are 0 and 1."""
        lists = Counter(tuple(row) for row in labellings if isinstance(row, list))
        others = [row for row in lists if not {0, 1}.issuperset(map(as_score, row))]
        flags = sum(lists[row] for row in lists.keys() - others if len(row) > 2)
        if flags > lists.total() / 2 and not self.as_is:
            raise DataError(
                f"most labels are lists of 0 and 1, but one is {quote(others[0])}; pass --label-scores P if each place "
                f"has a score, --unlabelled VALUE if a value marks no label, or {AS_IS} if these are labels"
            )
        repeating = [row for row in others if len(set(row)) < len(row) and None not in map(as_number, row)]
        are_alike = len(set(map(len, lists))) == 1
        if are_alike and sum(lists[row] for row in repeating) > lists.total() / 2 and not self.as_is:
            raise DataError(
                f"the labels are lists of one length that repeat a number, such as {quote(repeating[0])}; pass "
                f"--label-scores 1 if each place is a label that applies from 1 up, or {AS_IS} if these are labels"
            )

    def _check_lists(self, labellings: list[Labelling], known: KnownLabels, notify: Notify) -> None:
        expected = len(self.names) or self.remembered
        if expected and expected != self.length:
            source = "there are label names for" if self.names else "the model learned from lists of"
            raise DataError(
                f"the labels are lists with {self.length} places, but {source} {expected}; "
                "give --label-names FILE with one name for each place"
            )
        if (empty := labellings.count([])) and not self.as_is:
            raise empty_lists_error(empty, "an empty list, and the others a place for each label")
        if self.names:
            return
        if known.multi_label is None:
            notify(f"read each list as a yes or no for the labels 0 to {self.length - 1}; --label-names names them")
        elif all(as_number(label) is None for label in known.labels):
            raise DataError("the labels are lists of 0 and 1; give --label-names FILE with a name for each place")

    def _has_numbers(self, labellings: list[Labelling], notify: Notify) -> bool:
        """Whether some labels are numbers of names. Raises DataError for a number that has no name."""
        numbers = [label for _, label in count_spellings(labellings) if as_number(label) is not None]
        if nameless := [label for label in numbers if self._name_of(label) == label]:
            raise DataError(
                f"the label {quote(nameless[0])} is not among the --label-names, which stand for 0 to "
                f'{len(self.names) - 1}; list the numbers themselves, as in "1: billing", or pass --unlabelled VALUE '
                "if it marks a row with no label"
            )
        if numbers:
            notify(f"read the label 0 as {quote(self.names[0])}, and so on through the --label-names")
        return bool(numbers)

    def _name_of(self, label: Label) -> Label:
        number = as_number(label) if self.numbers_are_names else None
        if number is None or not (number.is_integer() and 0 <= number < len(self.names)):
            return label
        return self.names[int(number)]


def _are_letters(values: set[Label]) -> bool:
    """Whether these are labels such as "x" and "y", which only happen to be ways to write a yes or a no."""
    letters = {value.lower() for value in values if isinstance(value, str) and len(value) == 1 and value.isalpha()}
    return not (letters <= {"y", "n"} or letters <= {"t", "f"})
