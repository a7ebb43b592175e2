"""Finds the labels that a model has learned but does not give, which a high accuracy would hide."""

import numpy as np
from numpy.typing import NDArray

from textclf_cli.io.label_values import Label
from textclf_cli.models.architecture import Scores
from textclf_cli.models.calibration import Calibration
from textclf_cli.training.fitting import Fitted
from textclf_cli.training.holdout import MOST_SCORES

OWN_ROWS = 5  # of a label that has no held-out row, so many training rows are tried


def labels_never_given(fitted: Fitted) -> list[Label]:
    """The labels that no held-out row was given.

    A label that no held-out row has either was not put to the test. It is named only if the model does not give it
    even to its own training rows.
    """
    data = fitted.job.data
    given = _given(fitted.scores, fitted.calibration)
    tested = np.isin(np.arange(data.task.labels), fitted.held_out.labels.ids)
    untested = np.flatnonzero(~given & ~tested)
    at_once = max(MOST_SCORES // (OWN_ROWS * data.task.labels), 1)
    for start in range(0, len(untested), at_once):
        labels = untested[start : start + at_once]
        owners = data.labels.owners
        rows = np.concatenate([owners[data.labels.ids == label][:OWN_ROWS] for label in labels])
        given[labels] = _given(fitted.scorer.scores(data.inputs.take(rows)), fitted.calibration)[labels]
    return [data.label_names[label] for label in np.flatnonzero(~given)]


def _given(scores: Scores, calibration: Calibration) -> NDArray[np.bool_]:
    """For each label, whether some row gets it."""
    chosen = calibration.chosen(calibration.probabilities(scores.values))
    return np.asarray(chosen[scores.known > 0].any(axis=0))
