"""`--arch vdcnn`: the very deep network on characters of Conneau et al. (2017)."""

import string
from typing import Literal

from torch import Tensor, nn
from torch.nn import functional

from textclf_cli.errors import UsageError
from textclf_cli.models.neural.learner import network_architecture
from textclf_cli.models.neural.network import Length, Network, NetworkSettings, Positive, Share, Size, Small, k_max

ALPHABET = string.ascii_lowercase + string.digits + string.punctuation + " "
BLOCKS = {9: (1, 1, 1, 1), 17: (2, 2, 2, 2), 29: (5, 5, 2, 2), 49: (8, 8, 5, 3)}


class VdcnnSettings(NetworkSettings, frozen=True):
    dim: Size = 16
    max_length: Length = 1014
    depth: int = 9
    filters: Size = 64
    hidden: Size = 2048
    pooling: Literal["max", "kmax", "stride"] = "max"
    k: Small = 8
    shortcuts: bool = False
    alphabet: Literal["fixed", "learned"] = "fixed"
    learning_rate: Positive = 0.001
    word_dropout: Share = 0.03
    layer_dropout: Share = 0.1

    def check(self, given: set[str]) -> None:
        super().check(given)
        self.refuse(given & {"min_count"} if self.alphabet == "fixed" else [], "--alphabet fixed")
        if self.depth not in BLOCKS:
            raise UsageError("--depth is 9, 17, 29 or 49")
        if self.max_length < 8 * max(self.k, 2):
            raise UsageError(
                f"--max-length must be at least {8 * max(self.k, 2)}: it is halved three times before --k are kept"
            )

    def alphabet_of(self) -> str | None:
        return ALPHABET if self.alphabet == "fixed" else None

    def build(self, labels: int) -> Network:
        return VeryDeep(self, labels)


class Block(nn.Module):
    """Twice a convolution, batch norm and ReLU. One that widens the channels first halves the length."""

    def __init__(self, before: int, after: int, settings: VdcnnSettings) -> None:
        super().__init__()
        self.pooling = settings.pooling if before != after else None
        stride = 2 if self.pooling == "stride" else 1
        self.layers = nn.Sequential(
            nn.Conv1d(before, after, 3, stride, padding=1, bias=False),
            nn.BatchNorm1d(after),
            nn.ReLU(),
            nn.Conv1d(after, after, 3, padding=1, bias=False),
            nn.BatchNorm1d(after),
        )
        projection = nn.Conv1d(before, after, 1, stride) if before != after else nn.Identity()
        self.shortcut = projection if settings.shortcuts else None

    def forward(self, values: Tensor) -> Tensor:
        if self.pooling == "max":
            values = functional.max_pool1d(values, 3, 2, padding=1)
        elif self.pooling == "kmax":
            values = k_max(values, (values.shape[2] + 1) // 2, 2)
        result: Tensor = self.layers(values)
        return (result if self.shortcut is None else result + self.shortcut(values)).relu()


class VeryDeep(Network):
    """Every text is padded to the same length, so the padding is a part of the model."""

    push = 0

    def __init__(self, settings: VdcnnSettings, labels: int) -> None:
        super().__init__(settings)
        self.least_length, self.k = settings.max_length, settings.k
        self.first = nn.Conv1d(settings.dim, settings.filters, 3, padding=1)
        widths = [settings.filters << stage for stage, count in enumerate(BLOCKS[settings.depth]) for _ in range(count)]
        self.blocks = nn.Sequential(
            *(Block(*pair, settings) for pair in zip(widths[:1] + widths, widths, strict=False))
        )
        hidden = settings.hidden
        self.dense = nn.Sequential(
            nn.Linear(widths[-1] * self.k, hidden), nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU()
        )
        self.output = nn.Linear(hidden, labels)

    def encode(self, vectors: Tensor, ids: Tensor, lengths: Tensor) -> Tensor:
        values = self.blocks(self.first(functional.embedding(ids, vectors).transpose(1, 2)))
        encoded: Tensor = self.dense(k_max(values, self.k, 2).flatten(1))
        return encoded


VDCNN = network_architecture(VdcnnSettings, tokenizer="char")
