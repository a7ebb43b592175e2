"""A text's wording: what is left without reply marks, numbers and punctuation. See shingles_kernel.py."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.data import shingles_kernel
from textclf_cli.data.text_store import ROWS_AT_ONCE
from textclf_cli.io.fields import Text
from textclf_cli.text.tokenizer import WORDS

# Saved models depend on these lists: what mail programs put before a subject, and helpdesks before a number.
REPLY_MARKS = ("re", "fw", "fwd", "aw", "wg", "sv", "tr", "rv", "res", "enc", "antw", "odp", "ynt")
ID_WORDS = ("ticket", "case", "ref", "reference", "id", "issue", "incident", "request")


class Wordings(NamedTuple):
    hashes: NDArray[np.uint64]  # one for each text; 0 if it has too little wording to be known by
    sizes: NDArray[np.int64]  # how many shingles each text has
    shingles: NDArray[np.uint32]  # of all texts, end to end


@cache
def _hashed(words: tuple[str, ...]) -> Any:
    return shingles_kernel.first_token_hashes(WORDS.scanner(words))


def read_wordings(texts: Sequence[Text]) -> Wordings:
    """For one batch of texts."""
    return Wordings(*shingles_kernel.wordings(WORDS.scanner(texts), _hashed(REPLY_MARKS), _hashed(ID_WORDS)))


def stable_hashes(texts: Sequence[Text]) -> NDArray[np.uint64]:
    """As `source_hashes`, but without reply marks, and without the numbers of a text that has several words."""
    return np.asarray(shingles_kernel.stable_hashes(WORDS.scanner(texts), _hashed(REPLY_MARKS)))


def wording_hashes(texts: Sequence[Text]) -> NDArray[np.uint64]:
    """For any number of texts, which may be on disk."""
    parts = [read_wordings(texts[at : at + ROWS_AT_ONCE]).hashes for at in range(0, len(texts), ROWS_AT_ONCE)]
    return np.concatenate([np.zeros(0, np.uint64), *parts])
