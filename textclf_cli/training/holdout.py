"""Chooses the rows that calibrate and score a model."""

import numpy as np

from textclf_cli.models.architecture import Rows, TrainingSet

ENOUGH_ROWS = 2500  # small data takes several folds to get there
MOST_ROWS = 10_000  # in a fold
MOST_SCORES = 1 << 22  # rows times labels; calibration keeps several copies
PARTS = 10


def deal(data: TrainingSet, parts: int) -> Rows:
    """Each row's part. The parts are stratified, and keep each source whole."""
    firsts = np.flatnonzero(np.diff(data.source_numbers, prepend=-1))
    dealt = np.empty(len(firsts), np.int64)
    dealt[np.argsort(data.labels.strata()[firsts], kind="stable")] = np.arange(len(firsts)) % parts
    return dealt[data.source_numbers]


def folds(data: TrainingSet, several: bool, enough: int | None = None) -> list[tuple[Rows, Rows]]:
    """Pairs of rows to learn from and rows to hold out."""
    sources = data.source_count
    if sources < 2:
        return []
    most = MOST_SCORES // data.task.labels
    parts, enough = max(min(PARTS, sources), sources // min(MOST_ROWS, most)), min(enough or ENOUGH_ROWS, most)
    dealt, wanted = deal(data, parts), min(max(round(enough * parts / sources), 1), parts) if several else 1
    if not several:  # these rows are never learned, so a label's only source is not among them
        dealt = np.where(_sole_sources(data), -1, dealt)
    parts_held = [dealt == part for part in range(wanted)]
    return [(np.flatnonzero(~held), _scored(held, data)) for held in parts_held if held.any()]


def _sole_sources(data: TrainingSet) -> np.ndarray:
    lone = data.labels.has_one_source(data.sources, data.task.labels)
    return np.isin(data.sources, data.sources[data.labels.owners[lone[data.labels.ids]]])


def _scored(held: np.ndarray, data: TrainingSet) -> Rows:
    """Originals, where there are any."""
    originals = held & data.originals
    return np.flatnonzero(originals if originals.any() else held)
