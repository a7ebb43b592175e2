"""Chooses the rows that calibrate and score a model."""

import numpy as np

from textclf_cli.models.architecture import Rows, TrainingSet

ENOUGH_ROWS = 2500  # small data takes several folds to get there
MOST_ROWS = 10_000  # in a fold
PARTS = 10


def folds(data: TrainingSet, several: bool) -> list[tuple[Rows, Rows]]:
    """Pairs of rows to learn from and rows to hold out: stratified tenths that keep each source whole."""
    firsts = np.flatnonzero(np.insert(data.sources[1:] != data.sources[:-1], 0, True))
    if len(firsts) < 2:
        return []
    parts = max(min(PARTS, len(firsts)), len(firsts) // MOST_ROWS)
    dealt = np.empty(len(firsts), np.int64)
    dealt[np.argsort(data.labels.strata()[firsts], kind="stable")] = np.arange(len(firsts)) % parts
    part_of_row = np.repeat(dealt, np.diff(firsts, append=len(data.inputs)))
    wanted = min(max(round(ENOUGH_ROWS * parts / len(firsts)), 1), parts) if several else 1
    return [(np.flatnonzero(part_of_row != part), _scored(part_of_row == part, data)) for part in range(wanted)]


def _scored(held: np.ndarray, data: TrainingSet) -> Rows:
    """Originals, where there are any."""
    originals = held & data.originals
    return np.flatnonzero(originals if originals.any() else held)
