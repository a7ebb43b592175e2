"""Finds the rows that a model learned from. It does too well on those, so they must not be taken for new data."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from textclf_cli.data.sources import AUGMENTED, copied_source
from textclf_cli.data.training_sketch import Compared, seen_in_training, sources_seen
from textclf_cli.io.batch import Batch
from textclf_cli.io.fields import Text

MOST_HIDDEN_SHARE = 0.1  # of the rows that are kept, which may be training rows that the sketch cannot point out
ENOUGH_ROWS, ENOUGH_SHARE = 200, 0.1  # either will do, of the rows that are kept
LEAST_SHARE = 0.05  # with less, those are likely to be training rows too, changed past recognition
Sources = NDArray[np.uint64]


def learned_chances(
    sketch: bytes, texts: Sequence[Text], sources: Sources | None = None, compared: Compared | None = None
) -> NDArray[np.float64]:
    """For each text, the chance that the model with this sketch learned from it, or from what it is a copy of.

    That is 0 or 1, unless the sketch is only a sample. Then the texts that it does not point out share
    the rest of its estimate. `compared` is as for `seen_in_training`.
    """
    mask, share, complete = seen_in_training(sketch, texts, compared)
    if sources is not None and sources.any():
        copied = sources_seen(sketch, sources)
        mask, share = mask | copied.mask, max(share, copied.share)
    found = int(mask.sum())
    hidden = 0 if complete else max(share * len(texts) - found, 0)
    chance = min(hidden / max(len(texts) - found, 1), 0.999)  # 1 is for the texts that are known
    return np.where(mask, 1.0, chance)


def copied_sources(batch: Batch) -> Sources:
    """For each row of the batch, what `copied_source` gives, or zeros."""
    if not batch.may_have(AUGMENTED):
        return np.zeros((batch.size, 2), np.uint64)
    return np.array([copied_source(record) or (0, 0) for record in batch.records], np.uint64).reshape(-1, 2)


def can_leave_out(chances: NDArray[np.float64]) -> bool:
    """Whether leaving out the known training rows leaves enough rows, and nearly all of them new."""
    kept = chances[chances < 1]
    enough = len(kept) >= min(ENOUGH_ROWS, ENOUGH_SHARE * len(chances))
    enough &= len(kept) >= LEAST_SHARE * len(chances)
    return bool(enough and kept.mean() <= MOST_HIDDEN_SHARE)
