"""A text's wording: what is left without its wrapping, numbers and punctuation. See shingles_kernel.py."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.data import shingles_kernel
from textclf_cli.data.text_store import ROWS_AT_ONCE
from textclf_cli.data.wrapping import line_scanner, phrases
from textclf_cli.io.fields import Text
from textclf_cli.text.tokenizer import WORDS

# Saved models depend on this list: what helpdesks put before a number.
ID_WORDS = ("ticket", "case", "ref", "reference", "id", "issue", "incident", "request")


class Wordings(NamedTuple):
    hashes: NDArray[np.uint64]  # one for each text; 0 if it has too little wording to be known by
    cores: NDArray[np.uint64]  # the same, without what may be a name or a signature
    sizes: NDArray[np.int64]  # how many shingles each text has
    shingles: NDArray[np.uint32]  # of all texts, end to end


@cache
def _hashed(words: tuple[str, ...]) -> Any:
    return shingles_kernel.first_token_hashes(WORDS.scanner(words))


def wording_reader(texts: Sequence[Text]) -> shingles_kernel.Wording:
    """One batch of texts, as the kernel's functions take it."""
    return shingles_kernel.Wording(line_scanner(texts), phrases(), _hashed(ID_WORDS))


def read_wordings(texts: Sequence[Text]) -> Wordings:
    """For one batch of texts."""
    hashes, cores, sizes, shingles, _ = shingles_kernel.wordings(wording_reader(texts), None)
    return Wordings(hashes, cores, sizes, shingles)


def stable_hashes(texts: Sequence[Text]) -> NDArray[np.uint64]:
    """As `source_hashes`, but without the wrapping, and without the numbers of a text that has several words."""
    return np.asarray(shingles_kernel.stable_hashes(line_scanner(texts), phrases()))


def wording_hashes(texts: Sequence[Text]) -> NDArray[np.uint64]:
    """For any number of texts, which may be on disk."""
    parts = [read_wordings(texts[at : at + ROWS_AT_ONCE]).hashes for at in range(0, len(texts), ROWS_AT_ONCE)]
    return np.concatenate([np.zeros(0, np.uint64), *parts])
