"""Labelled rows, as the architectures learn from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Rows
from textclf_cli.data.inputs import Inputs
from textclf_cli.data.label_rows import LabelRows
from textclf_cli.data.sources import representatives
from textclf_cli.data.targets import SoftLabels, Truth, listed_targets
from textclf_cli.data.training_sketch import sketch_of
from textclf_cli.io.label_values import Label
from textclf_cli.text.tokenizer import Tokenizer


class Task(NamedTuple):
    tokenizer: Tokenizer
    labels: int
    multi_label: bool


@dataclass(frozen=True)
class TrainingSet:
    """Rows come shuffled, in an order that depends only on their content and the seed."""

    task: Task
    inputs: Inputs
    labels: LabelRows
    weights: NDArray[np.float32]  # positive, with mean 1
    sources: NDArray[np.uint64]  # equal for duplicates, near-duplicates and augmented copies, which are adjacent
    originals: NDArray[np.bool_]
    lengths: NDArray[np.int64]  # in tokens
    places: Rows  # of each row in the order read
    label_names: list[Label]
    wordings: NDArray[np.uint64]  # the texts' hashes (see data/shingles.py), in no order
    soft: SoftLabels | None = None

    def sketch(self, max_size: int | None) -> bytes:
        """What a model keeps in order to recognise these texts."""
        return sketch_of(self.wordings, max_size)

    def held_out(self, rows: Rows) -> "HeldOut":
        soft = self.soft and self.soft.take(rows)
        return HeldOut(self.inputs.take(rows), self.labels.take(rows), self.weights[rows], soft)

    @cached_property
    def source_numbers(self) -> Rows:
        """For each row, its source's number: 0, 1, ... in order."""
        return np.cumsum(np.insert(self.sources[1:] != self.sources[:-1], 0, False))

    @property
    def source_count(self) -> int:
        return int(self.source_numbers[-1]) + 1

    @cached_property
    def representatives(self) -> NDArray[np.bool_]:
        """The originals, and one copy of each source that has no original."""
        return representatives(self.sources, self.originals)

    @cached_property
    def shares(self) -> NDArray[np.float32]:
        """With mean 1. Augmented copies share their source's weight, but each label keeps that of all its rows."""
        if self.originals.all():
            return np.ones(len(self.sources), np.float32)
        source = self.source_numbers
        shares = (np.maximum(np.bincount(source, self.originals), 1) / np.bincount(source))[source]
        stratum = np.unique(self.labels.strata(), return_inverse=True)[1]
        return np.asarray(shares * (np.bincount(stratum) / np.bincount(stratum, shares))[stratum], np.float32)

    @cached_property
    def truth(self) -> Truth:
        return listed_targets(self.labels, self.soft, self.task.multi_label)

    @property
    def unique_fraction(self) -> float:
        """Source texts for each row. Ten copies of every text are no more evidence than one."""
        return self.source_count / len(self.sources)


class HeldOut(NamedTuple):
    """Rows that a fit does not learn from."""

    inputs: Inputs
    labels: LabelRows  # may hold labels that training never saw, numbered after the task's
    weights: NDArray[np.float32]
    soft: SoftLabels | None = None
