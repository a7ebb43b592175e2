"""How sure a head may claim to be when there are too few labels to calibrate it.

Self-training makes a head sure of its own guesses, right or wrong. Its logits are therefore scaled until its mean
confidence is a cautious estimate of its accuracy. That estimate is no measurement, and is not to be shown as one.
"""

import math
from collections.abc import Callable

import numpy as np

from textclf_cli.core.arrays import Floats
from textclf_cli.models.calibration import Calibration
from textclf_cli.semisupervised.geometry import TINY, Rows, nearest_neighbours, unit

AGREEMENT_TRUST = 0.9  # the share of an agreement that is taken for accuracy
GUESS_ROWS = 1.0  # how many labelled rows of a label that guess is worth
LOWEST = -8.0  # of a shift, and of the logarithm of a scale
HALVINGS = 16
MOST_ROWS = 3000  # enough for a mean


def accuracy_from_agreement(answers: Rows, nearest_names: Rows, label_count: int) -> float:
    """A guess at accuracy without labels: clear names lead to the same answers before and after self-training.

    Both can be wrong together, so only a part of their agreement counts, and less the lower it is.
    """
    chance = 1 / label_count
    agreement = float((answers == nearest_names).mean())
    return chance + AGREEMENT_TRUST * max(agreement - chance, 0) * math.sqrt(agreement)


def accuracy_from_neighbours(answers: Rows, points: Floats) -> float:
    """Another guess: how often a text and the one most like it get the same answer.

    This is low when the names cut through texts that do not fall into such groups, however steadily they do so.
    """
    sample = slice(None, None, len(points) // MOST_ROWS + 1)
    neighbours = nearest_neighbours(unit(points[sample]), 1)
    if not neighbours.size:
        return 0.0
    return AGREEMENT_TRUST * float((answers[sample][neighbours] == answers[sample, None]).mean())


def accuracy_from_labels(points: Floats, truth: Floats, names: Floats, shares: Floats, guess: float) -> float:
    """Leave-one-out accuracy of the nearest mean, which a trained head seldom falls below.

    Each label counts by its share of the answers, and one with few labelled rows stays near `guess`.
    """
    directions = unit(points)
    sums = names + truth.T @ directions
    products = directions @ sums.T
    own_squares = (directions**2).sum(axis=1, keepdims=True)
    squares_without = (sums**2).sum(axis=1) - truth * (2 * products - own_squares)
    cosines = (products - truth * own_squares) / np.sqrt(np.maximum(squares_without, TINY))
    is_right = truth[np.arange(len(truth)), cosines.argmax(axis=1)]
    recalls = (is_right @ truth + GUESS_ROWS * guess) / (truth.sum(axis=0) + GUESS_ROWS)
    return float(shares @ recalls)


def accuracy_from_strata(is_right: Floats, confidences: Floats, unlabelled: int) -> float:
    """A stratified estimate of the accuracy on a whole pool, less its standard error.

    `is_right` has a 1 or a 0 for each picked row, and `confidences` are of a sample of the `unlabelled` others.
    Those alone would flatter the model, since picking takes the hard rows out of a pool.
    """
    picked_share = len(is_right) / (len(is_right) + unlabelled)
    strata = (picked_share, is_right), (1 - picked_share, confidences)
    mean = sum(share * values.mean() for share, values in strata)
    variance = sum(share**2 * values.var() / len(values) for share, values in strata)
    return float(mean - math.sqrt(variance))


def cautious_calibration(calibration: Calibration, scores: Floats, accuracy: float) -> Calibration:
    """A calibration that gives the same labels, but whose mean confidence on these scores is at most `accuracy`.

    A softmax is flattened. Sigmoids are shifted down, since flattening would raise the unlikely labels.
    """
    sample = scores[:: len(scores) // MOST_ROWS + 1]

    def lowered(amount: float) -> Calibration:
        is_softmax = calibration.thresholds is None
        return calibration.stretched(math.exp(amount)) if is_softmax else calibration.stretched(1, amount)

    def is_cautious(amount: float) -> bool:
        return bool(len(sample) and lowered(amount).probabilities(sample).max(axis=1).mean() <= accuracy)

    return lowered(_bisect(is_cautious))


def _bisect(is_cautious: Callable[[float], bool]) -> float:
    """The greatest number from LOWEST to 0 that is cautious, given that all below it are. LOWEST if none is."""
    low, high = LOWEST, 0.0
    for _ in range(HALVINGS):
        middle = (low + high) / 2
        if is_cautious(middle):
            low = middle
        else:
            high = middle
    return low
