"""`train --numeric`: spreads each number over neighbouring bins, so that any classifier can learn it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from textclf_cli.core.arrays import Doubles
from textclf_cli.core.runtime import Notify
from textclf_cli.data.label_options import LabelFields
from textclf_cli.data.labelled_rows import LabelledRows
from textclf_cli.data.targets import SoftLabels
from textclf_cli.errors import DataError, quote
from textclf_cli.io.label_values import Label, Labelling

MOST_BINS = 7
SPREAD = 0.25  # the standard deviation of a row's soft labels, as a fraction of the way from the first bin to the last
TAIL = 0.01  # the fraction of the numbers at each end that may be outliers
FENCE = 3  # an outlier is this many times the range of the others away from them


class Bins(NamedTuple):
    """The value of each bin, ascending. Each is a number that some row has."""

    values: Doubles

    @classmethod
    def of(cls, numbers: Doubles) -> "Bins":
        """A bin for each number if they are few. Otherwise the bins are spaced half by rank and half by value.

        Rank alone would give a long tail one bin, and value alone would give nearly all rows one.
        """
        distinct, counts = np.unique(_without_outliers(numbers), return_counts=True)
        if len(distinct) <= MOST_BINS:
            return cls(distinct)
        places = _from_0_to_1(np.cumsum(counts) - counts / 2) + _from_0_to_1(distinct)
        nearest = [np.abs(places - place).argmin() for place in np.linspace(0, 2, MOST_BINS)]
        return cls(distinct[np.unique(nearest)])

    @classmethod
    def of_labels(cls, labels: Sequence[Label]) -> "Bins":
        return cls(np.array(labels, float))

    def nearest(self, numbers: Doubles) -> list[Labelling]:
        """The value of each number's nearest bin, as its label."""
        labels = [int(value) if value.is_integer() and abs(value) < 2**53 else value for value in self.values.tolist()]
        return [labels[place] for place in np.rint(self._places(numbers)).astype(int).tolist()]

    def spread(self, numbers: Doubles) -> SoftLabels:
        """A bell curve over the bins for each number, so that a row teaches the bins near its own too."""
        count = len(self.values)
        distances = (np.arange(count) - self._places(numbers)[:, None]) / (SPREAD * (count - 1))
        heights = np.exp(-np.square(distances) / 2)
        ids = np.tile(np.arange(count, dtype=np.int32), (len(numbers), 1))
        return SoftLabels(ids, (heights / heights.sum(axis=1, keepdims=True)).astype(np.float32))

    def _places(self, numbers: Doubles) -> Doubles:
        """1.5 for a number halfway between the second bin and the third. One beyond the bins is at the last."""
        return np.asarray(np.interp(numbers, self.values, np.arange(len(self.values))))


def choose_bins(numbers: Doubles, field: LabelFields, notify: Notify) -> Bins:
    """The bins for a model of these numbers. Raises DataError if there is nothing to learn."""
    bins = Bins.of(numbers)
    low, high = bins.values[0], bins.values[-1]
    if low == high:
        raise DataError(f"every row's {quote(field)} is {low:g}; name the right field with --label FIELD")
    if len(outliers := numbers[(numbers < low) | (numbers > high)]):
        notify(
            f"{len(outliers):,} labels, such as {outliers[np.abs(outliers).argmax()]:g}, are far from all the others, "
            f"and are learned as the nearer of {low:g} and {high:g}; --unlabelled VALUE leaves out a value"
        )
    return bins


def with_numbers(rows: LabelledRows, numbers: Doubles) -> LabelledRows:
    """Rows whose labels are their nearest bins, with their numbers and the soft labels that stand for them."""
    return replace(rows, numbers=numbers, soft=Bins.of_labels(rows.label_names).spread(numbers))


def _without_outliers(numbers: Doubles) -> Doubles:
    """Leaves out the few numbers that are very far from the rest: a bin of theirs would drag every prediction."""
    ordered = np.sort(numbers)
    tail = int(np.ceil(TAIL * len(ordered)))
    low, high = ordered[min(tail, len(ordered) - 1)], ordered[max(-tail - 1, -len(ordered))]
    if low >= high or len(ordered) < 20:
        return ordered
    reach = FENCE * (high - low)
    return np.asarray(ordered[(ordered >= low - reach) & (ordered <= high + reach)])


def _from_0_to_1(ascending: Doubles) -> Doubles:
    return np.asarray((ascending - ascending[0]) / (ascending[-1] - ascending[0]))
