"""The linear layer from an encoder's vectors to scores, in NumPy."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from textclf_cli.core.arrays import Floats, Rows
from textclf_cli.errors import ModelError
from textclf_cli.models.tensors import Tensors, checked


class LinearHead(NamedTuple):
    """Scores are `(vectors - centre) / spread @ weight.T + bias`.

    An encoder's vectors crowd into a narrow cone, which is why they are standardised first.
    """

    weight: Floats  # labels by width
    bias: Floats  # one for each label
    centre: Floats  # one for each dimension
    spread: Floats  # a single number

    @classmethod
    def of(cls, weight: ArrayLike, bias: ArrayLike = 0, centre: ArrayLike = 0, spread: float = 1) -> "LinearHead":
        """A head from arrays of any type. By default it has no bias, and takes vectors as they are."""
        weight = np.array(weight, np.float32, order="C")
        labels, width = weight.shape
        return cls(
            weight=weight,
            bias=np.full(labels, bias, np.float32),
            centre=np.full(width, centre, np.float32),
            spread=np.full(1, spread, np.float32),
        )

    @classmethod
    def saved_in(cls, tensors: Tensors, labels: int, width: int) -> "LinearHead":
        """The head among a model's tensors. Raises ModelError unless it is sound and of this size."""
        head = cls(
            weight=checked(tensors, "head/weight", np.float32, labels, width).copy(),
            bias=checked(tensors, "head/bias", np.float32, labels).copy(),
            centre=checked(tensors, "head/centre", np.float32, width).copy(),
            spread=checked(tensors, "head/spread", np.float32, 1).copy(),
        )
        if head.spread[0] <= 0:
            raise ModelError("its head is inconsistent")
        return head

    def tensors(self) -> Tensors:
        return {f"head/{name}": value for name, value in self._asdict().items()}

    def scores(self, vectors: Floats) -> Floats:
        """A row of scores for each vector. Unlike a BLAS product, einsum rounds a row alike in any batch."""
        standardised = (vectors - self.centre) / self.spread
        return np.asarray(np.einsum("tw,lw->tl", standardised, self.weight) + self.bias, np.float32)

    def margin_planes(self, chosen: Rows, other: Rows) -> tuple[Floats, Floats]:
        """For each text, the direction and the intercept for which its margin is `vector @ direction + intercept`.

        The margin is the score of `chosen`, less that of `other` unless that is -1.
        """
        has_other = other >= 0
        directions = (self.weight[chosen] - self.weight[other] * has_other[:, None]) / self.spread
        intercepts = self.bias[chosen] - self.bias[other] * has_other - (directions * self.centre).sum(axis=1)
        return directions, intercepts
