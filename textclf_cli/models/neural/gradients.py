"""What each token adds to a network's margin, by the gradient at its embedding."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from textclf_cli.core.arrays import Rows
from textclf_cli.models.neural.device import without_cudnn
from textclf_cli.models.neural.network import Network, within
from textclf_cli.models.neural.sequences import Sequences

FIRST_STEPS, MOST_STEPS = 8, 128
TOLERANCE = 0.02  # of the margin's distance from the base
GRADIENT_TOKENS = 1 << 14


class Margins:
    """The margins of a batch of texts, as a function of how far their embeddings are faded in from zero."""

    def __init__(self, network: Network, embedded: Tensor, lengths: Tensor, directions: Tensor) -> None:
        self.network, self.embedded, self.lengths, self.directions = network, embedded, lengths, directions

    def at(self, rows: Tensor, fades: Tensor) -> tuple[Tensor, Tensor]:
        """For pairs of a row and a fade: the margin, and each token's embedding times the gradient there."""
        margins, products = [], []
        size = max(min(GRADIENT_TOKENS, self.network.batch_tokens) // self.embedded.shape[1], 1)
        # cuDNN's recurrent layers have gradients only in training mode.
        with torch.enable_grad(), without_cudnn():
            for some, fade in zip(rows.split(size), fades.split(size), strict=True):
                embedded, lengths = self.embedded[some], self.lengths[some]
                faded = (embedded * fade[:, None, None]).requires_grad_()
                places = torch.arange(1, faded.shape[0] * faded.shape[1] + 1, device=faded.device).view(faded.shape[:2])
                vectors = torch.cat([faded.new_zeros(1, faded.shape[2]), faded.flatten(0, 1)])
                scores = self.network(vectors, places * within(lengths, faded.shape[1]), lengths)
                margins.append((scores * self.directions[some]).sum(1))
                products.append((torch.autograd.grad(margins[-1].sum(), faded)[0] * embedded).sum(2))
        return torch.cat(margins).detach(), torch.cat(products)

    def attribute(self, most_steps: int) -> tuple[Tensor, Tensor]:
        """The base of each text, and the weight of each token."""
        rows = torch.arange(len(self.lengths), device=self.lengths.device)
        margins, weights = self.at(rows, self.embedded.new_ones(len(rows)))
        if self.network.exact:  # linear in the embeddings once pooling has chosen; the rest is biases
            return margins - weights.sum(1), weights
        bases = self.at(rows, self.embedded.new_zeros(len(rows)))[0]
        allowed = (TOLERANCE * (margins - bases).abs()).clamp(min=1e-3)
        steps = FIRST_STEPS
        while len(rows) and steps <= most_steps:  # integrated gradients (Sundararajan et al. 2017), by midpoints
            fades = (torch.arange(steps, device=rows.device) + 0.5) / steps
            products = self.at(rows.repeat_interleave(steps), fades.repeat(len(rows)))[1]
            weights[rows] = products.view(len(rows), steps, -1).mean(1)
            rows = rows[((margins - bases - weights.sum(1)).abs() > allowed)[rows]]
            steps *= 2
        # What is left is small, unless the network jumps on the way, as k-max pooling makes it. Share it out.
        shares = weights.abs() / weights.abs().sum(1, keepdim=True).clamp(min=1e-30)
        return bases, weights + shares * (margins - bases - weights.sum(1))[:, None]


def token_weights(
    network: Network,
    table: Tensor,
    sequences: Sequences,
    chosen: Rows,
    other: Rows,
    labels: int,
    most_steps: int = MOST_STEPS,
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The base of each text, and the weights of all tokens end to end, for `chosen` against any `other`."""
    starts, bases = np.cumsum(sequences.lengths) - sequences.lengths, np.zeros(len(chosen), np.float32)
    weights, every = np.zeros(sequences.lengths.sum(), np.float32), np.arange(labels)
    for rows in sequences.by_length(GRADIENT_TOKENS // 4, network.least_length, table.is_cuda or network.pads_on_cpu):
        ids, lengths = sequences.batch(rows, network.least_length)
        signs = (every == chosen[rows, None]).astype(np.float32) - (every == other[rows, None])
        margins = Margins(network, table[ids].float(), lengths, torch.from_numpy(signs).to(ids.device))
        bases[rows], found = (part.cpu().numpy() for part in margins.attribute(most_steps))
        real = np.arange(ids.shape[1]) < sequences.lengths[rows, None]
        weights[(starts[rows, None] + np.arange(ids.shape[1]))[real]] = found[real]
    return bases, weights
