"""A step of fine-tuning, in memory that does not grow with the batch."""

import math

import numpy as np

from textclf_cli.core.arrays import Rows
from textclf_cli.models.encoder.settings import EncoderSettings
from textclf_cli.models.neural.sequences import Sequences
from textclf_cli.models.neural.train_step import TrainStep

# Every piece keeps its activations in every layer until the backward pass, and attention's grow with the text.
PIECES_AT_ONCE = {"cpu": 1536, "cuda": 12_288}
DOUBLING_LENGTH = 128  # in a text this long, a piece counts as two
LONGEST_UNPADDED, LENGTHS_A_DOUBLING = 32, 4


class EncoderTrainStep(TrainStep):
    """Accumulates a batch's gradient over micro-batches, which are padded to a few lengths.

    On a CPU, oneDNN compiles and keeps kernels for every shape that it meets.
    """

    settings: EncoderSettings

    def micro_batches(self, sequences: Sequences, rows: Rows) -> list[Rows]:
        length = self.padded_length(sequences, rows)
        pieces_a_row = length * (1 + length / DOUBLING_LENGTH)
        rows_a_process = max(int(PIECES_AT_ONCE[self.table.device.type] / pieces_a_row), 1)
        return np.array_split(rows, math.ceil(len(rows) / (rows_a_process * self.group.size)))

    def padded_length(self, sequences: Sequences, rows: Rows) -> int:
        longest = max(int(sequences.lengths[rows].max()), 1)
        if longest <= LONGEST_UNPADDED:
            return longest
        step = (1 << int(math.log2(longest))) // LENGTHS_A_DOUBLING  # so lengths are 40, 48, 56, 64, 80, 96 ...
        return min(math.ceil(longest / step) * step, self.settings.max_length)
