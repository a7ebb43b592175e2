"""The records that `pick` keeps back for a fair sample.

Rounds of `pick` use up the hard records, so what they leave is easier than real traffic. They therefore pass over
a fifth of the texts, chosen by hash alone, and a later random sample is drawn from those.
"""

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Mask
from textclf_cli.core.csr import positions_in_rows
from textclf_cli.data.sources import shuffling_ranks

RESERVED_FRACTION = 0.2
SEED = 19  # not that of --seed, which may differ between rounds
COPY_STEP = np.uint64(0x9E3779B97F4A7C15)


def is_reserved(wordings: NDArray[np.uint64]) -> Mask:
    """For each text, whether it is kept back."""
    return np.asarray(shuffling_ranks(wordings, SEED) < np.uint64(RESERVED_FRACTION * 2**64))


def reserved_rows(wordings: NDArray[np.uint64]) -> Mask:
    """A fifth of the rows. Each copy of a text has its own chance, so that a common text keeps its fraction.

    The first copy is among them if the text `is_reserved`.
    """
    order = np.argsort(wordings, kind="stable")
    copy_numbers = np.empty(len(wordings), np.uint64)
    copy_numbers[order] = positions_in_rows(np.unique(wordings, return_counts=True)[1])
    return is_reserved(wordings + copy_numbers * COPY_STEP)
