"""How the scores of `linear` and of an encoder add up, and which texts need the encoder. Fitted on held-out rows."""

from typing import Annotated, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta
from msgspec.structs import replace
from numpy.typing import NDArray

from textclf_cli.core.arrays import Array
from textclf_cli.models.architecture import Scores
from textclf_cli.models.calibration import USUAL_SCALE, smoothed

Weight = Annotated[float, Meta(ge=0, le=1e6)]
Number = Annotated[float, Meta(ge=-1e6, le=1e6)]

MOST_COST = 0.002  # of skipping the encoder, in accuracy or micro-F1
# The cost on held-out rows must stay this far within that, and this many mistakes are taken to have gone unseen.
SAFETY, UNSEEN_MISTAKES = 0.8, 0.25
LEAST_LOG_ODDS = 1.5  # linear never answers alone under this, since new texts may be unlike the held-out ones
LEAST_SHARE_FOR_TRUST = 0.2  # the least sure rows, among which is most out-of-scope text, always get a distance
FEW_ROWS, MANY_ROWS = 50, 400  # held out; between them the priors give way
LEAST_ROWS_TO_DROP, LEAST_GAIN = 200, 3  # the gain is in log-likelihood, over all the rows
NEWTON_STEPS = 20


class Prior(NamedTuple):
    """A Gaussian over the factors that turn scores into log-odds: linear's, the encoder's, and a constant's."""

    means: Array
    spreads: Array


def _alone_prior(rows: int) -> Prior:
    """With many labels and few rows of each, `linear`'s scores are small, and its factor must be free to grow."""
    return Prior(np.array([USUAL_SCALE, 0, 0]), np.array([np.interp(rows, (FEW_ROWS, MANY_ROWS), (1.5, 10)), 1e-9, 2]))


def _joined_prior(rows: int, alone: float, foreign: bool) -> Prior:
    """`linear` keeps a share of its factor `alone`.

    From few rows it learns far less than an encoder does, unless the texts are foreign to the encoder.
    """
    scale = max(alone, USUAL_SCALE)
    if foreign:
        spread = np.interp(rows, (FEW_ROWS, MANY_ROWS), (0.05, 0.25))
        return Prior(np.array([scale, 0, 0]), np.array([0.25 * scale, spread, 2]))
    share, spread = (np.interp(rows, (FEW_ROWS, MANY_ROWS), values) for values in ((0.12, 0.55), (0.12, 0.25)))
    return Prior(np.array([share * scale, 0.8, 0]), np.array([spread * scale, 0.25, 2]))


class Mix(msgspec.Struct, frozen=True):
    """A weighted sum of the two parts' scores. The bias matters only where labels are independent."""

    linear: Weight
    encoder: Weight
    bias: Number

    @classmethod
    def of(cls, factors: Array) -> "Mix":
        """The mix for factors that give log-odds. It gives scores of the size that calibration expects."""
        return cls(*(round(factor / USUAL_SCALE, 5) + 0.0 for factor in factors.tolist()))


class Blend(msgspec.Struct, frozen=True):
    """A text whose linear margin is at least `skip_from` gets the mix `alone`, and any other `joined`."""

    joined: Mix
    alone: Mix
    skip_from: Weight | None = None  # None if every text goes through the encoder, and 0 if none does
    boundary: Number | None = None  # for multi-label: the linear score from which a label applies

    def needs_encoder(self, linear: Scores) -> NDArray[np.bool_]:
        """For each text, whether the encoder might change `linear`'s answer. An empty text has none."""
        if self.skip_from is None:
            return linear.tokens > 0
        if self.skip_from == 0:
            return np.zeros(len(linear.tokens), bool)
        return np.asarray((linear.tokens > 0) & (_margins(linear, self.boundary) < self.skip_from))


def _margins(linear: Scores, boundary: float | None) -> Array:
    """How far each text's scores are from giving another answer. It is negative if nothing in the text is known."""
    if boundary is not None:
        margins = np.abs(linear.values - boundary).min(axis=1)
    else:
        top = np.sort(linear.values, axis=1)[:, -2:]
        margins = top[:, -1] - top[:, 0]
    return np.where(linear.known > 0, margins, -1)


class HeldOutScores(NamedTuple):
    """Rows that neither part learned from, as each scored them."""

    linear: Scores
    encoder: Scores
    truth: Array  # rows by labels
    weights: Array
    multi_label: bool

    def take(self, rows: Array) -> "HeldOutScores":
        return HeldOutScores(
            self.linear.take(rows), self.encoder.take(rows), self.truth[rows], self.weights[rows], self.multi_label
        )

    def features(self) -> Array:
        """What a mix weighs, each as rows by labels."""
        return np.stack([self.linear.values, self.encoder.values, np.ones(self.truth.shape)])


def fit_blend(held: HeldOutScores, may_skip: bool, trust: Array | None = None, foreign: bool = False) -> Blend:
    """Fits the mixes by log loss and, if `may_skip`, the lowest margin from which skipping costs under MOST_COST.

    `trust` is a factor that each row's joined scores will get. `foreign` says that the encoder was not made for
    the texts' script.
    """
    alone_prior = _alone_prior(len(held.truth))
    alone = _factors(held, alone_prior)
    prior = _joined_prior(len(held.truth), alone[0], foreign)
    joined = _factors(held, prior)
    if may_skip and _encoder_is_useless(held, joined, alone, foreign):
        return Blend(Mix(1, 0, 0), Mix(1, 0, 0), skip_from=0)
    blend = Blend(Mix.of(joined), Mix.of(alone))
    if may_skip and held.truth.any():
        boundary = round(_boundary(held.linear.values, held.truth), 4) if held.multi_label else None
        margins = _margins(held.linear, boundary)
        least = LEAST_LOG_ODDS / max(alone[0], 1e-9)
        if trust is not None:
            least = max(least, np.quantile(margins, LEAST_SHARE_FOR_TRUST))
        skip_from = _lowest_safe_margin(held, margins, joined, least)
        blend = replace(blend, skip_from=skip_from, boundary=boundary)
    if blend.skip_from is None and trust is None:
        return blend
    # Each path is fitted again on its own rows, as they will be scored, so that one calibration is true of both.
    sent = blend.needs_encoder(held.linear)
    joined = _factors(held.take(sent), prior._replace(means=joined), 1 if trust is None else trust[sent, None])
    alone = _factors(held.take(~sent), alone_prior._replace(means=alone))
    return replace(blend, joined=Mix.of(joined), alone=Mix.of(alone))


def _encoder_is_useless(held: HeldOutScores, joined: Array, alone: Array, foreign: bool) -> bool:
    """Whether the encoder adds no more to `linear` than luck could, and is worse or cannot read the texts."""
    if _log_loss(held, alone) - _log_loss(held, joined) >= LEAST_GAIN:
        return False
    if foreign:
        return True
    if len(held.truth) < LEAST_ROWS_TO_DROP:
        return False
    of_linear, of_encoder = (
        np.abs(_decisions(part.values, held) - held.truth).sum() for part in (held.linear, held.encoder)
    )
    return bool(of_encoder > 1.2 * of_linear + 10)


def _log_loss(held: HeldOutScores, factors: Array) -> float:
    chances = probabilities(np.tensordot(factors, held.features(), 1), held.multi_label).clip(1e-9, 1 - 1e-9)
    likelihoods = held.truth * np.log(chances)
    if held.multi_label:
        likelihoods += (1 - held.truth) * np.log(1 - chances)
    return -float(held.weights @ likelihoods.sum(axis=1))


def probabilities(logits: Array, multi_label: bool) -> Array:
    if multi_label:
        return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))


def _factors(held: HeldOutScores, prior: Prior, trust: Array | float = 1) -> Array:
    """The most probable factors, by Newton's method. Neither part's may be negative."""
    factors = prior.means.astype(float)
    if not len(held.truth):
        return factors
    features = held.features() * trust
    targets = held.truth if held.multi_label else smoothed(held.truth, len(held.truth))
    weights = held.weights[:, None]
    for _ in range(NEWTON_STEPS):
        chances = probabilities(np.tensordot(factors, features, 1), held.multi_label)
        if held.multi_label:
            centred, variances = features, chances * (1 - chances)
        else:
            centred, variances = features - (features * chances).sum(axis=2, keepdims=True), chances
        flat = centred.reshape(len(factors), -1)
        slopes = flat @ (weights * (chances - targets)).ravel() + (factors - prior.means) / prior.spreads**2
        curvatures = (flat * (weights * variances).ravel()) @ flat.T + np.diag(prior.spreads**-2.0)
        free = ~((factors == 0) & (slopes > 0) & [True, True, False])
        step = np.linalg.solve(curvatures[free][:, free], slopes[free])
        factors[free] -= step / max(np.abs(step).max() / max(0.7, factors[0] / 2), 1)
        factors[:2] = np.maximum(factors[:2], 0)
        if np.abs(step).max() < 1e-3:
            break
    return factors


def _boundary(scores: Array, truth: Array) -> float:
    """The score above which there are as many labels as truly apply."""
    return float(np.quantile(scores, 1 - truth.mean()))


def _decisions(scores: Array, held: HeldOutScores) -> Array:
    """Rows by labels: the labels that these scores give."""
    if held.multi_label:
        return scores > _boundary(scores, held.truth)
    return np.asarray(np.arange(scores.shape[1]) == scores.argmax(axis=1)[:, None])


def _lowest_safe_margin(held: HeldOutScores, margins: Array, joined: Array, least: float) -> float | None:
    """The lowest margin, from `least` up, above which `linear`'s answers cost little. None if there is none.

    The cost must be small both as counted and as the blend's own probabilities expect it. A count alone rests on a
    handful of rows, and the lowest margin that passed would have been lucky.
    """
    logits = np.tensordot(joined, held.features(), 1)
    changes = _decisions(logits, held).astype(float) - _decisions(held.linear.values, held)
    order = np.argsort(-margins, kind="stable")
    allowed = SAFETY * MOST_COST * float(held.weights @ held.truth.sum(axis=1))
    safe = margins[order] >= least
    for truth in (held.truth, probabilities(logits, held.multi_label)):
        # A wrong decision costs micro-F1 half as much as a wrong row costs accuracy.
        gains = truth - 0.5 if held.multi_label else truth
        costs = np.cumsum(((changes * gains).sum(axis=1) * held.weights)[order]) + UNSEEN_MISTAKES
        safe &= costs <= allowed
    return round(float(margins[order][safe].min()), 4) if safe.any() else None
