"""Which training rows and which other texts, such as those of `--dev` or `--test`, have a source in common."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.data.near_duplicates import MEMORY_PARTS, read_collections, sources_of_originals
from textclf_cli.data.shingle_store import Hashes
from textclf_cli.data.sources import representatives
from textclf_cli.data.templates import recurring_wordings
from textclf_cli.data.text_store import take
from textclf_cli.data.training_sketch import seen_in_training, sketch_of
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
    """The first three describe the training rows. If one row of a source overlaps, all its rows do.

    Another text is no overlap if it fills in a template as the training rows often do: new traffic will too.
    """
    if not others:
        return Overlap(np.zeros(len(sources), bool), np.zeros(0, bool))
    rows = np.flatnonzero(representatives(sources, originals))
    room = memory // MEMORY_PARTS
    own_texts = take(texts, rows)
    hashes, shingled = read_collections([own_texts, others], room)
    own_hashes, other_hashes = np.split(hashes, [len(rows)])
    own_wordings, other_wordings = np.split(shingled.wordings, [len(rows)])
    recurring, _ = recurring_wordings(own_hashes, shingled.take(np.arange(len(rows))))
    ours, theirs = np.split(sources_of_originals(hashes, shingled), [len(rows)])

    # A short text in a long reply or footer shares too little of it for MinHash, so look for whole texts as passages.
    our_shared = np.isin(ours, theirs) | _holds_one_of(own_texts, other_wordings, recurring)
    their_shared = np.isin(theirs, ours) | _holds_one_of(others, own_wordings, recurring)
    # An augmented copy names its source by hash, and that source may be absent from the training rows.
    training = np.isin(sources, np.concatenate([sources[rows[our_shared]], other_hashes]))
    return Overlap(training, (their_shared | np.isin(other_hashes, sources)) & ~np.isin(other_wordings, recurring))


def _holds_one_of(texts: Sequence[Text], wordings: Hashes, recurring: Hashes) -> NDArray[np.bool_]:
    """For each text, whether it or a passage of it has one of the wordings, other than a template's."""
    return seen_in_training(sketch_of(wordings[~np.isin(wordings, recurring)], None), texts).mask
