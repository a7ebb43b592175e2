"""One step of learning, for any network, and the running average of its weights that becomes the model."""

import copy
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from textclf_cli.core.arrays import Rows
from textclf_cli.data.label_rows import LabelRows
from textclf_cli.data.targets import SoftLabels, targets
from textclf_cli.data.training_set import Task
from textclf_cli.models.neural.device import autocast
from textclf_cli.models.neural.network import PADDING, UNKNOWN, Network
from textclf_cli.models.neural.process_group import ProcessGroup
from textclf_cli.models.neural.sequences import Sequences, distinct_tokens
from textclf_cli.models.neural.settings import LoopSettings, NetworkSettings

FINE_TUNING = 0.2  # pretrained vectors move this much slower, so that they stay in touch with those never seen
EMBEDDING_NOISE = 0.2  # the share of an embedding's numbers that are dropped


class Labelled(NamedTuple):
    sequences: Sequences
    labels: LabelRows
    weights: NDArray[np.float32]
    soft: SoftLabels | None

    def targets(self, rows: Rows, task: Task) -> Tensor:
        soft = self.soft and self.soft.take(rows)
        return torch.from_numpy(targets(self.labels.take(rows), soft, task.labels, task.multi_label))


def losses(scores: Tensor, truth: Tensor, multi_label: bool) -> Tensor:
    """One for each row."""
    if multi_label:
        return functional.binary_cross_entropy_with_logits(scores, truth, reduction="none").sum(1)
    return functional.cross_entropy(scores, truth, reduction="none")


class TrainStep:
    """The network gets Adam, and the table of embeddings stays as it is."""

    def __init__(
        self, network: Network, table: Tensor, settings: LoopSettings, task: Task, group: ProcessGroup
    ) -> None:
        self.network, self.table, self.settings, self.task, self.group = network.train(), table, settings, task, group
        self.optimizer = torch.optim.Adam(
            network.parameters(), settings.learning_rate, fused=settings.learning_rate < 1
        )
        self.average = copy.deepcopy(network).eval()
        for module in self.average.modules():
            if isinstance(module, torch.nn.RNNBase):  # cuDNN wants its weights in one block, and a copy's are apart
                module.flatten_parameters()
        self.shared = group.sharing(network)

    def step(self, data: Labelled, rows: Rows) -> Tensor:
        """Learns from one batch, and returns the sum of its rows' losses."""
        self.optimizer.zero_grad()
        total = self.table.new_zeros(())
        for part in self.micro_batches(data, rows):
            loss = self._loss(data, part)
            (loss / len(rows)).backward()
            total += loss.detach()
        self.descend()
        return total

    def micro_batches(self, data: Labelled, rows: Rows) -> list[Rows]:
        """The parts of a batch that go through the network together. Their gradients add up."""
        return [rows]

    def padded_length(self, data: Labelled, rows: Rows) -> int:
        """The least length to pad these rows to."""
        return self.network.least_length

    def _loss(self, data: Labelled, rows: Rows) -> Tensor:
        """The sum over the rows. Each member of the team gets all the rows, and runs its share."""
        group, device = self.group, self.table.device
        ids, lengths = data.sequences.batch(rows, self.padded_length(data, rows))
        idle = group.rank >= len(rows)  # it must still take part, so it runs a row that counts for nothing
        own = slice(1) if idle else slice(group.rank, None, group.size)
        with autocast(device, self.settings.precision):
            vectors, ids = self.look_up(ids)
            scores = self.shared(vectors, ids[own], lengths[own])
        weights = torch.from_numpy(data.weights[rows[own]] * (0 if idle else group.size)).to(device)
        return losses(scores.float(), data.targets(rows[own], self.task).to(device), self.task.multi_label) @ weights

    def look_up(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        """The first two arguments of the network."""
        distinct, ids = distinct_tokens(ids)
        return self.table[distinct].float(), ids

    def descend(self, *also_clipped: Tensor) -> None:
        torch.nn.utils.clip_grad_norm_([*self.network.parameters(), *also_clipped], self.settings.clip, foreach=True)
        self.optimizer.step()

    def warm_up(self, steps: int) -> None:
        for group in self.optimizer.param_groups:
            group["lr"] = self.settings.learning_rate * min((steps + 1) / self.network.warm_up_steps, 1)

    def update_ema(self, share: float) -> None:
        """Moves the average towards the present weights."""
        pairs = zip(self.average.state_dict().values(), self.network.state_dict().values(), strict=True)
        for average, present in pairs:
            if average.is_floating_point():
                average.lerp_(present, share)

    def averaged_embeddings(self) -> Tensor:
        return self.table

    def state(self) -> dict[str, Any]:
        return self.averages() | {"network": self.network.state_dict(), "optimizer": self.optimizer.state_dict()}

    def averages(self) -> dict[str, Any]:
        return copy.deepcopy({"average": self.average.state_dict()})

    def load(self, state: dict[str, Any]) -> None:
        """From `state` or `averages`."""
        for name, value in state.items():
            part = getattr(self, name)
            part.copy_(value) if isinstance(part, Tensor) else part.load_state_dict(value)


class EmbeddingTrainStep(TrainStep):
    """Embeddings learn too, with AdaGrad by rows, which touches only a batch's own tokens.

    Each embedding is also pushed the way that last made the loss worse: adversarial training at no extra pass.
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
        self.factors, self.average_table = factors, table.clone()
        self.pushes, self.squares = torch.zeros_like(table), table.new_zeros(len(table), 1)

    def look_up(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        # Drawn on the CPU: all members of a team must drop the same words, and unlike GPUs draw unlike numbers.
        drawn = torch.rand(ids.shape) < self.settings.word_dropout
        dropped = drawn.to(ids.device) & (ids != PADDING)
        self.distinct, ids = distinct_tokens(ids.masked_fill(dropped, UNKNOWN))
        self.vectors = self.table[self.distinct].requires_grad_(not self.settings.freeze)
        pushed = (self.vectors + self.pushes[self.distinct]) * self.factors[self.distinct]
        return functional.dropout(pushed, EMBEDDING_NOISE * self.settings.layer_dropout), ids

    def descend(self, *also_clipped: Tensor) -> None:
        settings, distinct, gradient = self.settings, self.distinct, self.vectors.grad
        if gradient is None:
            super().descend()
            return
        self.group.average(gradient)
        super().descend(self.vectors)
        squares = self.squares[distinct] + gradient.square().mean(1, keepdim=True)
        self.squares[distinct] = squares
        self.pushes[distinct] = self.network.push * functional.normalize(gradient, dim=1)
        rate = (FINE_TUNING if settings.vectors else 1) * self.network.embedding_rate * settings.learning_rate
        self.table[distinct] = self.vectors.detach() - rate * gradient * (squares + 1e-12).rsqrt()

    def update_ema(self, share: float) -> None:
        super().update_ema(share)
        self.average_table.lerp_(self.table, share)

    def averaged_embeddings(self) -> Tensor:
        return self.average_table * self.factors

    def state(self) -> dict[str, Any]:
        return super().state() | {"table": self.table, "squares": self.squares, "pushes": self.pushes}

    def averages(self) -> dict[str, Any]:
        return super().averages() | {"average_table": self.average_table.clone()}
