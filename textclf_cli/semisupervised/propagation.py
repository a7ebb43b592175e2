"""Label propagation: each row's probabilities are mixed with those of its nearest neighbours."""

import numpy as np

from textclf_cli.core.arrays import Floats
from textclf_cli.semisupervised.geometry import Rows, nearest_neighbours, neighbour_mean, principal_components, unit

MOST_NEIGHBOURS = 14
ROWS_A_NEIGHBOUR = 5  # of a typical label
LOGIT_WEIGHT = 0.85  # of the similarity between two rows; the rest is that of their vectors
GRAPH_WIDTH = 128  # dimensions in which neighbours are sought
NEIGHBOUR_WEIGHT = 0.9  # of a row's probabilities, at each step
STEPS = 8


def neighbour_count(answers: Rows, label_count: int) -> int:
    """Few enough that a typical label's rows find them among themselves. 0 if the pool is too small to learn from."""
    sizes = np.bincount(answers, minlength=label_count)
    return min(int(np.median(sizes)) // ROWS_A_NEIGHBOUR, MOST_NEIGHBOURS)


def neighbour_graph(directions: Floats, logits: Floats, count: int) -> Rows:
    """Each row's nearest neighbours, by the model's logits as well as the encoder's unit vectors.

    By the vectors alone, many neighbours share only their wording. The logits stress what tells the labels apart.
    """
    centred_logits = unit(logits - logits.mean(axis=1, keepdims=True))
    joined = np.hstack([LOGIT_WEIGHT**0.5 * centred_logits, (1 - LOGIT_WEIGHT) ** 0.5 * directions])
    return nearest_neighbours(unit(principal_components(joined, GRAPH_WIDTH)), count)


def propagate(start: Floats, neighbours: Rows, fixed: Rows) -> Floats:
    """Spreads the probabilities in `start` over the graph. The rows in `fixed` keep theirs."""
    current = start
    for _ in range(STEPS):
        current = (1 - NEIGHBOUR_WEIGHT) * start + NEIGHBOUR_WEIGHT * neighbour_mean(current, neighbours)
        current[fixed] = start[fixed]
    return current
