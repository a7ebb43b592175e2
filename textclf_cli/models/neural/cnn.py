"""`--arch cnn`: convolutions of several widths, pooled over time (Kim 2014)."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from textclf_cli.models.neural.network import Network, k_max, length_mask
from textclf_cli.models.neural.settings import CnnSettings


class Convolutional(Network):
    """Kim's CNN. Convolutions are wide: a window counts if it holds any of the text, and is zeros beyond."""

    batch_tokens = 49_152  # the more tokens, the smaller the fraction of distinct ones

    def __init__(self, settings: CnnSettings, labels: int) -> None:
        super().__init__(settings)
        self.settings = settings
        self.exact = settings.blocks == 1
        sizes = [settings.dim] + [settings.filters] * (settings.blocks - 1)
        self.branches = nn.ModuleList(
            nn.ModuleList(nn.Conv1d(size, settings.filters, width, padding=width - 1) for size in sizes)
            for width in settings.widths
        )
        kept = settings.k if settings.pooling == "kmax" else 1
        self.output = nn.Linear(len(settings.widths) * settings.filters * kept, labels)

    def encode(self, vectors: Tensor, ids: Tensor, lengths: Tensor) -> Tensor:
        return torch.cat([self._branch(branch, vectors, ids, lengths) for branch in self.branches], 1)

    def _branch(self, branch: Any, vectors: Tensor, ids: Tensor, lengths: Tensor) -> Tensor:
        """The pooled output of the convolutions of one width."""
        first, *others = branch
        extra = first.kernel_size[0] - 1
        values = convolve(first, vectors, ids)
        lengths = lengths + extra
        for convolution in others:
            values = functional.pad(_active(values, lengths).transpose(1, 2), (0, self.settings.pool_size - 1))
            values = functional.max_pool1d(values, self.settings.pool_size, self.settings.pool_stride)
            values = convolution(values).transpose(1, 2)
            lengths = (lengths - 1) // self.settings.pool_stride + 1 + extra
        if self.settings.pooling == "mean":
            return torch.div(_active(values, lengths).sum(1), lengths[:, None])
        # Windows within the shortest text need no mask. Finding its length would make a GPU wait.
        shortest = 0 if values.requires_grad or values.is_cuda else int(lengths.min())
        outside = ~length_mask(lengths - shortest, values.shape[1] - shortest)
        values[:, shortest:].masked_fill_(outside[..., None], -torch.inf)
        if self.settings.pooling == "max":
            return (values.max(1).values if values.requires_grad else values.amax(1)).relu()
        values = functional.pad(values, (0, 0, 0, self.settings.k), value=-torch.inf)
        return k_max(values, self.settings.k, 1).relu().flatten(1)


def _active(values: Tensor, lengths: Tensor) -> Tensor:
    """ReLU, with zeros past each text's end."""
    return values.relu() * length_mask(lengths, values.shape[1])[..., None]


def slot_table(convolution: nn.Conv1d, vectors: Tensor) -> Tensor:
    """Tokens by slots by filters: what a token adds to each filter from each place in the window, bias aside."""
    filters, size, width = convolution.weight.shape
    return (vectors @ convolution.weight.permute(1, 2, 0).reshape(size, -1)).view(-1, width, filters)


def convolve(convolution: nn.Conv1d, vectors: Tensor, ids: Tensor) -> Tensor:
    """A wide convolution of the embedded texts: texts by windows by filters.

    Multiplying once for each distinct token leaves only sums for each window.
    """
    table = slot_table(convolution, vectors)
    width = table.shape[1]
    table[:, 0] += convolution.bias  # type: ignore[arg-type]  # every window has one first slot
    windows = functional.pad(ids.int(), (width - 1, width - 1)).unfold(1, width, 1)
    slots = windows * width + torch.arange(width, device=ids.device, dtype=torch.int32)
    sums = functional.embedding_bag(slots.flatten(0, 1), table.flatten(0, 1), mode="sum")
    return sums.view(len(ids), -1, table.shape[2])
