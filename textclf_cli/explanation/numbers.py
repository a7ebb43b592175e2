"""Shares a numeric model's prediction out among the parts of a text."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from textclf_cli.data.inputs import Inputs
from textclf_cli.models.architecture import Attributions, Scores
from textclf_cli.models.model import Model

STEPS = 32  # of Gauss-Legendre quadrature


def attribute_number(model: Model, inputs: Inputs, scores: Scores) -> Attributions:
    """Attributions in the units of the prediction. With the base they add up to it.

    The architecture splits each bin's lead over the first bin among the words. The prediction is no linear function
    of those leads, so each is weighed by the prediction's mean slope on the way from the base: integrated gradients.
    """
    rows, bins = scores.values.shape
    first_bin = np.zeros(rows, np.int64)
    leads = [model.scorer.attribute(inputs, first_bin + other_bin, first_bin) for other_bin in range(1, bins)]
    at_base = scores.values[:, :1] + np.column_stack([np.zeros(rows), *(lead.base for lead in leads)])
    slopes = _mean_slopes(model, at_base, scores.values)
    weighed = [lead._replace(weights=lead.weights * slopes[lead.rows, at]) for at, lead in enumerate(leads, 1)]
    found = _added(weighed)
    bases: Any = model.expectations(scores) - np.bincount(found.rows, found.weights, rows)
    return found._replace(method="integrated_gradients", base=bases)


def _mean_slopes(model: Model, start: NDArray[Any], end: NDArray[Any]) -> NDArray[np.float64]:
    """Rows by bins: the mean slope of the prediction by each score, on the straight line from `start` to `end`."""
    calibration, values = model.header.calibration, model.bin_values
    dampers = calibration.dampers(calibration.undamped_logits(end))[:, None]  # each text's own temperature
    first, last = (calibration.undamped_logits(scores) * dampers for scores in (start, end))
    slopes = np.zeros(end.shape)
    for place, weight in zip(*np.polynomial.legendre.leggauss(STEPS), strict=True):
        logits = first + (last - first) * (place + 1) / 2
        probabilities = np.exp(logits - logits.max(axis=1, keepdims=True))
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        slopes += weight / 2 * probabilities * (values - (probabilities * values).sum(axis=1, keepdims=True))
    return np.asarray(slopes * dampers * np.array(calibration.scales))


def _added(parts: list[Attributions]) -> Attributions:
    """The entries of all the parts. They nearly always have the same runs of tokens, and then those are summed."""
    first = parts[0]
    runs = "rows", "firsts", "lasts"
    if all(np.array_equal(getattr(part, name), getattr(first, name)) for part in parts for name in runs):
        return first._replace(weights=np.sum([part.weights for part in parts], axis=0))
    return first._replace(
        rows=np.concatenate([part.rows for part in parts]),
        firsts=np.concatenate([part.firsts for part in parts]),
        lasts=np.concatenate([part.lasts for part in parts]),
        weights=np.concatenate([part.weights for part in parts]),
    )
