"""Runs a Pooling in torch: from an encoder's vector for each piece to one vector for a text."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from textclf_cli.errors import ModelError
from textclf_cli.models.encoder.pooling import ACTIVATIONS, Dense, Mode, Pooling
from textclf_cli.models.neural.device import autocast
from textclf_cli.models.neural.network import length_mask
from textclf_cli.models.tensors import Tensors


class Pooler(nn.Module):
    """Runs a Pooling. `weights` has "N.weight", and maybe "N.bias", if its layer N is dense."""

    def __init__(self, pooling: Pooling, weights: Tensors, prompt_length: int) -> None:
        super().__init__()
        self.pooling = pooling
        self.skipped = 0 if pooling.include_prompt else prompt_length
        self.linears = nn.ModuleDict()
        for number, layer in enumerate(pooling.layers):
            if isinstance(layer, Dense):
                if layer.activation not in ACTIVATIONS:
                    raise ModelError("a dense layer has an unknown activation")
                self.linears[str(number)] = _linear(weights, number)

    def forward(self, states: Tensor, lengths: Tensor) -> Tensor:
        """`states` is texts by positions by width. Each result has unit length."""
        starts = (lengths - 1).clamp(max=self.skipped)  # an empty text still has a position to pool
        with autocast(states.device, "fp32"):
            vectors = torch.cat([_pooled(mode, states, starts, lengths) for mode in self.pooling.modes], 1)
            for number, layer in enumerate(self.pooling.layers):
                if isinstance(layer, Dense):
                    vectors = getattr(nn, layer.activation)()(self.linears[str(number)](vectors))
                else:
                    vectors = functional.normalize(vectors)
            return functional.normalize(vectors)


def _linear(weights: Tensors, number: int) -> nn.Linear:
    state = {
        name: torch.tensor(weights[f"{number}.{name}"], dtype=torch.float32)
        for name in ("weight", "bias")
        if f"{number}.{name}" in weights
    }
    if "weight" not in state:
        raise ModelError("a dense layer has no weights")
    outputs, inputs = state["weight"].shape
    linear = nn.Linear(inputs, outputs, bias="bias" in state, device="meta")
    linear.load_state_dict(state, assign=True)
    return linear


def _pooled(mode: Mode, states: Tensor, starts: Tensor, ends: Tensor) -> Tensor:
    """One vector for each text, from its positions from `starts` up to `ends`."""
    texts = torch.arange(len(states), device=states.device)
    positions = states.shape[1]
    if mode == "cls":
        return states[texts, starts]
    if mode == "lasttoken":
        return states[texts, ends - 1]
    used = (length_mask(ends, positions) & ~length_mask(starts, positions))[..., None]
    if mode == "max":
        return states.masked_fill(~used, -torch.inf).amax(1)
    weights = used.float()
    if mode == "weightedmean":  # later pieces have seen more of the text
        weights = weights * torch.arange(1, positions + 1, device=states.device)[:, None]
    total = weights.sum(1)
    return (states * weights).sum(1) / (total.sqrt() if mode == "mean_sqrt_len_tokens" else total)
