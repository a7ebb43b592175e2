"""The base class of networks, and the operations that several of them use."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from textclf_cli.models.neural.settings import NetworkSettings


class Network(nn.Module):
    """From a batch of texts to class scores. No row may depend on another, or on how far it is padded.

    `vectors` has a row for each distinct token of the batch, and a zero one first. `ids` (texts by
    positions) indexes it, and is 0 past each text's length, which is at least 1.
    """

    output: nn.Linear
    # In prediction: about how many tokens to take at once, and how many to pad each text to at least.
    batch_tokens = 16_384
    least_length = 1
    pads_on_cpu = True
    # In training: the embeddings' learning rate as a multiple of the network's, and the length of their
    # adversarial perturbation (see EmbeddingTrainStep).
    embedding_rate = 20.0
    perturbation = 0.3
    warm_up_steps = 1
    weighs_by_idf = False
    exact = False  # whether a score is a sum of its tokens' parts and of biases

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        self.dropout = nn.Dropout(settings.layer_dropout)

    def encode(self, vectors: Tensor, ids: Tensor, lengths: Tensor) -> Tensor:
        """A vector for each text."""
        raise NotImplementedError

    def forward(self, vectors: Tensor, ids: Tensor, lengths: Tensor) -> Tensor:
        scores: Tensor = self.output(self.dropout(self.encode(vectors, ids, lengths)))
        return scores


BuildNetwork = Callable[[Any, int], Network]  # from its settings and the number of labels, as a Network class is


def length_mask(lengths: Tensor, positions: int) -> Tensor:
    """Texts by positions: whether the position is before the text's length."""
    return torch.arange(positions, device=lengths.device) < lengths[:, None]


def k_max(values: Tensor, k: int, dim: int) -> Tensor:
    """k-max pooling: the k largest values along a dimension, in their order. Of equal ones, the earliest."""
    largest = values.detach().argsort(dim=dim, descending=True, stable=True).narrow(dim, 0, k)
    return values.gather(dim, largest.sort(dim=dim).values)
