"""What each of fastText's losses makes of the output layer's logits.

The scores are such that a plain softmax of them, or for `ova` and `ns` a sigmoid, gives fastText's probabilities.
"""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Floats, Rows
from textclf_cli.models.fasttext.output_kernel import leaf_log_probabilities
from textclf_cli.models.fasttext.settings import Loss

MULTI_LABEL_LOSSES = ("ova", "ns")
SIGMOID_RANGE, SIGMOID_STEPS_A_UNIT = 8, 32  # of fastText's table


class Head(Protocol):
    """The output layer of one of fastText's losses: it turns logits into a score for each label."""

    method: str  # of attribution
    outputs: int  # the number of logits that it needs

    def output_rows(self, matrix: Floats) -> Floats:
        """A row for each logit, from fastText's output matrix."""

    def scores(self, logits: Floats) -> Floats: ...

    def slopes(self, logits: Floats, chosen: Rows, other: Rows) -> NDArray[np.float64]:
        """What a unit of each logit adds to each text's margin, on average as the logits grow from 0."""


def make_head(loss: Loss, label_counts: NDArray[np.int64]) -> Head:
    if loss in MULTI_LABEL_LOSSES:
        return Sigmoids(len(label_counts))
    if loss == "hs":
        return HierarchicalSoftmax(label_counts)
    return TwoLabelSoftmax() if len(label_counts) == 2 else Softmax(len(label_counts))


class Softmax:
    """fastText's `softmax` loss, whose logits are the scores."""

    method = "exact"

    def __init__(self, labels: int) -> None:
        self.outputs = labels

    def output_rows(self, matrix: Floats) -> Floats:
        return matrix

    def scores(self, logits: Floats) -> Floats:
        return logits

    def slopes(self, logits: Floats, chosen: Rows, other: Rows) -> NDArray[np.float64]:
        labels = np.arange(self.outputs)
        return np.asarray((labels == chosen[:, None]).astype(float) - (labels == other[:, None]))


class TwoLabelSoftmax:
    """A softmax over two labels. Only the difference of their logits matters, so one logit is enough."""

    method = "exact"
    outputs = 1

    def output_rows(self, matrix: Floats) -> Floats:
        return np.asarray((matrix[:1] - matrix[1:]) / 2, np.float32)

    def scores(self, logits: Floats) -> Floats:
        return np.hstack([logits, -logits])

    def slopes(self, logits: Floats, chosen: Rows, other: Rows) -> NDArray[np.float64]:
        signs = np.array([1.0, -1.0, 0.0])  # the last is for an `other` of -1
        return np.asarray(signs[chosen] - signs[other])[:, None]


class Sigmoids(Softmax):
    """fastText looks the sigmoid up in a table, which moves a probability by up to 0.008. So logits are rounded down.

    Beyond the table fastText gives 0 or 1. The true sigmoid is within 0.0004 of that, and still ranks texts.
    """

    def scores(self, logits: Floats) -> Floats:
        stepped = np.floor((logits + SIGMOID_RANGE) * SIGMOID_STEPS_A_UNIT) / SIGMOID_STEPS_A_UNIT - SIGMOID_RANGE
        return np.where(np.abs(logits) <= SIGMOID_RANGE, stepped, logits)


class HierarchicalSoftmax:
    """Labels are the leaves of a Huffman tree. Each inner node has a logit, the log-odds of its right branch."""

    method = "integrated_gradients"

    def __init__(self, label_counts: NDArray[np.int64]) -> None:
        self.outputs = len(label_counts) - 1
        self.children = huffman_tree(label_counts.tolist())
        # For each node, the inner node above it (-1 for the root), and 1 if it is the right child or else -1.
        self.parents = np.full(2 * self.outputs + 1, -1)
        self.sides = np.ones(2 * self.outputs + 1)
        self.parents[self.children] = np.arange(self.outputs)[:, None]
        self.sides[self.children[:, 0]] = -1

    def output_rows(self, matrix: Floats) -> Floats:
        return matrix[:-1]

    def scores(self, logits: Floats) -> Floats:
        costs = np.log(1 + np.exp(-np.abs(logits)))
        scores: Floats = leaf_log_probabilities(logits, costs, self.children)
        return scores

    def slopes(self, logits: Floats, chosen: Rows, other: Rows) -> NDArray[np.float64]:
        return self._path_slopes(logits, chosen) - self._path_slopes(logits, other)

    def _path_slopes(self, logits: Floats, labels: Rows) -> NDArray[np.float64]:
        """Each branch adds a log-sigmoid of one logit, so its integrated gradient is just the slope of a chord."""
        slopes = np.zeros(logits.shape)
        texts = np.flatnonzero(labels >= 0)
        nodes = labels[texts]
        while len(texts):
            parents, sides = self.parents[nodes], self.sides[nodes]
            towards = sides * logits[texts, parents]
            gains = np.log(2) - np.logaddexp(0, -towards)
            chords = np.divide(gains, towards, out=np.full(len(texts), 0.5), where=np.abs(towards) > 1e-6)
            slopes[texts, parents] = sides * chords
            below_root = parents < self.outputs - 1
            texts, nodes = texts[below_root], parents[below_root] + self.outputs + 1
        return slopes


def huffman_tree(label_counts: list[int]) -> NDArray[np.int32]:
    """The left and right child of each inner node. Labels come commonest first, and are numbered before the nodes.

    As in fastText, an inner node goes before a label of the same count.
    """
    counts = list(label_counts)
    next_leaf, next_node = len(counts) - 1, len(counts)
    children = []
    for _ in range(len(label_counts) - 1):
        pair = []
        for _ in range(2):
            if next_leaf >= 0 and (next_node == len(counts) or counts[next_leaf] < counts[next_node]):
                pair.append(next_leaf)
                next_leaf -= 1
            else:
                pair.append(next_node)
                next_node += 1
        children.append(pair)
        counts.append(counts[pair[0]] + counts[pair[1]])
    return np.array(children, np.int32).reshape(-1, 2)
