"""An encoder as a Network: its pooled output, under a linear head."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from textclf_cli.models.encoder.head import LinearHead
from textclf_cli.models.encoder.pooler import Pooler
from textclf_cli.models.neural.device import autocast
from textclf_cli.models.neural.network import Network, length_mask


class TrainableHead(nn.Module):
    """A LinearHead in torch, for training."""

    centre: Tensor
    spread: Tensor

    def __init__(self, width: int, labels: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("spread", torch.ones(1))
        self.weight = nn.Parameter(torch.zeros(labels, width))
        self.bias = nn.Parameter(torch.zeros(labels))

    def standardised(self, vectors: Tensor) -> Tensor:
        return (vectors - self.centre) / self.spread

    def forward(self, vectors: Tensor) -> Tensor:
        with autocast(vectors.device, "fp32"):
            return functional.linear(self.standardised(vectors), self.weight, self.bias)

    def to_numpy(self) -> LinearHead:
        """The same layer, with its centre folded into the bias.

        The centre is the mean of all training vectors. Beside the labels' means, which a model also keeps, it would
        give away the vector of any one text that those leave out.
        """
        head = LinearHead(**{name: value.cpu().numpy() for name, value in self.state_dict().items()})
        bias = head.bias - (head.weight * head.centre.astype(float)).sum(axis=1) / head.spread
        return LinearHead.of(head.weight, bias, spread=head.spread[0])


class EncoderNetwork(Network):
    batch_tokens = 768  # what stays in a core's cache
    pads_on_cpu = False  # in bfloat16, padding would show in the third decimal

    def __init__(self, encoder: Any, pooler: Pooler, head: nn.Module, precision: str = "fp32") -> None:
        """`precision` is that of the arithmetic, for weights in single precision."""
        nn.Module.__init__(self)
        self.encoder = encoder
        self.pooler = pooler
        self.head = head
        self.precision = precision

    def encode(self, vectors: Tensor, ids: Tensor, lengths: Tensor) -> Tensor:
        mask = length_mask(lengths, ids.shape[1])
        embedded = functional.embedding(ids, vectors.to(self.encoder.dtype))
        with autocast(vectors.device, self.precision):
            states = self.encoder(inputs_embeds=embedded, attention_mask=mask.long())[0]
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
    whole = embedding.weight
    empty = nn.Parameter(embedding.weight[:0].detach().clone(), requires_grad=False)
    for module in encoder.modules():
        if getattr(module, "weight", None) is whole:  # T5 has them in two places
            module.weight = empty
    return table
