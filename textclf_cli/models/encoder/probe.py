"""A linear probe: L2-regularised logistic regression on a frozen encoder's vectors, solved by L-BFGS."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from textclf_cli.models.encoder.network import TrainableHead
from textclf_cli.models.neural.train_step import losses

ROWS_A_LABEL, COSTS = (100, 500), (10, 3)  # the loss is a sum over rows, so with many it outweighs the penalty
FINE_TUNED_COST = 3  # such vectors have their labels far apart, and the rest of them is noise
NAME_PULL = 4  # the length of a label's name vector, as the prior of its weights
SIGNIFICANT = 2  # standard deviations
MOST_ITERATIONS = 150


def fit_head(
    vectors: Tensor, truth: Tensor, weights: Tensor, name_vectors: Tensor, multi_label: bool, fine_tuned: bool = False
) -> TrainableHead:
    """Fits a head to vectors. Where the labels' names say something, each label's weights shrink towards its name."""
    head = TrainableHead(vectors.shape[1], truth.shape[1]).to(vectors.device)
    head.centre.copy_(vectors.mean(0))
    head.spread.copy_((vectors - head.centre).square().sum(1).mean().sqrt().clamp(min=1e-3))
    vectors = head.standardised(vectors)
    names = functional.normalize(name_vectors - name_vectors.mean(0))
    prior = NAME_PULL * names if _names_are_informative(vectors @ names.T, truth) else torch.zeros_like(names)
    cost = FINE_TUNED_COST if fine_tuned else float(np.interp(len(truth) / truth.shape[1], ROWS_A_LABEL, COSTS))
    optimizer = torch.optim.LBFGS(
        head.parameters(), max_iter=MOST_ITERATIONS, history_size=10, line_search_fn="strong_wolfe"
    )

    def objective() -> Tensor:
        optimizer.zero_grad()
        errors = losses(functional.linear(vectors, head.weight, head.bias), truth, multi_label) @ weights
        value = (errors + (head.weight - prior).square().sum() / (2 * cost)) / len(vectors)
        value.backward()
        return value.detach()

    with torch.enable_grad():
        optimizer.step(objective)
    return head.requires_grad_(False)


def _names_are_informative(similarities: Tensor, truth: Tensor) -> bool:
    """Whether texts lie nearest to their own label's name more often than by luck, by a z-test.

    They do not when the names are codes, such as Q3.
    """
    nearest = functional.one_hot(similarities.argmax(1), truth.shape[1]).float()
    by_luck = nearest.mean(0) @ truth.mean(0)
    standard_error = (by_luck * (1 - by_luck) / len(truth)).sqrt()
    return bool((nearest * truth).sum(1).mean() > by_luck + SIGNIFICANT * standard_error)
