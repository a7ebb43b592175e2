"""How an encoder's vector for each piece becomes one vector for a text, as plain data. pooler.py runs it."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Mode = Literal["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]
ACTIVATIONS = ("Identity", "Tanh", "ReLU", "GELU", "SiLU", "Sigmoid")  # as torch.nn names them


class Dense(Struct, frozen=True, tag="dense"):
    """A linear layer and its activation. Its sizes are those of its weights."""

    activation: str


class Normalize(Struct, frozen=True, tag="normalize"):
    """Scales a vector to unit length."""


class Pooling(Struct, frozen=True):
    """How an encoder was trained to be read. The default is for one that does not say."""

    modes: Annotated[tuple[Mode, ...], Meta(min_length=1, max_length=6)] = ("mean",)  # their results lie side by side
    layers: tuple[Dense | Normalize, ...] = ()  # applied to that in turn
    prompt: str = ""  # goes before every text
    include_prompt: bool = True  # whether its pieces are pooled too
