"""From a head's guesses for unlabelled rows to what it is taught next."""

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Floats
from textclf_cli.semisupervised.geometry import TINY, Rows

TILT = 0.6  # the power of a label's size, beside the mean size, by which its probabilities are divided
SIZE_RANGE = 3.0  # a size counts as at most so many times the mean, or so many times less
RUNNER_UP_ODDS = 0.5  # in a multi-label task, a label this likely beside the likeliest is taught as certain
OUTLIER_DEVIATIONS = 2.0  # below the median
FARTHEST_FRACTION = 0.15  # of the rows; with more, a none label takes ordinary texts
DEVIATIONS_A_MAD = 1.4826  # for a normal distribution
STAND_IN_FRACTION = 0.25  # of the labelled rows that a label would have if all were labelled at the same rate


def sharpened(guesses: Floats) -> Floats:
    """The probabilities squared, and tilted towards small labels, which propagation wears away.

    The tilt is bounded and moves only doubtful rows, so a label can still have most of the rows, or none.
    """
    sizes = guesses.sum(axis=0)
    tilted = guesses / np.clip(sizes / sizes.mean(), 1 / SIZE_RANGE, SIZE_RANGE) ** TILT
    squares = tilted**2
    return np.asarray(squares / np.maximum(squares.sum(axis=1, keepdims=True), TINY**3), np.float32)


def several_labels(guesses: Floats) -> Floats:
    """From probabilities that add up to 1, to the probability that each label applies."""
    return np.asarray(np.minimum(guesses / RUNNER_UP_ODDS, 1), np.float32)


def outliers(cosines: Floats, suspects: NDArray[np.bool_] | None = None) -> Rows:
    """The rows that are unusually far from even their nearest cluster, by the median absolute deviation (MAD).

    `suspects` marks rows that seem out of scope for another reason. It is enough that they are among the farthest.
    """
    fits = cosines.max(axis=1)
    usual = np.median(fits)
    deviation = DEVIATIONS_A_MAD * np.median(np.abs(fits - usual))
    is_outlier = fits < usual - OUTLIER_DEVIATIONS * deviation
    if suspects is not None:
        is_outlier |= suspects & (fits < np.quantile(fits, FARTHEST_FRACTION))
    return np.flatnonzero(is_outlier)


def stand_ins(answers: Rows, labelled_counts: Floats, random: np.random.Generator) -> Rows:
    """Unlabelled rows, drawn at random, to speak for the labels that have far less than their share of labelled rows.

    Without them, a hundred labelled rows of one label would teach that every text has it. They are few enough to be
    outvoted where labelled rows show that the answers are wrong.
    """
    if not labelled_counts.any():
        return np.empty(0, np.intp)
    sizes = np.bincount(answers, minlength=len(labelled_counts))
    labelled_share = np.average(labelled_counts / np.maximum(labelled_counts + sizes, 1), weights=labelled_counts)
    wanted = np.maximum(STAND_IN_FRACTION * labelled_share * sizes - labelled_counts, 0)
    return np.flatnonzero(random.random(len(answers)) < (wanted / np.maximum(sizes, 1))[answers])
