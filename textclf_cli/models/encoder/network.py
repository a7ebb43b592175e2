"""An encoder as a Network: its pooled output, under a linear head."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from textclf_cli.models.encoder.pooling import Pooler
from textclf_cli.models.neural.device import autocast
from textclf_cli.models.neural.network import Network, within


class Head(nn.Module):
    """An encoder's vectors crowd into a narrow cone, so they are first centred and spread out."""

    centre: Tensor
    spread: Tensor

    def __init__(self, width: int, labels: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("spread", torch.ones(1))
        self.weight, self.bias = nn.Parameter(torch.zeros(labels, width)), nn.Parameter(torch.zeros(labels))

    def standardised(self, points: Tensor) -> Tensor:
        return (points - self.centre) / self.spread

    def forward(self, points: Tensor) -> Tensor:
        with autocast(points.device, "fp32"):
            return functional.linear(self.standardised(points), self.weight, self.bias)


class EncoderNetwork(Network):
    batch_tokens = 768  # what stays in a core's cache
    warm_up_steps = 50
    pads_on_cpu = False  # in bfloat16, padding would show in the third decimal

    def __init__(self, encoder: Any, pooler: Pooler, head: Head, precision: str = "fp32") -> None:
        """`precision` is that of the arithmetic, for weights in single precision."""
        nn.Module.__init__(self)
        self.encoder, self.pooler, self.head, self.precision = encoder, pooler, head, precision

    def encode(self, vectors: Tensor, ids: Tensor, lengths: Tensor) -> Tensor:
        real, embedded = within(lengths, ids.shape[1]), functional.embedding(ids, vectors.to(self.encoder.dtype))
        with autocast(vectors.device, self.precision):
            states = self.encoder(inputs_embeds=embedded, attention_mask=real.long())[0]
        pooled: Tensor = self.pooler(states.float(), lengths)
        return pooled

    def forward(self, vectors: Tensor, ids: Tensor, lengths: Tensor) -> Tensor:
        scores: Tensor = self.head(self.encode(vectors, ids, lengths))
        return scores


def take_table(encoder: Any) -> Tensor:
    """Moves an encoder's embeddings out of it. They are never trained: that gains nothing, and costs a third."""
    embedding = encoder.get_input_embeddings()
    with torch.no_grad():
        table: Tensor = embedding(torch.arange(len(embedding.weight)))  # some scale their rows
    whole, empty = embedding.weight, nn.Parameter(embedding.weight[:0].detach().clone(), requires_grad=False)
    for module in encoder.modules():
        if getattr(module, "weight", None) is whole:  # T5 has them in two places
            module.weight = empty
    return table
