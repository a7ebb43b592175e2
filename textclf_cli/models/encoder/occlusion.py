"""What each word adds to an encoder's margin, by leaving it out. Unlike gradients, this needs no torch."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Floats, Rows
from textclf_cli.core.csr import offsets
from textclf_cli.models.encoder.encoder import Encoder
from textclf_cli.models.neural.token_ids import TokenIds

Ids = NDArray[np.int32]

MOST_RUNS = 32  # each takes a pass through the encoder, so a longer text is left out in runs of words


def occluded(encoder: Encoder, pieces: TokenIds, words: Rows, directions: Floats) -> tuple[Floats, Floats]:
    """As a Runner's `attribute`. A text's weights add up to what it has over the same text without its words.

    `words` has the word of each piece, or -1 for the encoder's marks and prompt, whose weights are zero.
    """
    products, weights = np.empty(len(directions), np.float32), np.empty(len(words), np.float32)
    for row, (start, end) in enumerate(pairwise(offsets(pieces.lengths))):
        own = slice(start, end)
        products[row], weights[own] = _of_one_text(encoder, pieces.ids[own], words[own], directions[row])
    return products, weights


def _of_one_text(encoder: Encoder, ids: Ids, words: Rows, direction: Floats) -> tuple[float, Floats]:
    in_text = words >= 0
    distinct, ranks = np.unique(words[in_text], return_inverse=True)
    count = min(len(distinct), MOST_RUNS)
    runs = np.full(len(ids), -1)
    runs[in_text] = ranks * count // max(len(distinct), 1)
    variants = [ids, ids[~in_text], *(ids[runs != run] for run in range(count))]
    whole, base, *without = np.einsum("tw,w->t", encoder.embed_pieces(_as_texts(variants)), direction)

    falls = _adding_up(whole - np.array(without, float), whole - base)
    weights = np.zeros(len(ids), np.float32)
    weights[in_text] = (falls / np.bincount(runs[in_text]))[runs[in_text]]
    return float(whole), weights


def _adding_up(falls: Floats, total: float) -> Floats:
    """The falls, with those on one side stretched so that they add up to `total`.

    Where several words say the same, leaving out one loses little. What is missing goes to the words that already
    point its way, so that no word changes sides, or evenly to all if none does.
    """
    missing = total - falls.sum()
    shares = np.maximum(falls * np.sign(missing), 0)
    if not shares.any():
        shares = np.ones_like(falls)
    return np.asarray(falls + missing * shares / max(shares.sum(), 1e-30))


def _as_texts(variants: list[Ids]) -> TokenIds:
    lengths = np.array([len(ids) for ids in variants])
    ids = np.concatenate(variants)
    return TokenIds(ids, lengths, tokens=lengths, known=lengths, cut=np.zeros(len(lengths), bool))
