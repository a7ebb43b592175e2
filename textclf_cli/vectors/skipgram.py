"""Learns word vectors from unlabelled texts, by skip-gram with negative sampling (word2vec)."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.csr import Csr, offsets
from textclf_cli.core.runtime import Runtime
from textclf_cli.core.threads import ordered_map, slices
from textclf_cli.errors import DataError
from textclf_cli.io.fields import Text
from textclf_cli.models.linear.vocabulary_kernel import Vocabulary
from textclf_cli.text.tokenizer import Tokenizer
from textclf_cli.text.tokens_kernel import token_keys
from textclf_cli.text.vector_files import Vectors
from textclf_cli.vectors.skipgram_kernel import LANES, learn

NOISE_SLOTS = 1 << 20
BLOCK_TOKENS = 1 << 15


@dataclass(frozen=True)
class SkipGram:
    """The hyperparameters of skip-gram training."""

    dim: int = 100
    window: int = 5
    negatives: int = 5
    subsample: float = 1e-4
    min_count: int = 5
    epochs: int = 5
    learning_rate: float = 0.05
    seed: int = 0


class _Corpus(NamedTuple):
    blocks: list[Csr]  # each row has one text's token ids
    spellings: dict[int, str]  # by token id, for the words that get a vector
    counts: NDArray[np.int32]  # by token id


def train_skipgram(batches: Iterable[list[Text]], tokenizer: Tokenizer, options: SkipGram, runtime: Runtime) -> Vectors:
    """Learns a vector for each word that occurs `min_count` times. The commonest words come first."""
    blocks, spellings, counts = _read(batches, tokenizer, options.min_count, runtime)
    kept = np.array(sorted(spellings, key=lambda id: (-counts[id], id)), np.int64)
    if len(kept) < 2:
        raise DataError(f"fewer than two words occur {options.min_count} times; give more text, or lower --min-count")
    rows = np.zeros(len(counts), np.int32)
    rows[kept] = np.arange(len(kept))
    keep_chances = np.zeros(len(counts), np.float32)
    keep_chances[kept] = _keep_chances(counts[kept], options.subsample)
    noise = _noise_table(counts[kept])

    random = np.random.default_rng(options.seed)
    padded_dim = math.ceil(options.dim / LANES) * LANES
    inputs, outputs = np.zeros((2, len(kept), padded_dim), np.float32)
    inputs[:, : options.dim] = random.uniform(-1, 1, (len(kept), options.dim)) / options.dim
    visits = np.concatenate([random.permutation(len(blocks)) for _ in range(options.epochs)])

    def visit(turn: int) -> None:
        block = blocks[visits[turn]]
        generator = np.random.default_rng([options.seed, turn])
        chosen = generator.random(len(block.ids), np.float32) < keep_chances[block.ids]
        learn(
            words=rows[block.ids[chosen]],
            texts=block.owners[chosen].astype(np.int32),
            inputs=inputs,
            outputs=outputs,
            noise=noise,
            scratch=np.empty_like(inputs[0]),
            window=options.window,
            negatives=options.negatives,
            rate=options.learning_rate * (1 - turn / len(visits)),
            seed=int(generator.integers(1 << 62)),
        )

    for _ in ordered_map(visit, range(len(visits)), runtime.jobs):
        runtime.progress("Learning", 1 / len(visits))
    if not (np.abs(inputs) < 1e3).all():
        raise DataError("training diverged; lower --learning-rate")
    return Vectors([spellings[id] for id in kept.tolist()], inputs[:, : options.dim])


def _keep_chances(counts: NDArray[np.int32], threshold: float) -> NDArray[np.float64]:
    """The probability that subsampling keeps an occurrence of each word, as in word2vec."""
    if not threshold:
        return np.ones(len(counts))
    rarity = threshold * counts.sum() / counts
    return np.asarray(np.sqrt(rarity) + rarity)


def _noise_table(counts: NDArray[np.int32]) -> NDArray[np.int32]:
    """A table to draw negative samples from: each word fills slots in proportion to its count to the power 3/4."""
    mass = np.cumsum(counts**0.75)
    midpoints = (np.arange(NOISE_SLOTS) + 0.5) * mass[-1] / NOISE_SLOTS
    return np.asarray(np.searchsorted(mass, midpoints), np.int32)


def _read(batches: Iterable[list[Text]], tokenizer: Tokenizer, min_count: int, runtime: Runtime) -> _Corpus:
    """Numbers the tokens of all texts, and spells those that are common enough for a vector.

    A word with a space in it is not spelt, since a vector file cannot hold it.
    """
    vocabulary = Vocabulary()
    batch_sizes = [np.zeros(1, np.int64)]
    batch_ids = [np.zeros(0, np.uint32)]
    spellings: dict[int, str] = {}
    spelt = np.zeros(0, bool)
    for texts in map(tokenizer.prepare, batches):
        sizes, ids = token_keys(tokenizer.scanner(texts))
        vocabulary.number(ids)
        ends = np.cumsum(sizes)
        spelt = np.concatenate([spelt, vocabulary.keys[len(spelt) :] == 0])  # `<unk>` gets no vector
        due = np.flatnonzero((vocabulary.counts[ids] >= min_count) & ~spelt[ids])
        due = due[np.unique(ids[due], return_index=True)[1]]
        owners, places = np.unique(np.searchsorted(ends, due, side="right"), return_inverse=True)
        tokens = tokenizer.scanner([texts[owner] for owner in owners.tolist()]).tokens()
        for at, place in zip(due.tolist(), places.tolist(), strict=True):
            word = tokens[place][at - ends[owners[place]]]
            if " " not in word:
                spellings[int(ids[at])] = word
        spelt[ids[due]] = True
        batch_sizes.append(sizes)
        batch_ids.append(ids)
        runtime.progress(f"Reading: {len(spellings):,} words", None)
    # Cut afresh: how a pipe happened to deliver the texts must not matter.
    sizes, ids = np.concatenate(batch_sizes), np.concatenate(batch_ids)
    starts = offsets(sizes)
    blocks = [
        Csr.from_sizes(sizes[part], ids[starts[part.start] : starts[part.stop]]) for part in slices(sizes, BLOCK_TOKENS)
    ]
    return _Corpus(blocks, spellings, vocabulary.counts)
