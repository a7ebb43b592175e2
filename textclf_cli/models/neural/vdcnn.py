"""`--arch vdcnn`: the very deep network on characters of Conneau et al. (2017)."""

from torch import Tensor, nn
from torch.nn import functional

from textclf_cli.models.neural.network import Network, k_max
from textclf_cli.models.neural.settings import VDCNN_BLOCKS, VdcnnSettings


class ConvBlock(nn.Module):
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

    perturbation = 0

    def __init__(self, settings: VdcnnSettings, labels: int) -> None:
        super().__init__(settings)
        self.least_length = settings.max_length
        self.k = settings.k
        self.first = nn.Conv1d(settings.dim, settings.filters, 3, padding=1)
        blocks = []
        channels = settings.filters
        for stage, count in enumerate(VDCNN_BLOCKS[settings.depth]):
            stage_channels = settings.filters * 2**stage
            for _ in range(count):
                blocks.append(ConvBlock(channels, stage_channels, settings))
                channels = stage_channels
        self.blocks = nn.Sequential(*blocks)
        hidden = settings.hidden
        self.dense = nn.Sequential(
            nn.Linear(channels * self.k, hidden), nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU()
        )
        self.output = nn.Linear(hidden, labels)

    def encode(self, vectors: Tensor, ids: Tensor, lengths: Tensor) -> Tensor:
        values = self.blocks(self.first(functional.embedding(ids, vectors).transpose(1, 2)))
        encoded: Tensor = self.dense(k_max(values, self.k, 2).flatten(1))
        return encoded
