"""Row weights for `--class-weight balanced`."""

import numpy as np
from numpy.typing import NDArray

from textclf_cli.records.labels import LabelRows


def balanced_weights(
    weights: NDArray[np.float64], labels: LabelRows, sources: NDArray[np.uint64]
) -> NDArray[np.float64]:
    """Scales the weights of single-label rows so that every label has the same total."""
    return np.asarray(weights / np.bincount(labels.ids, weights)[labels.ids])
