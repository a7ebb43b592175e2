"""`--arch rnn`: stacked recurrent layers, each reading forward, backward or both ways."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from textclf_cli.models.neural.network import Network
from textclf_cli.models.neural.settings import RnnSettings

CELLS = {"lstm": nn.LSTM, "gru": nn.GRU, "vanilla": nn.RNN}


class Recurrent(Network):
    """A stacked LSTM, GRU or Elman RNN.

    Every cell reads left to right, with the padding last, so that no state in use has seen any.
    To read backward, each text is reversed within its own length. Packed sequences would be slower.
    """

    batch_tokens = 4096
    embedding_rate = 10

    def __init__(self, settings: RnnSettings, labels: int) -> None:
        super().__init__(settings)
        self.summed = settings.merge == "sum"
        self.layers = nn.ModuleList()
        size = settings.dim
        for direction in settings.layer_directions():
            ways = ("forward", "backward") if direction == "both" else (direction,)
            self.layers.append(nn.ModuleDict({f"{way}s": _cell(settings, size) for way in ways}))
            size = settings.hidden * (1 if self.summed else len(ways))
        self.output = nn.Linear(size, labels)

    def encode(self, vectors: Tensor, ids: Tensor, lengths: Tensor) -> Tensor:
        positions = torch.arange(ids.shape[1], device=ids.device)[:, None]
        texts = torch.arange(len(ids), device=ids.device)
        mirror = ((lengths - 1 - positions) % len(positions), texts)  # an index that reverses each text
        inputs = functional.embedding(ids.T, vectors)  # positions first, as the cells want
        for index, layer in enumerate(self.layers):
            states = {}
            for way, cell in layer.items():  # type: ignore[operator]
                states[way] = _states(cell, inputs[mirror] if way == "backwards" else inputs)
            if index < len(self.layers) - 1:
                in_order = [state[mirror] if way == "backwards" else state for way, state in states.items()]
                inputs = self.dropout(self._merged(in_order))
        return self._merged([state[lengths - 1, texts] for state in states.values()])

    def _merged(self, states: list[Tensor]) -> Tensor:
        return torch.stack(states).sum(0) if self.summed else torch.cat(states, -1)


def _states(cell: nn.RNNBase, inputs: Tensor) -> Tensor:
    """A cell's state at each position. On a GPU it runs in float32, whatever the precision of the rest.

    CUDA's autocast gives cuDNN's cells float16 even when asked for bfloat16, and small gradients would round to zero.
    """
    with torch.autocast("cuda", enabled=False):
        states: Tensor = cell(inputs)[0]
    return states


def _cell(settings: RnnSettings, size: int) -> Any:
    """A new cell that starts out remembering: its forget or update gate is open, or it is near the identity."""
    hidden = settings.hidden
    cell = CELLS[settings.cell](size, hidden)
    with torch.no_grad():
        if settings.cell == "vanilla":
            cell.weight_hh_l0.copy_(0.9 * torch.eye(hidden))
        else:
            cell.bias_hh_l0[hidden : 2 * hidden] = torch.linspace(0, 4, hidden)
    return cell
