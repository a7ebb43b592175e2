"""`--arch boe`: a bag of embeddings, or the first few side by side, into a linear layer."""

from typing import Literal

from msgspec.structs import force_setattr
from torch import Tensor, nn
from torch.nn import functional

from textclf_cli.models.neural.learner import network_architecture
from textclf_cli.models.neural.network import Length, Network, NetworkSettings, Positive, Share


class BoeSettings(NetworkSettings, frozen=True):
    pooling: Literal["mean", "sum", "tfidf", "concat"] = "mean"
    max_length: Length | None = None  # type: ignore[assignment]
    learning_rate: Positive = 0.02
    word_dropout: Share = 0.2
    layer_dropout: Share = 0.1

    def __post_init__(self) -> None:
        force_setattr(self, "max_length", self.max_length or (32 if self.pooling == "concat" else 10_000))

    def build(self, labels: int) -> Network:
        return BagOfEmbeddings(self, labels)


class BagOfEmbeddings(Network):
    batch_tokens = 1 << 17
    exact = True
    embedding_rate, push = 1.5, 0.1

    def __init__(self, settings: BoeSettings, labels: int) -> None:
        super().__init__(settings)
        self.pooling, self.weighs_by_idf = settings.pooling, settings.pooling == "tfidf"
        self.least_length = settings.max_length or 1 if self.pooling == "concat" else 1
        self.output = nn.Linear(settings.dim * self.least_length, labels)

    def encode(self, vectors: Tensor, ids: Tensor, lengths: Tensor) -> Tensor:
        if self.pooling == "concat":
            return functional.embedding(ids, vectors).flatten(1)
        total = functional.embedding_bag(ids, vectors, mode="sum")
        return total if self.pooling == "sum" else total / lengths[:, None]


BOE = network_architecture(BoeSettings)
