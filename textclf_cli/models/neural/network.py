"""What a network is, the options that all share, and pieces that several use."""

from typing import Annotated, Literal

import torch
from msgspec import Meta
from torch import Tensor, nn

from textclf_cli.core.units import parse_seconds
from textclf_cli.models.settings import Settings

PADDING, UNKNOWN, FIRST_WORD = 0, 1, 2  # token ids; padding has a zero vector

Size = Annotated[int, Meta(ge=1, le=8192)]
Small = Annotated[int, Meta(ge=1, le=32)]
Count = Annotated[int, Meta(ge=1, le=10**9)]
Length = Annotated[int, Meta(ge=1, le=100_000)]
Share = Annotated[float, Meta(ge=0, lt=1)]
Positive = Annotated[float, Meta(gt=0, le=1e30)]


class LoopSettings(Settings, frozen=True):
    epochs: Count | None = None
    patience: Count | None = None
    budget: str | float | None = None
    batch_size: Count = 64
    learning_rate: Positive = 0.001
    clip: Positive = 5
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    checkpoint: str | None = None
    log: str | None = None

    def check(self, given: set[str]) -> None:
        self.seconds()

    def seconds(self) -> float:
        return float("inf") if self.budget is None else parse_seconds(self.budget)


class NetworkSettings(LoopSettings, frozen=True):
    dim: Size = 128
    vectors: str | None = None
    vector_limit: Count | None = None
    freeze: bool = False
    min_count: Count | None = None
    max_length: Length = 400
    word_dropout: Share = 0.1
    layer_dropout: Share = 0.5

    def check(self, given: set[str]) -> None:
        self.refuse(
            given & ({"dim"} if self.vectors else {"freeze", "vector_limit"}),
            f"a run with{'' if self.vectors else 'out'} --vectors",
        )
        super().check(given)

    def alphabet_of(self) -> str | None:
        """The tokens to know, if they do not come from the data."""
        return None

    def build(self, labels: int) -> "Network":
        raise NotImplementedError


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
    # In training: the embeddings' learning rate as a multiple of the network's, and their adversarial push.
    embedding_rate = 20.0
    push = 0.3
    warm_up_steps = 1
    weighs_by_idf = False
    exact = False  # whether a score is a sum of its tokens' parts and of biases

    def encode(self, vectors: Tensor, ids: Tensor, lengths: Tensor) -> Tensor:
        """A vector for each text."""
        raise NotImplementedError

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        self.dropout = nn.Dropout(settings.layer_dropout)

    def forward(self, vectors: Tensor, ids: Tensor, lengths: Tensor) -> Tensor:
        scores: Tensor = self.output(self.dropout(self.encode(vectors, ids, lengths)))
        return scores


def within(lengths: Tensor, positions: int) -> Tensor:
    """Texts by positions: whether the position is before the text's length."""
    return torch.arange(positions, device=lengths.device) < lengths[:, None]


def k_max(values: Tensor, k: int, dim: int) -> Tensor:
    """The k largest values along a dimension, in their order. Of equal ones, the earliest."""
    largest = values.detach().argsort(dim=dim, descending=True, stable=True).narrow(dim, 0, k)
    return values.gather(dim, largest.sort(dim=dim).values)
