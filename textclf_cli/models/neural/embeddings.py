"""The tokens that a network knows, and their first vectors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.data.inputs import Inputs
from textclf_cli.data.labelled_rows import LabelledRows
from textclf_cli.errors import DataError
from textclf_cli.io.fields import Text
from textclf_cli.models.coverage import Coverage
from textclf_cli.models.linear.vocabulary_kernel import Vocabulary
from textclf_cli.models.neural.settings import NetworkSettings
from textclf_cli.models.neural.token_ids import ROWS_AT_ONCE, Tokenized, in_chunks
from textclf_cli.models.rare_numbers import RARE_NUMBERS_ONLY, NumberCensus, Numbers
from textclf_cli.text.keys import Keys, word_keys
from textclf_cli.text.numbers_kernel import digit_counts
from textclf_cli.text.tokenizer import Tokenizer
from textclf_cli.text.tokens_kernel import token_keys
from textclf_cli.text.vector_files import Vectors

RANDOM_SPREAD = 0.1
PRETRAINED_SPREAD = 0.3
LARGE_DATA_TOKENS = 1_000_000


class Embeddings(NamedTuple):
    keys: Keys  # ascending
    values: NDArray[np.float32]
    idf: NDArray[np.float32]  # with mean 1 over the training text


class TokenCounts(NamedTuple):
    keys: Keys  # ascending
    rows: NDArray[np.int64]  # the document frequency of each key
    occurrences: NDArray[np.int64]


def count_tokens(tokenizer: Tokenizer, texts: Sequence[Text], max_length: int) -> TokenCounts:
    """Counts the tokens among the first `max_length` of each text."""
    in_rows, in_all = Vocabulary(), Vocabulary()
    for chunk in in_chunks(texts):
        found = Tokenized.of(tokenizer, chunk, max_length)
        # A key and its row are packed into 64 bits, so that one sort finds the distinct pairs.
        rows = np.repeat(np.arange(len(chunk), dtype=np.uint64), found.lengths)
        pairs = np.sort(found.keys.astype(np.uint64) << np.uint64(32) | rows)
        distinct_pairs = pairs[np.diff(pairs, prepend=np.uint64(0)) != 0]
        in_rows.number((distinct_pairs >> np.uint64(32)).astype(np.uint32))
        in_all.number(found.keys)
    keys, row_counts = _sorted_counts(in_rows)
    _, occurrences = _sorted_counts(in_all)
    return TokenCounts(keys=keys, rows=row_counts, occurrences=occurrences)


def _sorted_counts(vocabulary: Vocabulary) -> tuple[Keys, NDArray[np.int64]]:
    """Its keys in ascending order, and their counts. Key 0, which is `<unk>`, is left out."""
    order = np.argsort(vocabulary.keys)
    order = order[vocabulary.keys[order] != 0]
    return vocabulary.keys[order], vocabulary.counts[order].astype(np.int64)


def rare_numbers(data: LabelledRows, coverage: Coverage, keys: Keys) -> NDArray[np.bool_]:
    """For each of some ascending token keys: whether the token has digits and too few sources."""

    def find(inputs: Inputs) -> Numbers:
        scanner = data.task.tokenizer.scanner(inputs.texts)
        sizes, found = token_keys(scanner)
        digits = digit_counts(scanner)
        rows = np.repeat(np.arange(len(sizes)), sizes)
        numbers = np.flatnonzero(digits)
        numbers = numbers[np.isin(found[numbers], keys)]
        return Numbers(np.searchsorted(keys, found[numbers]), rows[numbers], digits[numbers])

    census = NumberCensus(data, coverage, len(keys))
    census.count(find, [slice(start, start + ROWS_AT_ONCE) for start in range(0, len(data.inputs), ROWS_AT_ONCE)])
    return census.rare()


def initial_embeddings(
    data: LabelledRows,
    rows: NDArray[np.int64],
    coverage: Coverage,
    settings: NetworkSettings,
    pretrained: tuple[Keys, Vectors] | None,
    most: int,
    most_learned: int,
    random: np.random.Generator,
) -> tuple[Embeddings, Embeddings]:
    """The embeddings to train, and the spare pretrained ones that only prediction will use.

    There are at most `most_learned` of the first kind, and `most` in all.
    """
    tokenizer = data.task.tokenizer
    texts = data.inputs.take(rows).texts
    seen, counts, occurrences = count_tokens(tokenizer, texts, settings.max_length)
    alphabet = settings.fixed_alphabet() if tokenizer.settings.name == "char" else None
    pretrained_keys, pretrained_values = np.zeros(0, np.uint32), np.zeros((0, settings.dim), np.float32)
    if pretrained:
        pretrained_keys, vectors = pretrained
        scale = np.float32(PRETRAINED_SPREAD / (vectors.values.std() or 1))
        pretrained_values = (vectors.values - vectors.values.mean(axis=0)) * scale
    if alphabet:
        keys = np.unique(word_keys(tokenizer, list(alphabet + alphabet.upper())))
        counts = np.array([counts[seen == key].sum() for key in keys])
        if occurrences[np.isin(seen, keys)].sum() < occurrences.sum() / 2:
            raise DataError("most tokens are not characters of the fixed alphabet; pass --alphabet learned")
    else:
        least = settings.min_count or (1 if occurrences.sum() < LARGE_DATA_TOKENS else 2)
        is_rare_number = rare_numbers(data, coverage, seen)
        if len(seen) and is_rare_number.all():
            raise DataError(RARE_NUMBERS_ONLY)
        wanted = np.flatnonzero(((counts >= least) | np.isin(seen, pretrained_keys)) & ~is_rare_number)
        wanted = np.sort(wanted[np.argsort(-counts[wanted], kind="stable")[: min(most, most_learned)]])
        keys, counts = seen[wanted], counts[wanted]
    if not counts.any():
        raise DataError("no token is left to learn from; lower --min-count")
    _, ours, theirs = np.intersect1d(keys, pretrained_keys, return_indices=True)
    if pretrained and not len(ours):
        raise DataError("--vectors has none of the words of the training rows")
    values = random.standard_normal((len(keys), settings.dim), np.float32) * (RANDOM_SPREAD if len(keys) > 300 else 1)
    values[ours] = pretrained_values[theirs]

    def idf(counts: NDArray[np.int64]) -> NDArray[np.float32]:
        return np.asarray(np.log((len(texts) + 1) / (counts + 1)) + 1, np.float32)

    unit = np.float32(np.average(idf(counts), weights=counts))
    spare = np.flatnonzero(~np.isin(pretrained_keys, keys))[: max(most - len(keys), 0)]
    spare_idf = idf(np.zeros(len(spare), np.int64)) / unit
    return Embeddings(keys, values, idf(counts) / unit), Embeddings(
        pretrained_keys[spare], pretrained_values[spare], spare_idf
    )
