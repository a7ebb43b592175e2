"""The options of every network, with their defaults and ranges. Importing them does not import torch."""

import string
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta
from msgspec.structs import force_setattr

from textclf_cli.core.units import parse_seconds
from textclf_cli.errors import UsageError
from textclf_cli.models.settings import PATH_SETTINGS, Settings, is_path

Size = Annotated[int, Meta(ge=1, le=8192)]
Small = Annotated[int, Meta(ge=1, le=32)]
Count = Annotated[int, Meta(ge=1, le=10**9)]
Length = Annotated[int, Meta(ge=1, le=100_000)]
Probability = Annotated[float, Meta(ge=0, lt=1)]
Positive = Annotated[float, Meta(gt=0, le=1e30)]
Direction = Literal["forward", "backward", "both"]

BOE_MAX_LENGTH, BOE_CONCAT_MAX_LENGTH = 10_000, 32
VDCNN_ALPHABET = string.ascii_lowercase + string.digits + string.punctuation + " "
VDCNN_BLOCKS = {9: (1, 1, 1, 1), 17: (2, 2, 2, 2), 29: (5, 5, 2, 2), 49: (8, 8, 5, 3)}  # by depth, for each stage


class LoopSettings(Settings, frozen=True):
    """The options of the training loop, which the encoder has too."""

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
        """The time budget, which is infinite if none was given."""
        return float("inf") if self.budget is None else parse_seconds(self.budget)


class NetworkSettings(LoopSettings, frozen=True):
    """The options of every network that has an embedding table of its own."""

    dim: Size = 128
    vectors: str | None = None
    vector_limit: Count | None = None
    freeze: bool = False
    min_count: Count | None = None
    max_length: Length = 400
    word_dropout: Probability = 0.1
    layer_dropout: Probability = 0.5

    def check(self, given: set[str]) -> None:
        if self.vectors:
            self.refuse(given & {"dim"}, "a run with --vectors")
        else:
            self.refuse(given & {"freeze", "vector_limit"}, "a run without --vectors")
        super().check(given)

    def fixed_alphabet(self) -> str | None:
        """The characters that make up the vocabulary, or None if it comes from the data."""
        return None


class BoeSettings(NetworkSettings, frozen=True):
    pooling: Literal["mean", "sum", "tfidf", "concat"] = "mean"
    max_length: Length | None = None  # type: ignore[assignment]
    learning_rate: Positive = 0.02
    word_dropout: Probability = 0.2
    layer_dropout: Probability = 0.1

    def __post_init__(self) -> None:
        if self.max_length is None:
            force_setattr(self, "max_length", BOE_CONCAT_MAX_LENGTH if self.pooling == "concat" else BOE_MAX_LENGTH)


class RnnSettings(NetworkSettings, frozen=True):
    cell: Literal["lstm", "gru", "vanilla"] = "lstm"
    hidden: Size = 128
    layers: Small | None = None
    directions: Annotated[tuple[Direction, ...], Meta(min_length=1, max_length=32)] = ("both",)
    merge: Literal["concat", "sum"] = "concat"
    learning_rate: Positive = 0.002

    def check(self, given: set[str]) -> None:
        super().check(given)
        if self.layers and len(self.directions) not in (1, self.layers):
            raise UsageError("--directions needs one value for all layers, or one for each of --layers")
        if "both" not in self.directions:
            self.refuse(given & {"merge"}, "layers with one direction")

    def layer_directions(self) -> tuple[Direction, ...]:
        """One direction for each layer."""
        if len(self.directions) == 1:
            return self.directions * (self.layers or 1)
        return self.directions


class CnnSettings(NetworkSettings, frozen=True):
    widths: Annotated[tuple[Small, ...], Meta(min_length=1, max_length=16)] = (3, 4, 5)
    filters: Size = 100
    pooling: Literal["max", "mean", "kmax"] = "max"
    k: Small = 3
    blocks: Small = 1
    pool_size: Small = 2
    pool_stride: Small = 2

    def check(self, given: set[str]) -> None:
        super().check(given)
        if self.pooling != "kmax":
            self.refuse(given & {"k"}, f"--pooling {self.pooling}")
        if self.blocks == 1:
            self.refuse(given & {"pool_size", "pool_stride"}, "one block")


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
    word_dropout: Probability = 0.03
    layer_dropout: Probability = 0.1

    def check(self, given: set[str]) -> None:
        super().check(given)
        if self.alphabet == "fixed":
            self.refuse(given & {"min_count"}, "--alphabet fixed")
        if self.depth not in VDCNN_BLOCKS:
            raise UsageError("--depth is 9, 17, 29 or 49")
        shortest = 8 * max(self.k, 2)
        if self.max_length < shortest:
            raise UsageError(f"--max-length must be at least {shortest}: it is halved three times before --k are kept")

    def fixed_alphabet(self) -> str | None:
        return VDCNN_ALPHABET if self.alphabet == "fixed" else None


class RbfSettings(NetworkSettings, frozen=True):
    """What a trained RBF-kernel SVM saves. The options that train it are those of `--arch svm`."""

    kernel: str = "rbf"
    gamma: Positive = 1
    landmarks: Count = 1
    max_length: Length = 10_000


def saved_settings(settings: Settings) -> dict[str, Any]:
    """The settings as JSON values for a model file, without any that names a file or a folder."""
    shown: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(settings))
    return {name: value for name, value in shown.items() if name not in PATH_SETTINGS and not is_path(name, value)}
