"""One step of learning, for any network, and the running average of its weights that becomes the model."""

import copy
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from textclf_cli.models.architecture import Rows, Task
from textclf_cli.models.neural.device import autocast
from textclf_cli.models.neural.network import PADDING, UNKNOWN, Network, NetworkSettings
from textclf_cli.models.neural.sequences import Sequences, distinct_tokens
from textclf_cli.records.labels import LabelRows

FINE_TUNING = 0.2  # pretrained vectors move this much slower, so that they stay in touch with those never seen
EMBEDDING_NOISE = 0.2  # the share of an embedding's numbers that are dropped


class Labelled(NamedTuple):
    sequences: Sequences
    labels: LabelRows
    weights: NDArray[np.float32]


def losses(scores: Tensor, truth: Tensor, multi_label: bool) -> Tensor:
    """One for each row."""
    if multi_label:
        return functional.binary_cross_entropy_with_logits(scores, truth, reduction="none").sum(1)
    return functional.cross_entropy(scores, truth, reduction="none")


class Stepper:
    """The network gets Adam. Embeddings get AdaGrad by rows, which touches only a batch's own tokens.

    Each embedding is also pushed the way that last made the loss worse: adversarial training at no extra pass.
    """

    def __init__(self, network: Network, table: Tensor, factors: Tensor, settings: NetworkSettings, task: Task) -> None:
        self.network, self.table, self.factors, self.settings, self.task = (
            network.train(),
            table,
            factors,
            settings,
            task,
        )
        self.pushes = torch.zeros_like(table)
        self.squares = table.new_zeros(len(table), 1)
        self.optimizer = torch.optim.Adam(
            network.parameters(), settings.learning_rate, fused=settings.learning_rate < 1
        )
        self.average, self.average_table = copy.deepcopy(network).eval(), table.clone()

    def step(self, data: Labelled, rows: Rows) -> Tensor:
        """Returns the sum of the rows' losses."""
        settings, device = self.settings, self.table.device
        ids, lengths = data.sequences.batch(rows, self.network.least_length)
        dropped = (torch.rand(ids.shape, device=device) < settings.word_dropout) & (ids != PADDING)
        distinct, ids = distinct_tokens(ids.masked_fill(dropped, UNKNOWN))
        vectors = self.table[distinct].requires_grad_(not settings.freeze)
        truth = torch.from_numpy(data.labels.take(rows).dense(self.task.labels)).to(device).float()
        with autocast(device, settings.precision):
            noisy = functional.dropout(
                (vectors + self.pushes[distinct]) * self.factors[distinct], EMBEDDING_NOISE * settings.layer_dropout
            )
            scores = self.network(noisy, ids, lengths)
        total = losses(scores.float(), truth, self.task.multi_label) @ torch.from_numpy(data.weights[rows]).to(device)
        self.optimizer.zero_grad()
        (total / len(rows)).backward()
        torch.nn.utils.clip_grad_norm_([*self.network.parameters(), vectors], settings.clip, foreach=True)
        self.optimizer.step()
        if vectors.grad is not None:
            squares = self.squares[distinct] + vectors.grad.square().mean(1, keepdim=True)
            self.squares[distinct] = squares
            self.pushes[distinct] = self.network.push * functional.normalize(vectors.grad, dim=1)
            rate = (FINE_TUNING if settings.vectors else 1) * self.network.embedding_rate * settings.learning_rate
            self.table[distinct] = vectors.detach() - rate * vectors.grad * (squares + 1e-12).rsqrt()
        return total.detach()

    def blend(self, share: float) -> None:
        """Moves the average towards the present weights."""
        pairs = zip(self.average.state_dict().values(), self.network.state_dict().values(), strict=True)
        for average, present in [*pairs, (self.average_table, self.table)]:
            if average.is_floating_point():
                average.lerp_(present, share)

    def averaged_embeddings(self) -> Tensor:
        return self.average_table * self.factors

    def state(self) -> dict[str, Any]:
        tables = {"table": self.table, "squares": self.squares, "pushes": self.pushes}
        return (
            self.averages() | tables | {"network": self.network.state_dict(), "optimizer": self.optimizer.state_dict()}
        )

    def averages(self) -> dict[str, Any]:
        return copy.deepcopy({"average": self.average.state_dict(), "average_table": self.average_table})

    def load(self, state: dict[str, Any]) -> None:
        """From `state` or `averages`."""
        for name, value in state.items():
            part = getattr(self, name)
            part.copy_(value) if isinstance(part, Tensor) else part.load_state_dict(value)
