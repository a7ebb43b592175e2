"""Which training rows and which other texts, such as those of `--dev` or `--test`, have a source in common."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.data.inputs import all_source_hashes
from textclf_cli.data.near_duplicates import MEMORY_PARTS, sources_of
from textclf_cli.data.sources import representatives
from textclf_cli.data.text_store import take
from textclf_cli.io.fields import Text


class Overlap(NamedTuple):
    training: NDArray[np.bool_]
    others: NDArray[np.bool_]


def find_overlap(
    texts: Sequence[Text],
    sources: NDArray[np.uint64],
    originals: NDArray[np.bool_],
    others: Sequence[Text],
    memory: int,
) -> Overlap:
    """The first three describe the training rows. If one row of a source overlaps, all its rows do."""
    if not others:
        return Overlap(np.zeros(len(sources), bool), np.zeros(0, bool))
    rows = np.flatnonzero(representatives(sources, originals))
    ours, theirs = sources_of(take(texts, rows), others, room=memory // MEMORY_PARTS)
    # An augmented copy names its source by hash, and that source may be absent from the training rows.
    other_hashes = all_source_hashes(others)
    shared_sources = np.concatenate([sources[rows[np.isin(ours, theirs)]], other_hashes])
    return Overlap(np.isin(sources, shared_sources), np.isin(theirs, ours) | np.isin(other_hashes, sources))
