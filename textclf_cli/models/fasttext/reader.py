"""Reads a supervised fastText file, `.bin` or `.ftz`, and checks that its parts fit together.

The file is little-endian. It holds a magic number and a version, the training arguments, the dictionary, the
buckets that pruning kept, the input matrix (a row for each word, then for each bucket) and the output matrix.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.errors import ModelError
from textclf_cli.models.fasttext.cursor import Cursor, damaged
from textclf_cli.models.fasttext.matrices import Matrix, find_matrix
from textclf_cli.models.fasttext.settings import LONGEST_NGRAM, MOST_BUCKETS, Loss
from textclf_cli.models.fasttext.signature import MAGIC

END_OF_TEXT = b"</s>"  # the word that fastText adds to every line
VERSIONS = (11, 12)
LOSSES: dict[int, Loss] = {1: "hs", 2: "ns", 3: "softmax", 4: "ova"}
CBOW, SKIPGRAM, SUPERVISED = 1, 2, 3
MOST_OCCURRENCES = (1 << 40) - 1  # what a model's profile can hold

# A word or label, its count, and whether it is a label.
_ENTRY = re.compile(rb"([^\0]*+)\0(.{8})([\0\1])", re.DOTALL)
_LEAST_ENTRY_BYTES = 10
_DICTIONARY_BYTES_AT_ONCE = 1 << 20


class Arguments(NamedTuple):
    """fastText's options, in the order of the file."""

    dim: int
    window: int
    epochs: int
    min_count: int
    negatives: int
    word_ngrams: int
    loss: int
    model: int
    buckets: int
    minn: int
    maxn: int
    update_rate: int
    sampling: float


class Dictionary(NamedTuple):
    """A file's words and labels, as bytes, each with its count in the training data."""

    words: list[bytes]
    word_counts: NDArray[np.int64]
    labels: list[bytes]
    label_counts: NDArray[np.int64]


class Pruning(NamedTuple):
    """The buckets that were kept, ascending, and the place of each among the buckets' rows."""

    buckets: NDArray[np.int32]
    rows: NDArray[np.int32]


@dataclass(frozen=True)
class FastTextFile:
    """The parts of a supervised `.bin` or `.ftz` file. The matrices are not read yet."""

    arguments: Arguments
    dictionary: Dictionary
    pruning: Pruning | None
    input: Matrix
    output: Matrix
    size: int  # in bytes

    @property
    def loss(self) -> Loss:
        return LOSSES[self.arguments.loss]


def read_fasttext_file(cursor: Cursor) -> FastTextFile:
    """The file must stay open while the matrices are read. Raises ModelError."""
    arguments = _read_arguments(cursor)
    entries, words, labels, _, kept = cursor.numbers("3i2q", "the dictionary")
    if words < 0 or labels < 0 or entries != words + labels or kept < -1:
        raise damaged("the sizes of the dictionary do not add up")
    if not labels:
        raise ModelError("it has no labels; fastText found no word with the label prefix in its training file")
    dictionary = _read_dictionary(cursor, words, labels)
    pruning = None if kept == -1 else _read_pruning(cursor, kept, arguments.buckets)

    quantised = cursor.flag("the input matrix")
    rows = words + (kept if pruning else arguments.buckets)
    input_matrix = find_matrix(cursor, quantised, rows, arguments.dim, "the input matrix")
    output_quantised = cursor.flag("the output matrix") and quantised
    output_matrix = find_matrix(cursor, output_quantised, labels, arguments.dim, "the output matrix")
    if cursor.position < cursor.size:
        raise damaged("more follows the output matrix")
    return FastTextFile(arguments, dictionary, pruning, input_matrix, output_matrix, cursor.size)


def _read_arguments(cursor: Cursor) -> Arguments:
    if cursor.size < len(MAGIC) or cursor.numbers("4s", "the header") != (MAGIC,):
        raise ModelError("it is not a fastText model; give the .bin or .ftz file that fastText wrote")
    (version,) = cursor.numbers("i", "the header")
    if version not in VERSIONS:
        raise ModelError(f"it has version {version} of fastText's format, and textclf reads 11 and 12")
    arguments = Arguments(*cursor.numbers("12id", "the header"))
    if arguments.model in (CBOW, SKIPGRAM):
        raise ModelError(
            "it holds word vectors, not a classifier; only `fasttext supervised` models can be imported. "
            "To use the vectors, give its .vec file to `textclf train --vectors`"
        )
    if version == 11:  # classifiers had no subwords then, whatever the file says
        arguments = arguments._replace(maxn=0)
    sizes = arguments.dim - 1, arguments.buckets, arguments.minn, arguments.maxn
    if arguments.model != SUPERVISED or arguments.loss not in LOSSES or min(sizes) < 0:
        raise damaged("its header has values that fastText never writes")
    if max(arguments.maxn, arguments.word_ngrams) > LONGEST_NGRAM or arguments.buckets > MOST_BUCKETS:
        raise ModelError(f"it is past the limits: {LONGEST_NGRAM} for -maxn and -wordNgrams, {MOST_BUCKETS:,} buckets")
    return arguments


def _read_dictionary(cursor: Cursor, words: int, labels: int) -> Dictionary:
    if (words + labels) * _LEAST_ENTRY_BYTES > cursor.size - cursor.position:
        raise damaged("it has no room for the dictionary")
    names, count_bytes, kinds = [], bytearray(), bytearray()
    for entry in islice(_entries(cursor), words + labels):
        names.append(entry[1])
        count_bytes += entry[2]
        kinds += entry[3]
    counts = np.frombuffer(count_bytes, "<i8").astype(np.int64)
    if kinds != b"\0" * words + b"\1" * labels:
        raise damaged("the dictionary mixes words and labels")
    if counts.min() < 0 or counts[words:].max() > MOST_OCCURRENCES:
        raise damaged("the dictionary has impossible counts")
    return Dictionary(names[:words], counts[:words], names[words:], counts[words:])


def _entries(cursor: Cursor) -> Iterator[re.Match[bytes]]:
    """Reads entries of the dictionary for as long as they are asked for."""
    size = _DICTIONARY_BYTES_AT_ONCE
    while True:
        start, left = cursor.position, cursor.size - cursor.position
        data = cursor.read_at(start, min(size, left))
        while entry := _ENTRY.match(data, cursor.position - start):
            cursor.position = start + entry.end()
            yield entry
        if cursor.position == start:  # a very long word, or no entry at all
            if size >= left or b"\0" in data[:-_LEAST_ENTRY_BYTES]:
                raise damaged("the dictionary breaks off")
            size *= 2


def _read_pruning(cursor: Cursor, kept: int, all_buckets: int) -> Pruning:
    pairs = cursor.array("<i4", 2 * kept, "the list of pruned buckets").reshape(kept, 2)
    buckets, rows = pairs[np.argsort(pairs[:, 0])].T
    ascending = (np.diff(buckets, prepend=-1, append=all_buckets) > 0).all()
    if not ascending or not np.array_equal(np.sort(rows), np.arange(kept)):
        raise damaged("the list of pruned buckets is inconsistent")
    return Pruning(np.ascontiguousarray(buckets), rows)
