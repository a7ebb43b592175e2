"""A step of fine-tuning, in memory that does not grow with the batch, on the rows that still have much to teach."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from textclf_cli.core.arrays import Rows
from textclf_cli.data.labelled_rows import LabelledRows
from textclf_cli.models.encoder.network import EncoderNetwork
from textclf_cli.models.encoder.settings import EncoderSettings
from textclf_cli.models.neural.process_group import ProcessGroup
from textclf_cli.models.neural.sequences import Sequences
from textclf_cli.models.neural.train_step import TrainStep

# Every piece keeps its activations in every layer until the backward pass, and attention's grow with the text.
PIECES_AT_ONCE = {"cpu": 1536, "cuda": 12_288}
DOUBLING_LENGTH = 128  # in a text this long, a piece counts as two
LONGEST_UNPADDED, LENGTHS_A_DOUBLING = 32, 4
HIGH_LOSS = 0.22  # a row with this loss or more is always in the next epoch
LEAST_CHANCE, LEAST_ROWS_AN_EPOCH = 0.15, 300


class EncoderTrainStep(TrainStep):
    """Trains by importance sampling, and accumulates a batch's gradient over micro-batches.

    The first epoch has every row. After that, a row's chance of being in an epoch follows its last loss, and its
    weight is divided by that chance, so the expected gradient stays the same.
    """

    settings: EncoderSettings

    def __init__(
        self, network: EncoderNetwork, table: Tensor, settings: EncoderSettings, data: LabelledRows, group: ProcessGroup
    ) -> None:
        super().__init__(network, table, settings, data.task, group)
        self.chances = table.new_ones(len(data))  # of being in this epoch
        self.next_chances = self.chances.clone()
        self.least_chance = min(max(LEAST_CHANCE, LEAST_ROWS_AN_EPOCH / len(data)), 1)

    def rows_of_epoch(self, count: int, random: np.random.Generator) -> NDArray[np.bool_]:
        self.chances.copy_(self.next_chances)
        return np.asarray(random.random(count) < self.chances.cpu().numpy())

    def total_loss(self, own_losses: Tensor, weights: Tensor, rows: Rows, own: slice) -> Tensor:
        indexes = torch.from_numpy(rows).to(self.table.device)
        total = own_losses @ (weights / self.chances[indexes[own]])
        all_losses = self.table.new_zeros(len(rows))
        all_losses[own] = own_losses.detach() * weights
        self.group.average(all_losses)  # `weights` has a factor for the number of processes, so this is a sum
        self.next_chances[indexes] = (all_losses / HIGH_LOSS).clamp(self.least_chance, 1)
        return total

    def state(self) -> dict[str, Any]:
        return super().state() | {"next_chances": self.next_chances}

    def micro_batches(self, sequences: Sequences, rows: Rows) -> list[Rows]:
        length = self.padded_length(sequences, rows)
        pieces_a_row = length * (1 + length / DOUBLING_LENGTH)
        rows_a_process = max(int(PIECES_AT_ONCE[self.table.device.type] / pieces_a_row), 1)
        return np.array_split(rows, math.ceil(len(rows) / (rows_a_process * self.group.size)))

    def padded_length(self, sequences: Sequences, rows: Rows) -> int:
        """One of a few lengths, since on a CPU, oneDNN compiles and keeps kernels for every shape that it meets."""
        longest = max(int(sequences.lengths[rows].max()), 1)
        if longest <= LONGEST_UNPADDED:
            return longest
        step = (1 << int(math.log2(longest))) // LENGTHS_A_DOUBLING  # so lengths are 40, 48, 56, 64, 80, 96 ...
        return min(math.ceil(longest / step) * step, self.settings.max_length)
