"""Runs a network over many texts, without gradients."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from textclf_cli.core.arrays import Rows
from textclf_cli.core.threads import ordered_map
from textclf_cli.models.neural.device import full_float32
from textclf_cli.models.neural.network import Network
from textclf_cli.models.neural.sequences import Sequences, distinct_tokens
from textclf_cli.models.neural.threads import COMPUTE_LOCK, one_thread_a_batch

Forward = Callable[[Tensor, Tensor, Tensor], Tensor]  # takes a network's three arguments
GPU_BATCH_FACTOR = 16


def run_batches(
    forward: Forward, network: Network, table: Tensor, sequences: Sequences, width: int = 0
) -> NDArray[np.float32]:
    """Applies `forward` to all the texts, in batches of like length. A full GPU gets smaller ones.

    The result has a row for each text, in order. `width` is its number of columns when there are no texts.
    """
    if not len(sequences.lengths):
        return np.zeros((0, width), np.float32)

    def apply(rows: Rows) -> Tensor:
        try:
            with torch.no_grad():
                ids, lengths = sequences.batch(rows, network.least_length)
                distinct, ids = distinct_tokens(ids)
                return forward(table[distinct].float(), ids, lengths).float()
        except torch.cuda.OutOfMemoryError:
            if len(rows) == 1:
                raise
        return torch.cat([apply(half) for half in np.array_split(rows, 2)])

    batch_tokens = network.batch_tokens * (GPU_BATCH_FACTOR if table.is_cuda else 1)
    batches = sequences.by_length(batch_tokens, network.least_length, padded=table.is_cuda or network.pads_on_cpu)
    with COMPUTE_LOCK, full_float32(), one_thread_a_batch(not table.is_cuda and len(batches) > 1) as jobs:
        parts = list(ordered_map(apply, batches, jobs))
    by_length = torch.cat(parts).cpu().numpy()
    return np.asarray(by_length[np.argsort(np.concatenate(batches))])
