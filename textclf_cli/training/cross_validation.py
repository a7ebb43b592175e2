"""Calibrated out-of-fold predictions for every row. The scores keep to --memory, however many labels there are."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Rows
from textclf_cli.core.runtime import Runtime
from textclf_cli.core.spill import SpillArray
from textclf_cli.core.threads import ordered_map
from textclf_cli.data.folds import stratified_group_folds
from textclf_cli.data.labelled_rows import LabelledRows
from textclf_cli.errors import DataError
from textclf_cli.models.architecture import Job, Scorer, Scores
from textclf_cli.models.calibration import Calibration
from textclf_cli.models.registry import architecture
from textclf_cli.training.holdout import reserved_rows
from textclf_cli.training.options import TrainOptions
from textclf_cli.training.validation import MOST_CALIBRATED_SCORES, fit_calibration

MOST_FOLDS = 10
FEWEST_FOLDS = 5
MANY_ROWS = 16_000
SCORES_AT_ONCE = 1 << 18  # rows times labels
MEMORY_FOR_A_CALIBRATED_SCORE = 230  # bytes; calibration keeps many copies, and gets only a part of the memory
SCORES_IN_MEMORY = 8  # they get this part of --memory, and past it a temporary file


class ScoredFold(NamedTuple):
    """The scores of one fold's rows, by a model that learned from the other folds."""

    rows: Rows
    scores: Scores  # of those rows; the values lie in `spill`
    spill: SpillArray

    def take(self, part: slice) -> tuple[Rows, Scores]:
        scores = self.scores.take(part)
        self.spill.release(at_once=True)
        return self.rows[part], scores


class Predictions(NamedTuple):
    """Some rows, and the calibrated answers to them."""

    rows: Rows
    probabilities: NDArray[np.float32]  # rows by labels
    chosen: NDArray[np.bool_]  # rows by labels
    known: NDArray[np.bool_]  # whether the model knew anything in the text


def cross_validate(data: LabelledRows, options: TrainOptions, runtime: Runtime) -> Iterator[Predictions]:
    """Stratified group k-fold cross-validation. Yields the prediction for every row once, a few rows at a time."""
    folds = _fit_folds(data, options, runtime)
    calibration = _calibrate(folds, data, runtime.memory)
    for fold in folds:
        for part in _parts(len(fold.rows), data.task.labels):
            rows, scores = fold.take(part)
            probabilities = calibration.probabilities(scores.values.astype(float))
            yield Predictions(rows, probabilities, calibration.chosen(probabilities), scores.known > 0)


def _parts(rows: int, labels: int, step: int = 1) -> list[slice]:
    """Slices that take every `step`th row, about SCORES_AT_ONCE scores at a time."""
    size = (SCORES_AT_ONCE // labels // step + 1) * step
    return [slice(start, start + size, step) for start in range(0, rows, size)]


def _fit_folds(data: LabelledRows, options: TrainOptions, runtime: Runtime) -> list[ScoredFold]:
    learner = architecture(options.arch).learner(Job(data, options.seed, None, runtime), options.settings)
    count = MOST_FOLDS if len(data.inputs) < MANY_ROWS else FEWEST_FOLDS
    fold_of_row = stratified_group_folds(data, count)
    if not fold_of_row.any():
        raise DataError("an audit needs at least two different texts")

    reserved = reserved_rows(data)

    def fit(fold: int) -> ScoredFold:
        learned = np.flatnonzero((fold_of_row != fold) & ~reserved)
        scorer = learner.fit(learned, data, lambda fraction: runtime.advance("Learning", fraction / count))
        return _score(scorer, data, np.flatnonzero(fold_of_row == fold), runtime.memory // SCORES_IN_MEMORY // count)

    return list(ordered_map(fit, range(fold_of_row.max() + 1), min(runtime.jobs, learner.fits_at_once)))


def _score(scorer: Scorer, data: LabelledRows, rows: Rows, room: int) -> ScoredFold:
    spill = SpillArray(np.float32, room)
    other_columns = []
    for part in _parts(len(rows), data.task.labels):
        values, *others = scorer.scores(data.inputs.take(rows[part]))
        spill.append(values)
        other_columns.append(others)
    values = spill.finish().values.reshape(len(rows), data.task.labels)
    return ScoredFold(rows, Scores(values, *map(np.concatenate, zip(*other_columns, strict=True))), spill)


def _calibrate(folds: list[ScoredFold], data: LabelledRows, memory: int) -> Calibration:
    """Fits one calibration for all folds, on an even sample of the rows, if they are too many."""
    most_scores = min(MOST_CALIBRATED_SCORES, memory // MEMORY_FOR_A_CALIBRATED_SCORE)
    step = len(data.inputs) * data.task.labels // most_scores + 1
    samples = [fold.take(part) for fold in folds for part in _parts(len(fold.rows), data.task.labels, step)]
    rows = np.concatenate([rows for rows, _ in samples])
    scores = Scores.joined([scores for _, scores in samples])
    return fit_calibration(data.take(rows), scores, data.task, balanced=False, may_shift=False)
