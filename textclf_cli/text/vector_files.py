"""Word vector files: GloVe, word2vec text and binary, and fastText's .vec, plain or compressed."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.errors import DataError
from textclf_cli.io.decompression import decompressed
from textclf_cli.text.keys import Keys, word_keys
from textclf_cli.text.tokenizer import Tokenizer

DEFAULT_LIMIT = 200_000
LARGEST_DIMENSION = 4096
LONGEST_LINE = 1 << 17
_HEADER = re.compile(rb"(\d{1,12})[ \t]+(\d{1,9})\s*")
_TEXT_ROW = re.compile(rb"[^\n]*?[ \t][-+.\deE \t]{3,}\r?(\n|$)|\S+[ \t]\d\r?\n")


class Vectors(NamedTuple):
    words: list[str]
    values: NDArray[np.float32]

    def for_tokenizer(self, tokenizer: Tokenizer) -> tuple[Keys, "Vectors"]:
        """One vector for each token as it is folded: the earliest, since files list common words first."""
        keys = word_keys(tokenizer, self.words)
        rows = np.sort(np.unique(keys, return_index=True)[1])
        rows = rows[keys[rows] != 0]
        return keys[rows], Vectors([self.words[row] for row in rows.tolist()], self.values[rows])


def read_vectors(path: str, limit: int | None = None) -> Vectors:
    """Reads the first `limit` vectors of a file, telling its format from its content."""
    limit = limit or DEFAULT_LIMIT
    with open(path, "rb") as raw:
        try:
            vectors, promised = _read(decompressed(raw), limit)
        except MemoryError:
            raise
        except Exception as error:  # from NumPy's parser, or from any of the decompressors
            raise DataError(f"{path}: not a whole file of GloVe, word2vec or .vec vectors ({error})") from None
    if len(vectors.words) < min(promised, limit):
        raise DataError(f"{path}: the file is cut short: it has {len(vectors.words):,} of {promised:,} vectors")
    if not (np.abs(vectors.values) < 1e4).all():
        raise DataError(f"{path}: some values are not finite, or are far too large for word vectors")
    return vectors


def _read(file: BinaryIO, limit: int) -> tuple[Vectors, int]:
    """The vectors, and how many the header promised (1 if there is no header)."""
    lines = iter(lambda: file.readline(LONGEST_LINE), b"")
    first = next(filter(bytes.strip, (line.removeprefix(codecs.BOM_UTF8) for line in lines)), b"")
    header = _HEADER.fullmatch(first)
    count, dimension = map(int, header.groups()) if header else (1, len(first.split()) - 1)
    if not 0 < dimension <= LARGEST_DIMENSION or not count:
        raise ValueError(f"the first line gives no dimension from 1 to {LARGEST_DIMENSION}")
    start = next(filter(bytes.strip, lines), b"") if header else first
    if header and not (_TEXT_ROW.fullmatch(start) and len(start.split()) > dimension):
        return _read_binary(start, file, min(count, limit), dimension), count
    return _read_text(islice(filter(bytes.strip, chain([start], lines)), limit), dimension), count


def _read_text(lines: Iterable[bytes], dimension: int) -> Vectors:
    words: list[str] = []

    def numbers() -> Iterator[bytes]:
        for line in lines:
            word = line.rsplit(None, dimension)[0]  # it may hold spaces
            words.append(word.decode(errors="replace"))
            yield line[len(word) :]

    values = np.loadtxt(numbers(), np.float32, comments=None, ndmin=2)
    if values.shape != (len(words), dimension):
        raise ValueError(f"its lines do not all hold a word and {dimension} numbers")
    return Vectors(words, values)


def _read_binary(data: bytes, file: BinaryIO, count: int, dimension: int) -> Vectors:
    words: list[str] = []
    rows = []
    at = 0
    size = 4 * dimension
    while len(words) < count:
        if len(data) - at < size + 4096:
            data = data[at:] + file.read(1 << 20)
            at = 0
        space = data.find(b" ", at, at + 4096)
        if space < 0 or len(data) <= space + size:
            break
        words.append(data[at:space].lstrip(b"\n").decode(errors="replace"))
        at = space + 1 + size
        rows.append(data[space + 1 : at])
    return Vectors(words, np.frombuffer(b"".join(rows), "<f4").reshape(-1, dimension))


def encode_vectors(vectors: Vectors, binary: bool) -> Iterator[bytes]:
    """Yields a file in the word2vec format, text or binary. A word must hold no space."""
    yield b"%d %d\n" % vectors.values.shape
    numbers = b" %.5g" * vectors.values.shape[1]
    for start in range(0, len(vectors.words), 1000):
        part = slice(start, start + 1000)
        rows = (
            b" " + row.astype("<f4").tobytes() if binary else numbers % tuple(row.tolist())
            for row in vectors.values[part]
        )
        yield b"".join(
            word.encode(errors="replace") + row + b"\n" for word, row in zip(vectors.words[part], rows, strict=True)
        )
