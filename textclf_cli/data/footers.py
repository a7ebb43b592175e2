"""Finds the short footers that a collection's texts share, and the texts that are the same without them.

It needs no list of phrases, so it serves any language and any firm's sign-off. MinHash sees past longer footers.
"""

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Rows
from textclf_cli.data.shingle_store import MOST_SHINGLES, TEXTS_AT_ONCE, Hashes, Shingled, most_sharing

MOST_WITH_AN_ENDING = 200  # however many texts there are, an ending that more have is a footer
LONGEST_FOOTER = 8  # shingles
STRADDLING = 2  # shingles that have words of both the body and the footer
SHORTEST_BODY = 2  # shingles, which is four words
CHAINER = np.uint64(0xA0761D6478BD642F)


def without_footers(texts: Shingled) -> Hashes:
    """A key for each of these distinct wordings, equal for those that differ only by a footer."""
    sizes = texts.ends - texts.starts
    short = np.flatnonzero((sizes >= SHORTEST_BODY) & (sizes <= MOST_SHINGLES))
    footers = _footer_sizes(texts.take(short), most_sharing(len(sizes), MOST_WITH_AN_ENDING))
    if not footers.any():
        return texts.wordings
    whole, body_sizes = texts.take(short), sizes[short] - footers - STRADDLING
    has_footer = (footers > 0) & (body_sizes >= SHORTEST_BODY)
    bodies = whole._replace(ends=np.where(has_footer, whole.starts + body_sizes, whole.ends))
    keys = texts.wordings.copy()
    for start in range(0, len(short), TEXTS_AT_ONCE):
        part = np.arange(start, min(start + TEXTS_AT_ONCE, len(short)))
        keys[short[part]] = _hashes(bodies.take(part))
    return keys


def _footer_sizes(texts: Shingled, most: int) -> Rows:
    """For each text, how many of its last shingles are a footer: an ending that over `most` texts have.

    The footer stops where the texts that share it part ways, even if many have the same word before it.
    """
    footers = np.zeros(len(texts.starts), np.int64)
    rows, endings, least = np.arange(len(footers)), np.zeros(len(footers), np.uint64), np.full(len(footers), most)
    for size in range(1, LONGEST_FOOTER + 1):
        endings = (endings + _shingles_at(texts, texts.ends[rows] - size)) * CHAINER
        _, kinds, counts = np.unique(endings, return_inverse=True, return_counts=True)
        sharing = counts[kinds]
        goes_on = (sharing > least) & (texts.ends[rows] - size > texts.starts[rows])
        rows, endings, least = rows[goes_on], endings[goes_on], np.maximum(sharing[goes_on] // 2, most)
        footers[rows] = size
    return footers


def _shingles_at(texts: Shingled, places: Rows) -> NDArray[np.uint32]:
    """Reads the spilled shingles in order and in parts, so that little of it is in memory at once."""
    shingles, order = np.empty(len(places), np.uint32), np.argsort(places)
    for start in range(0, len(order), TEXTS_AT_ONCE):
        part = order[start : start + TEXTS_AT_ONCE]
        shingles[part] = texts.spill.values[places[part]]
        texts.spill.release()
    return shingles


def _hashes(texts: Shingled) -> Hashes:
    """A hash of each text's shingles. Squaring spreads each over 64 bits."""
    owners, shingles = texts.first_shingles()
    hashes = np.zeros(len(texts.starts), np.uint64)
    np.add.at(hashes, owners, shingles.astype(np.uint64) ** 2)
    return hashes
