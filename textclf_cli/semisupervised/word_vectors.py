"""Dense vectors of texts without an encoder: TF-IDF of their words, folded by signed feature hashing."""

import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Sequence

import numpy as np

from textclf_cli.core.arrays import Floats
from textclf_cli.semisupervised.geometry import Rows, unit

WIDTH = 512
PLACES_A_WORD = 4  # two words that share one place are then only a quarter alike
MOST_CHARACTERS = 2000  # of a text
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"  # Thai, Chinese and the like
MARKS = "\u0300-\u036f\u0900-\u0dff"  # accents, and the scripts of India, whose vowel signs \w leaves out

_WORD = re.compile(rf"[{UNSPACED}]|(?:(?![{UNSPACED}])[\w{MARKS}])+")
_MULTIPLIERS = np.array([[pow(0x9E3779B97F4A7C15, place + 1, 2**64)] for place in range(PLACES_A_WORD)], np.uint64)


def hashed_word_vectors(texts: Sequence[str]) -> Floats:
    """Unit vectors whose cosines are near those of TF-IDF. Only those from one call can be compared."""
    rows_with = Counter(word for text in texts for word in _word_hashes(text))
    vectors = np.zeros((len(texts), WIDTH), np.float32)
    for vector, text in zip(vectors, texts, strict=True):
        hashes = _word_hashes(text)
        weights = np.log((len(texts) + 1) / np.array([rows_with[word] for word in hashes]))
        places, signs = _places_and_signs(hashes)
        vector[:] = np.bincount(places.ravel(), (signs * weights).ravel(), WIDTH)
    return unit(vectors)


def _word_hashes(text: str) -> list[int]:
    """A hash of each distinct word. In scripts without spaces a character is a word, and so is a text that has none."""
    plain = unicodedata.normalize("NFKC", text[:MOST_CHARACTERS]).casefold()
    words = _WORD.findall(plain) or [plain.strip()]
    return sorted({zlib.crc32(word.encode("utf-8", "surrogatepass")) for word in words})


def _places_and_signs(hashes: list[int]) -> tuple[Rows, Floats]:
    """Each is PLACES_A_WORD by words, from the upper bits of a multiplicative hash."""
    mixed = (np.array(hashes, np.uint64) * _MULTIPLIERS >> np.uint64(48)).astype(np.intp)
    return mixed // 2 % WIDTH, (1 - 2 * (mixed % 2)).astype(np.float32)
