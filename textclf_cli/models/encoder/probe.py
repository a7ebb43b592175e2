"""Fits the head alone, as a logistic regression on a frozen encoder's vectors."""

import torch
from torch import Tensor
from torch.nn import functional

from textclf_cli.models.encoder.network import Head
from textclf_cli.models.neural.train_step import losses

COST = 10
NAME_PULL = 4  # the length of a label's name vector, as the prior of its weights
SIGNIFICANT = 2  # standard deviations
MOST_ITERATIONS = 150


def fit_head(points: Tensor, truth: Tensor, weights: Tensor, names: Tensor, multi_label: bool) -> Head:
    """`names` has the vector of each label's own name."""
    head = Head(points.shape[1], truth.shape[1]).to(points.device)
    head.centre.copy_(points.mean(0))
    head.spread.copy_((points - head.centre).square().sum(1).mean().sqrt().clamp(min=1e-3))
    points, names = head.standardised(points), functional.normalize(names - names.mean(0))
    prior = NAME_PULL * names * _names_tell(points @ names.T, truth)
    optimizer = torch.optim.LBFGS(
        head.parameters(), max_iter=MOST_ITERATIONS, history_size=10, line_search_fn="strong_wolfe"
    )

    def objective() -> Tensor:
        optimizer.zero_grad()
        errors = losses(functional.linear(points, head.weight, head.bias), truth, multi_label) @ weights
        value = (errors + (head.weight - prior).square().sum() / (2 * COST)) / len(points)
        value.backward()
        return value.detach()

    with torch.enable_grad():
        optimizer.step(objective)
    return head.requires_grad_(False)


def _names_tell(likeness: Tensor, truth: Tensor) -> bool:
    """Whether texts lie nearest to their own label's name more often than by luck, which codes such as Q3 do not."""
    nearest = functional.one_hot(likeness.argmax(1), truth.shape[1]).float()
    by_luck = nearest.mean(0) @ truth.mean(0)
    spread = (by_luck * (1 - by_luck) / len(truth)).sqrt()
    return bool((nearest * truth).sum(1).mean() > by_luck + SIGNIFICANT * spread)
