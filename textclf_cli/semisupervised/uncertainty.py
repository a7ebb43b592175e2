"""How unsure a model is of each text, from 0 to 1, whatever kind of answer it gives."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from textclf_cli.core.arrays import Floats
from textclf_cli.core.runtime import Runtime
from textclf_cli.data.inputs import Inputs
from textclf_cli.io.fields import Text
from textclf_cli.models.model import Model
from textclf_cli.semisupervised.embedding import Embedder, encoder_of
from textclf_cli.semisupervised.geometry import TINY

TEXTS_AT_ONCE = 2048


def margin_uncertainty(probabilities: Floats, multi_label: bool = False) -> Floats:
    """For each row, from 0 to 1: how near its two likeliest labels are, or how near to even any one label's odds."""
    if multi_label or probabilities.shape[1] == 1:
        margins = np.abs(2 * probabilities - 1).min(axis=1)
    else:
        top_two = np.partition(probabilities, -2, axis=1)[:, -2:]
        margins = top_two[:, 1] - top_two[:, 0]
    return np.asarray(1 - margins, np.float32)


def spread_uncertainty(probabilities: Floats, values: Sequence[Any]) -> Floats:
    """For a numeric model with these bins: each row's standard deviation, over the greatest that there can be."""
    bins = np.array(values, float)
    places = (bins - bins.min()) / max(np.ptp(bins), TINY)
    variances = probabilities @ places**2 - (probabilities @ places) ** 2
    return np.asarray(2 * np.sqrt(np.maximum(variances, 0)), np.float32)


def uncertainty_of(model: Model, inputs: Inputs) -> Floats:
    """It is NaN for a text in which the model knows nothing; see `with_unknowns_filled`."""
    parts = [np.zeros(0, np.float32)]
    for scores in model.scores_in_parts(inputs):
        parts.append(np.where(scores.known > 0, _of_scores(model, scores.values), np.float32("nan")))
    return np.concatenate(parts)


def with_unknowns_filled(uncertainty: Floats, seed: int) -> Floats:
    """Gives each text that the model cannot read the uncertainty of a random one that it can.

    Such texts then get their share of the picks and no more. As the most uncertain, a little junk would get them all.
    """
    is_unknown = np.isnan(uncertainty)
    known = uncertainty[~is_unknown] if not is_unknown.all() else np.ones(1, np.float32)
    filled = uncertainty.copy()
    filled[is_unknown] = np.random.default_rng(seed).choice(known, int(is_unknown.sum()))
    return filled


def has_encoder(model: Model) -> bool:
    """Whether the model predicts with an encoder of its own."""
    return encoder_of(model) is not None


def uncertainty_by_encoder(model: Model, texts: Sequence[Text], runtime: Runtime) -> Floats:
    """`uncertainty_of` for a model that has an encoder, by way of the cache of vectors."""
    scorer: Any = model.scorer
    embed = Embedder.of(scorer.encoder, runtime)
    parts = [np.zeros(0, np.float32)]
    for start in range(0, len(texts), TEXTS_AT_ONCE):
        parts.append(_of_scores(model, scorer.scores(Inputs(texts[start : start + TEXTS_AT_ONCE]), embed).values))
    return np.concatenate(parts)


def _of_scores(model: Model, values: Floats) -> Floats:
    probabilities = model.header.calibration.probabilities(values)
    if model.header.numeric:
        return spread_uncertainty(probabilities, model.labels)
    return margin_uncertainty(probabilities, model.header.multi_label)
