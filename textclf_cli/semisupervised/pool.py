"""Which texts are embedded when there are too many to embed them all."""

import numpy as np
from numpy.typing import NDArray

from textclf_cli.data.sources import shuffling_ranks
from textclf_cli.semisupervised.geometry import Rows

LEAST_TEXTS, MOST_TEXTS = 10_000, 20_000
TEXTS_A_LABEL = 100
LABELLED_MARK = 0xD6E8FEB86659FD93  # any odd number; 0, the hash of a text without wording, stays 0


def pool_size(label_count: int) -> int:
    """How many distinct texts are enough to learn from, and few enough to embed in minutes on a laptop."""
    return min(max(TEXTS_A_LABEL * label_count, LEAST_TEXTS), MOST_TEXTS)


def pool_ranks(hashes: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The pool is the texts of the lowest ranks. `hashes` are those of `source_hashes`.

    A rank depends on the text alone, not on the seed or the order of the rows, so every run finds its pool cached.
    """
    return shuffling_ranks(hashes, 0)


def pool_rows(hashes: NDArray[np.uint64], size: int) -> Rows:
    """The first row of each of at most `size` distinct texts, in order of rank."""
    return np.unique(pool_ranks(hashes), return_index=True)[1][:size]


def marked_as_labelled(wordings: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """A second hash of each wording, by which a model's sketch tells its labelled texts from those of its pool."""
    return wordings * np.uint64(LABELLED_MARK)
