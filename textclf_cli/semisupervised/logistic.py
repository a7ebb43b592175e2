"""Logistic regression by L-BFGS, with a Gaussian prior that is centred on given weights."""

from collections import deque
from collections.abc import Callable

import numpy as np

from textclf_cli.core.arrays import Floats

MEMORY = 8  # earlier steps that shape the next
TOLERANCE = 1e-4  # stop when a step lowers the loss by less than this share of it
SUFFICIENT_DECREASE = 1e-4  # Armijo's condition
MOST_HALVINGS = 20
LEAST_LOGIT = -40  # lower ones give subnormal numbers, which are slow to multiply


def softmax(logits: Floats) -> Floats:
    powers: Floats = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), LEAST_LOGIT))
    powers /= powers.sum(axis=1, keepdims=True)
    return powers


def sigmoid(logits: Floats) -> Floats:
    chances: Floats = 0.5 + 0.5 * np.tanh(logits / np.float32(2))
    return chances


def probabilities(logits: Floats, multi_label: bool) -> Floats:
    return sigmoid(logits) if multi_label else softmax(logits)


def fit_logistic(
    points: Floats, truth: Floats, prior: Floats, cost: float, multi_label: bool = False, steps: int = 60
) -> Floats:
    """The weights, labels by dimensions, that minimise the summed cross-entropy plus |weights - prior|² / (2 cost).

    There is no separate bias: give `points` a constant column for one.
    """

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        logits = points @ weights.T
        if multi_label:
            chances = sigmoid(logits)
            normalisers = np.logaddexp(0, logits)
        else:
            chances = softmax(logits)
            normalisers = logits.max(axis=1) - np.log(chances.max(axis=1))
        entropy = normalisers.sum(dtype=np.float64) - (truth * logits).sum(dtype=np.float64)
        shift = weights - prior
        return float(entropy) + _dot(shift, shift) / (2 * cost), (chances - truth).T @ points + shift / cost

    return _minimise(loss_and_gradient, prior, steps)


def _minimise(loss_and_gradient: Callable[[Floats], tuple[float, Floats]], start: Floats, steps: int) -> Floats:
    """L-BFGS with a backtracking line search, for a strictly convex loss."""
    place = start
    loss, gradient = loss_and_gradient(place)
    history: deque[tuple[Floats, Floats]] = deque(maxlen=MEMORY)
    for _ in range(steps):
        step = _quasi_newton_step(gradient, history)
        for _ in range(MOST_HALVINGS):
            new_loss, new_gradient = loss_and_gradient(place + step)
            if new_loss < loss + SUFFICIENT_DECREASE * _dot(gradient, step):
                break
            step = step / np.float32(2)
        else:
            return place
        place = place + step
        if loss - new_loss < TOLERANCE * abs(loss):
            return place
        change = new_gradient - gradient
        if _dot(step, change) > 0:
            history.append((step, change))
        loss, gradient = new_loss, new_gradient
    return place


def _quasi_newton_step(gradient: Floats, history: deque[tuple[Floats, Floats]]) -> Floats:
    """The two-loop recursion. `history` has each earlier step, and the change of the gradient over it."""
    direction = -gradient
    if not history:
        return direction / max(_dot(gradient, gradient) ** 0.5, 1.0)
    amounts = []
    for step, change in reversed(history):
        amounts.append(_dot(step, direction) / _dot(step, change))
        direction -= amounts[-1] * change
    last_step, last_change = history[-1]
    direction *= _dot(last_step, last_change) / _dot(last_change, last_change)
    for (step, change), amount in zip(history, reversed(amounts), strict=True):
        direction += (amount - _dot(change, direction) / _dot(step, change)) * step
    return direction


def _dot(left: Floats, right: Floats) -> float:
    return float(np.vdot(left, right))
