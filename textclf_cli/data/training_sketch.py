"""A model's record of the texts that it learned from, so that such rows are never taken for new ones.

The record is a bottom-k sketch: the lowest 32-bit hashes of the texts' wordings (see shingles.py). No number enters
them, so the record cannot confirm a guess at a PIN or a card number.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.data.inputs import all_source_hashes
from textclf_cli.data.shingles import wording_hashes
from textclf_cli.io.fields import Text

MOST_HASHES = 200_000
MODEL_BYTES_FOR_A_HASH = 200  # so the sketch takes a fiftieth of --max-size at most
HIGHEST = 2**32 - 1
# A sketch is this mark, the ceiling up to which it has every hash, and the hashes in ascending order.
# A sketch without the mark has only hashes, of whole texts. Those ascend too, so they never spell the mark.
MARK = b"\xff\xff\xff\xffword"
MOST_UNMARKED_HASHES = 4096


class Seen(NamedTuple):
    mask: NDArray[np.bool_]  # for each text, whether the model is known to have learned from it
    share: float  # of all the texts that it learned from; an estimate unless `complete`
    complete: bool  # if not, the sketch is a sample, and `mask` has only some of those texts


def sketch_of(wordings: NDArray[np.uint64], max_size: int | None) -> bytes:
    """The record of the training texts with these wording hashes."""
    hashes = np.sort(_shortened(wordings[wordings != 0]))
    hashes = hashes[np.diff(hashes, prepend=-1) != 0]
    room = MOST_HASHES if max_size is None else min(MOST_HASHES, max_size // MODEL_BYTES_FOR_A_HASH)
    ceiling = HIGHEST if len(hashes) <= room else max(int(hashes[room]) - 1, 0)
    return b"".join([MARK, np.array([ceiling], "<u4").tobytes(), hashes[:room].tobytes()])


def seen_in_training(sketch: bytes, texts: Sequence[Text]) -> Seen:
    """Which texts the model with this sketch learned from, give or take reply marks, numbers and punctuation."""
    return seen_by_hash(sketch, wording_hashes(texts) if holds_wordings(sketch) else all_source_hashes(texts))


def holds_wordings(sketch: bytes) -> bool:
    """If not, the sketch holds the hashes of whole texts."""
    return sketch.startswith(MARK) and len(sketch) >= len(MARK) + 4


def seen_by_hash(sketch: bytes, hashes: NDArray[np.uint64]) -> Seen:
    """`seen_in_training`, given the kind of hashes that the sketch holds."""
    values = np.frombuffer(sketch, "<u4", len(sketch) // 4)
    ceiling, known = (int(values[2]), values[3:]) if holds_wordings(sketch) else (_unmarked_ceiling(values), values)
    short = _shortened(hashes)
    worded = hashes != 0  # other texts are in no sketch, so they must not crowd the sample
    mask = worded & (np.searchsorted(known, short, "right") > np.searchsorted(known, short, "left"))
    sampled = worded & (short <= ceiling)
    share = float(mask[sampled].mean() * worded.mean()) if sampled.any() else 0.0
    return Seen(mask, share, ceiling == HIGHEST)


def _shortened(hashes: NDArray[np.uint64]) -> NDArray[np.uint32]:
    return (hashes >> np.uint64(32)).astype("<u4")


def _unmarked_ceiling(known: NDArray[np.uint32]) -> int:
    """Such a sketch does not say whether it was cut short. One that was not reaches almost to the highest hash."""
    highest = int(known.max(initial=0))
    is_whole = 0 < len(known) < MOST_UNMARKED_HASHES and (highest / HIGHEST) ** len(known) > 0.001
    return HIGHEST if is_whole else highest
