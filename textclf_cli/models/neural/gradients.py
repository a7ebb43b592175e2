"""What each token adds to a network's margin, by the gradient at its embedding."""

import numpy as np
import torch
from torch import Tensor

from textclf_cli.models.neural.network import Network, within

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
        size = max(GRADIENT_TOKENS // self.embedded.shape[1], 1)
        # cuDNN's recurrent layers have gradients only in training mode.
        with torch.enable_grad(), torch.backends.cudnn.flags(enabled=False):
            for some, fade in zip(rows.split(size), fades.split(size), strict=True):
                embedded, lengths = self.embedded[some], self.lengths[some]
                faded = (embedded * fade[:, None, None]).requires_grad_()
                places = torch.arange(1, faded.shape[0] * faded.shape[1] + 1, device=faded.device).view(faded.shape[:2])
                vectors = torch.cat([faded.new_zeros(1, faded.shape[2]), faded.flatten(0, 1)])
                scores = self.network(vectors, places * within(lengths, faded.shape[1]), lengths)
                margins.append((scores * self.directions[some]).sum(1))
                products.append((torch.autograd.grad(margins[-1].sum(), faded)[0] * embedded).sum(2))
        return torch.cat(margins).detach(), torch.cat(products)

    def attribute(self) -> tuple[Tensor, Tensor]:
        """The base of each text, and the weight of each token."""
        rows = torch.arange(len(self.lengths), device=self.lengths.device)
        margins, weights = self.at(rows, self.embedded.new_ones(len(rows)))
        if self.network.exact:  # linear in the embeddings once pooling has chosen; the rest is biases
            return margins - weights.sum(1), weights
        bases = self.at(rows, self.embedded.new_zeros(len(rows)))[0]
        allowed = (TOLERANCE * (margins - bases).abs()).clamp(min=1e-3)
        steps = FIRST_STEPS
        while len(rows) and steps <= MOST_STEPS:  # integrated gradients (Sundararajan et al. 2017), by midpoints
            fades = (torch.arange(steps, device=rows.device) + 0.5) / steps
            products = self.at(rows.repeat_interleave(steps), fades.repeat(len(rows)))[1]
            weights[rows] = products.view(len(rows), steps, -1).mean(1)
            rows = rows[((margins - bases - weights.sum(1)).abs() > allowed)[rows]]
            steps *= 2
        # What is left is small, unless the network jumps on the way, as k-max pooling makes it. Share it out.
        shares = weights.abs() / weights.abs().sum(1, keepdim=True).clamp(min=1e-30)
        return bases, weights + shares * (margins - bases - weights.sum(1))[:, None]


def directions(chosen: np.ndarray, other: np.ndarray, labels: int) -> np.ndarray:
    """Rows by labels: 1 for the label explained, -1 for any that it is set against."""
    ids = np.arange(labels)
    return np.asarray((ids == chosen[:, None]).astype(np.float32) - (ids == other[:, None]))
