"""One step of learning for any network, and the exponential moving average (EMA) of its weights.

The average, not the last weights, becomes the model.
"""

import copy
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from textclf_cli.core.arrays import Rows
from textclf_cli.data.labelled_rows import LabelledRows, Task
from textclf_cli.models.neural.device import autocast
from textclf_cli.models.neural.network import Network
from textclf_cli.models.neural.process_group import ProcessGroup
from textclf_cli.models.neural.sequences import Sequences, distinct_tokens
from textclf_cli.models.neural.settings import LoopSettings, NetworkSettings
from textclf_cli.models.neural.token_ids import PADDING, UNKNOWN

FINE_TUNING = 0.2  # pretrained vectors move this much slower, so that they stay in touch with those never seen
EMBEDDING_NOISE = 0.2  # the fraction of an embedding's numbers that are dropped


def losses(scores: Tensor, truth: Tensor, multi_label: bool) -> Tensor:
    """The cross-entropy of each row."""
    if multi_label:
        return functional.binary_cross_entropy_with_logits(scores, truth, reduction="none").sum(1)
    return functional.cross_entropy(scores, truth, reduction="none")


class TrainStep:
    """Trains a network with Adam. The table of embeddings stays as it is."""

    def __init__(
        self, network: Network, table: Tensor, settings: LoopSettings, task: Task, group: ProcessGroup
    ) -> None:
        self.network = network.train()
        self.table = table
        self.settings = settings
        self.task = task
        self.group = group
        self.optimizer = torch.optim.Adam(
            network.parameters(), settings.learning_rate, fused=settings.learning_rate < 1
        )
        self.ema = copy.deepcopy(network).eval()
        for module in self.ema.modules():
            if isinstance(module, torch.nn.RNNBase):  # cuDNN wants its weights in one block, and a copy's are apart
                module.flatten_parameters()
        self.distributed = group.data_parallel(network)

    def rows_of_epoch(self, count: int, random: np.random.Generator) -> NDArray[np.bool_]:
        """For each of so many rows, whether the next epoch learns from it."""
        return np.ones(count, bool)

    def step(self, data: LabelledRows, sequences: Sequences, rows: Rows) -> Tensor:
        """Learns from one batch of `data`, whose token ids are `sequences`. Returns the sum of the rows' losses."""
        self.optimizer.zero_grad()
        total = self.table.new_zeros(())
        for part in self.micro_batches(sequences, rows):
            loss = self._loss(data, sequences, part)
            (loss / len(rows)).backward()
            total += loss.detach()
        self.descend()
        return total

    def micro_batches(self, sequences: Sequences, rows: Rows) -> list[Rows]:
        """The parts of a batch that go through the network together. Their gradients add up."""
        return [rows]

    def padded_length(self, sequences: Sequences, rows: Rows) -> int:
        """The least length to pad these rows to."""
        return self.network.least_length

    def _loss(self, data: LabelledRows, sequences: Sequences, rows: Rows) -> Tensor:
        """The weighted sum of the losses. Each process of the group gets all the rows, and runs its part of them."""
        group, device = self.group, self.table.device
        ids, lengths = sequences.batch(rows, self.padded_length(sequences, rows))
        idle = group.rank >= len(rows)  # it must still take part, so it runs a row that counts for nothing
        own = slice(1) if idle else slice(group.rank, None, group.size)
        with autocast(device, self.settings.precision):
            vectors, ids = self.look_up(ids)
            scores = self.distributed(vectors, ids[own], lengths[own])
        weights = torch.from_numpy(data.weights[rows[own]] * (0 if idle else group.size)).to(device)
        truth = torch.from_numpy(data.targets(rows[own])).to(device)
        return self.total_loss(losses(scores.float(), truth, self.task.multi_label), weights, rows, own)

    def total_loss(self, own_losses: Tensor, weights: Tensor, rows: Rows, own: slice) -> Tensor:
        """The weighted sum of the losses of this process's rows, which are `rows[own]`."""
        return own_losses @ weights

    def look_up(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        """The vectors of a batch's distinct tokens, and the batch as indexes into those."""
        distinct, ids = distinct_tokens(ids)
        return self.table[distinct].float(), ids

    def descend(self, *also_clipped: Tensor) -> None:
        """Clips the gradient, and updates the weights."""
        torch.nn.utils.clip_grad_norm_([*self.network.parameters(), *also_clipped], self.settings.clip, foreach=True)
        self.optimizer.step()

    def warm_up(self, steps: int) -> None:
        """Sets the learning rate for a linear warm-up, after so many steps."""
        for group in self.optimizer.param_groups:
            group["lr"] = self.settings.learning_rate * min((steps + 1) / self.network.warm_up_steps, 1)

    def update_ema(self, rate: float) -> None:
        """Moves the EMA this fraction of the way to the present weights."""
        pairs = zip(self.ema.state_dict().values(), self.network.state_dict().values(), strict=True)
        for average, present in pairs:
            if average.is_floating_point():
                average.lerp_(present, rate)

    def ema_embeddings(self) -> Tensor:
        return self.table

    def state(self) -> dict[str, Any]:
        """All that a checkpoint needs. Each key names an attribute."""
        return self.ema_state() | {"network": self.network.state_dict(), "optimizer": self.optimizer.state_dict()}

    def ema_state(self) -> dict[str, Any]:
        """A copy of the EMA weights."""
        return copy.deepcopy({"ema": self.ema.state_dict()})

    def load(self, state: dict[str, Any]) -> None:
        """Puts back what `state` or `ema_state` gave."""
        for name, value in state.items():
            part = getattr(self, name)
            if isinstance(part, Tensor):
                part.copy_(value)
            else:
                part.load_state_dict(value)


class EmbeddingTrainStep(TrainStep):
    """Trains the embeddings too, with row-wise AdaGrad, which touches only a batch's own tokens.

    Each embedding is also perturbed along its last gradient. That is adversarial training by the fast gradient
    method (FGM; Miyato, Dai and Goodfellow 2017), without the extra pass.
    """

    settings: NetworkSettings

    def __init__(
        self,
        network: Network,
        table: Tensor,
        factors: Tensor,
        settings: NetworkSettings,
        task: Task,
        group: ProcessGroup,
    ) -> None:
        super().__init__(network, table, settings, task, group)
        self.factors = factors  # a fixed multiplier for each embedding
        self.ema_table = table.clone()
        self.perturbations = torch.zeros_like(table)
        self.squares = table.new_zeros(len(table), 1)  # AdaGrad's sums of squared gradients

    def look_up(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        # Drawn on the CPU: all processes must drop the same words, and different GPUs draw different numbers.
        drawn = torch.rand(ids.shape) < self.settings.word_dropout
        dropped = drawn.to(ids.device) & (ids != PADDING)
        self.distinct, ids = distinct_tokens(ids.masked_fill(dropped, UNKNOWN))
        self.vectors = self.table[self.distinct].requires_grad_(not self.settings.freeze)
        perturbed = (self.vectors + self.perturbations[self.distinct]) * self.factors[self.distinct]
        return functional.dropout(perturbed, EMBEDDING_NOISE * self.settings.layer_dropout), ids

    def descend(self, *also_clipped: Tensor) -> None:
        settings, distinct = self.settings, self.distinct
        gradient = self.vectors.grad
        if gradient is None:  # the embeddings are frozen
            super().descend()
            return
        self.group.average(gradient)
        super().descend(self.vectors)
        squares = self.squares[distinct] + gradient.square().mean(1, keepdim=True)
        self.squares[distinct] = squares
        self.perturbations[distinct] = self.network.perturbation * functional.normalize(gradient, dim=1)
        rate = (FINE_TUNING if settings.vectors else 1) * self.network.embedding_rate * settings.learning_rate
        self.table[distinct] = self.vectors.detach() - rate * gradient * (squares + 1e-12).rsqrt()

    def update_ema(self, rate: float) -> None:
        super().update_ema(rate)
        self.ema_table.lerp_(self.table, rate)

    def ema_embeddings(self) -> Tensor:
        return self.ema_table * self.factors

    def state(self) -> dict[str, Any]:
        return super().state() | {"table": self.table, "squares": self.squares, "perturbations": self.perturbations}

    def ema_state(self) -> dict[str, Any]:
        return super().ema_state() | {"ema_table": self.ema_table.clone()}
