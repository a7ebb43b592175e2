"""Finds the rows that a model learned from. It does too well on those, so they must not be taken for new data."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from textclf_cli.data.training_sketch import seen_in_training
from textclf_cli.io.fields import Text

MOST_HIDDEN_SHARE = 0.1  # of the rows that are kept, which may be training rows that the sketch cannot point out
ENOUGH_ROWS, ENOUGH_SHARE = 200, 0.1  # either will do, of the rows that are kept


def learned_chances(sketch: bytes, texts: Sequence[Text]) -> NDArray[np.float64]:
    """For each text, the chance that the model with this sketch learned from it.

    That is 0 or 1, unless the sketch is only a sample. Then the texts that it does not point out share
    the rest of its estimate.
    """
    seen = seen_in_training(sketch, texts)
    found = int(seen.mask.sum())
    hidden = 0 if seen.complete else max(seen.share * len(texts) - found, 0)
    chance = min(hidden / max(len(texts) - found, 1), 0.999)  # 1 is for the texts that are known
    return np.where(seen.mask, 1.0, chance)


def can_leave_out(chances: NDArray[np.float64]) -> bool:
    """Whether leaving out the known training rows leaves enough rows, and nearly all of them new."""
    kept = chances[chances < 1]
    enough = len(kept) >= min(ENOUGH_ROWS, ENOUGH_SHARE * len(chances))
    return bool(enough and kept.mean() <= MOST_HIDDEN_SHARE)
