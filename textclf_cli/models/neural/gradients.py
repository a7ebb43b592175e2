"""What each token adds to a network's margin, by integrated gradients (Sundararajan, Taly and Yan 2017).

The baseline is a text whose embeddings are all zero. A network that is linear in its embeddings needs no
integral: gradient times input is exact.
"""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from textclf_cli.models.neural.device import without_cudnn
from textclf_cli.models.neural.network import Network, length_mask
from textclf_cli.models.neural.sequences import Sequences
from textclf_cli.models.neural.threads import COMPUTE_LOCK

FIRST_STEPS, MOST_STEPS = 8, 128  # of the integral
TOLERANCE = 0.02  # of the margin's distance from the base
GRADIENT_TOKENS = 1 << 14


class TokenWeights(NamedTuple):
    """Each text's margin is its base plus the weights of its tokens."""

    margins: NDArray[np.float32]
    bases: NDArray[np.float32]
    weights: NDArray[np.float32]  # of the tokens of all texts, end to end


def token_weights(
    network: Network, table: Tensor, sequences: Sequences, directions: NDArray[np.float32], most_steps: int = MOST_STEPS
) -> TokenWeights:
    """Attributes each text's margin, the dot product of the network's output and the text's row of `directions`."""
    margins = np.zeros(len(directions), np.float32)
    bases = np.zeros(len(directions), np.float32)
    weights = np.zeros(sequences.lengths.sum(), np.float32)
    padded = table.is_cuda or network.pads_on_cpu
    for rows in sequences.by_length(GRADIENT_TOKENS // 4, network.least_length, padded):
        with COMPUTE_LOCK:
            ids, lengths = sequences.batch(rows, network.least_length)
            path = ScaledBatch(network, table[ids].float(), lengths, torch.from_numpy(directions[rows]).to(ids.device))
            margins[rows], bases[rows], padded_weights = (part.cpu().numpy() for part in path.attribute(most_steps))
        positions = np.arange(ids.shape[1])
        in_text = positions < sequences.lengths[rows, None]
        places = sequences.starts[rows, None] + positions
        weights[places[in_text]] = padded_weights[in_text]
    return TokenWeights(margins=margins, bases=bases, weights=weights)


class ScaledBatch:
    """A batch of texts whose embeddings can be scaled, from 0 (the baseline) to 1 (the texts themselves)."""

    def __init__(self, network: Network, embedded: Tensor, lengths: Tensor, directions: Tensor) -> None:
        self.network = network
        self.embedded = embedded  # texts by positions by width
        self.lengths = lengths
        self.directions = directions

    def at(self, rows: Tensor, scales: Tensor) -> tuple[Tensor, Tensor]:
        """For pairs of a row and a scale: the margin, and each token's embedding times the gradient there."""
        margins, products = [], []
        _, positions, width = self.embedded.shape
        size = max(min(GRADIENT_TOKENS, self.network.batch_tokens) // positions, 1)
        # cuDNN's recurrent layers have gradients only in training mode.
        with torch.enable_grad(), without_cudnn():
            for some, scale in zip(rows.split(size), scales.split(size), strict=True):
                embedded, lengths = self.embedded[some], self.lengths[some]
                scaled = (embedded * scale[:, None, None]).requires_grad_()
                # Each position gets a vector of its own, so that repeated tokens get separate gradients.
                vectors = torch.cat([scaled.new_zeros(1, width), scaled.flatten(0, 1)])
                ids = torch.arange(1, len(vectors), device=scaled.device).view(len(some), positions)
                outputs = self.network(vectors, ids * length_mask(lengths, positions), lengths)
                margin = (outputs * self.directions[some]).sum(1)
                (gradient,) = torch.autograd.grad(margin.sum(), scaled)
                margins.append(margin.detach())
                products.append((gradient * embedded).sum(2))
        return torch.cat(margins), torch.cat(products)

    def attribute(self, most_steps: int) -> tuple[Tensor, Tensor, Tensor]:
        """The margin and the base of each text, and the weight of each of its positions."""
        rows = torch.arange(len(self.lengths), device=self.lengths.device)
        margins, weights = self.at(rows, self.embedded.new_ones(len(rows)))
        if self.network.exact:  # linear in the embeddings once pooling has chosen; the rest is biases
            return margins, margins - weights.sum(1), weights
        bases, _ = self.at(rows, self.embedded.new_zeros(len(rows)))
        allowed = (TOLERANCE * (margins - bases).abs()).clamp(min=1e-3)
        steps = FIRST_STEPS
        while len(rows) and steps <= most_steps:  # the midpoint rule, with more steps for texts that do not add up
            scales = (torch.arange(steps, device=rows.device) + 0.5) / steps
            _, products = self.at(rows.repeat_interleave(steps), scales.repeat(len(rows)))
            weights[rows] = products.view(len(rows), steps, -1).mean(1)
            too_far = (margins - bases - weights.sum(1)).abs() > allowed
            rows = rows[too_far[rows]]
            steps *= 2
        # The residual is small, unless the network jumps on the way, as k-max pooling makes it.
        # The tokens take it in proportion to their weights.
        residuals = margins - bases - weights.sum(1)
        proportions = weights.abs() / weights.abs().sum(1, keepdim=True).clamp(min=1e-30)
        return margins, bases, weights + proportions * residuals[:, None]
