"""Labelled rows: the one form in which training, validation, calibration and audit hold their data."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Rows
from textclf_cli.core.csr import Csr
from textclf_cli.data.inputs import Inputs
from textclf_cli.data.label_marks import LabelMarks
from textclf_cli.data.sources import representatives
from textclf_cli.data.strata import strata
from textclf_cli.data.targets import SoftLabels, sparse_targets, targets
from textclf_cli.io.label_values import Label
from textclf_cli.text.tokenizer import Tokenizer


class Task(NamedTuple):
    """What a model reads and how many outputs it has."""

    tokenizer: Tokenizer
    labels: int
    multi_label: bool


@dataclass(frozen=True)
class LabelledRows:
    """Inputs with their label numbers, weights, sources and soft targets.

    A source is a group of duplicates, near-duplicates and augmented copies. Training rows come shuffled, in an order
    that depends only on their content and the seed, with the rows of each source next to each other.
    `source_numbers` and what is built on it rely on that. Rows that are only scored stay in the order read.
    """

    task: Task
    label_names: list[Label]  # of the task's labels
    inputs: Inputs
    labels: Csr  # rows that are only scored may have other labels, numbered after the task's
    weights: NDArray[np.float32]  # positive, with mean 1 over all the rows read
    sources: NDArray[np.uint64]
    originals: NDArray[np.bool_]  # false for an augmented copy
    lengths: NDArray[np.int64]  # in tokens; in words for rows that are only scored
    places: Rows  # of each row in the order read
    soft: SoftLabels | None = None
    numbers: NDArray[np.float64] | None = None  # for a numeric model, whose labels are only their nearest bins
    marks: LabelMarks | None = None  # of `pick` and `audit`
    scored_labels: Csr | None = None  # for when a row is held out, if `audit` suggested some of `labels`

    def __len__(self) -> int:
        return len(self.sources)

    def take(self, rows: Rows) -> "LabelledRows":
        """The given rows, in the given order."""
        return replace(
            self,
            inputs=self.inputs.take(rows),
            labels=self.labels.take(rows),
            weights=self.weights[rows],
            sources=self.sources[rows],
            originals=self.originals[rows],
            lengths=self.lengths[rows],
            places=self.places[rows],
            soft=self._soft_labels(rows),
            numbers=None if self.numbers is None else self.numbers[rows],
            marks=None if self.marks is None else self.marks.take(rows),
            scored_labels=None if self.scored_labels is None else self.scored_labels.take(rows),
        )

    def targets(self, rows: Rows) -> NDArray[np.float32]:
        """The probabilities that a model should give these rows, as a dense table of rows by labels."""
        return targets(self.labels.take(rows), self._soft_labels(rows), self.task.labels, self.task.multi_label)

    def _soft_labels(self, rows: Rows) -> SoftLabels | None:
        return None if self.soft is None else self.soft.take(rows)

    @cached_property
    def truth(self) -> Csr:
        """The targets of all rows, as a sparse matrix."""
        return sparse_targets(self.labels, self.soft, self.task.multi_label)

    @cached_property
    def source_numbers(self) -> Rows:
        """For each row, its source's number: 0, 1, ... in order."""
        return np.cumsum(np.insert(self.sources[1:] != self.sources[:-1], 0, False))

    @property
    def source_count(self) -> int:
        return int(self.source_numbers[-1]) + 1

    @property
    def unique_fraction(self) -> float:
        """The number of sources over the number of rows. Ten copies of every text are no more evidence than one."""
        return self.source_count / len(self)

    @cached_property
    def representatives(self) -> NDArray[np.bool_]:
        """Marks the originals, and one copy of each source that has no original."""
        return representatives(self.sources, self.originals)

    @cached_property
    def copy_weights(self) -> NDArray[np.float32]:
        """Weights, with mean 1, that split a source's weight among its augmented copies.

        They are then scaled so that each label keeps the total of all its rows, since copies may be there to balance.
        """
        if self.originals.all():
            return np.ones(len(self), np.float32)
        source = self.source_numbers
        weights = (np.maximum(np.bincount(source, self.originals), 1) / np.bincount(source))[source]
        stratum = np.unique(strata(self.labels), return_inverse=True)[1]
        return np.asarray(weights * (np.bincount(stratum) / np.bincount(stratum, weights))[stratum], np.float32)
