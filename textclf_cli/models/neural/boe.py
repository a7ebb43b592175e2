"""`--arch boe`: a bag of embeddings, or the first few side by side, into a linear layer."""

from torch import Tensor, nn
from torch.nn import functional

from textclf_cli.models.neural.network import Network
from textclf_cli.models.neural.settings import BoeSettings


class BagOfEmbeddings(Network):
    batch_tokens = 1 << 17
    exact = True
    embedding_rate = 1.5
    perturbation = 0.1

    def __init__(self, settings: BoeSettings, labels: int) -> None:
        super().__init__(settings)
        self.pooling = settings.pooling
        self.weighs_by_idf = settings.pooling == "tfidf"
        if settings.pooling == "concat":
            self.least_length = settings.max_length or 1
        self.output = nn.Linear(settings.dim * self.least_length, labels)

    def encode(self, vectors: Tensor, ids: Tensor, lengths: Tensor) -> Tensor:
        if self.pooling == "concat":
            return functional.embedding(ids, vectors).flatten(1)
        total = functional.embedding_bag(ids, vectors, mode="sum")
        return total if self.pooling == "sum" else total / lengths[:, None]
