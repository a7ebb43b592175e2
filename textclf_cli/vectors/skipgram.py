"""Learns word vectors from unlabelled texts."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.runtime import Runtime
from textclf_cli.core.threads import ordered_map, slices
from textclf_cli.errors import DataError
from textclf_cli.io.fields import Text
from textclf_cli.models.linear.vocabulary_kernel import Vocabulary
from textclf_cli.text.features_kernel import token_keys
from textclf_cli.text.tokenizer import Tokenizer
from textclf_cli.text.vector_files import Vectors
from textclf_cli.vectors.skipgram_kernel import LANES, learn

NOISE_SLOTS = 1 << 20
BLOCK_TOKENS = 1 << 15
Block = tuple[NDArray[np.int64], NDArray[np.uint32]]  # the length of each text, and their token ids


@dataclass(frozen=True)
class SkipGram:
    dim: int = 100
    window: int = 5
    negatives: int = 5
    subsample: float = 1e-4
    min_count: int = 5
    epochs: int = 5
    learning_rate: float = 0.05
    seed: int = 0


def train_skipgram(batches: Iterable[list[Text]], tokenizer: Tokenizer, options: SkipGram, runtime: Runtime) -> Vectors:
    blocks, spellings, counts = _read(batches, tokenizer, options.min_count, runtime)
    kept = np.array(sorted(spellings, key=lambda id: (-counts[id], id)), np.int64)
    if len(kept) < 2:
        raise DataError(f"fewer than two words occur {options.min_count} times; give more text, or lower --min-count")
    rows = np.zeros(len(counts), np.int32)
    rows[kept] = np.arange(len(kept))
    keep_chances = np.zeros(len(counts), np.float32)
    rarity = options.subsample * counts[kept].sum() / counts[kept] if options.subsample else 1
    keep_chances[kept] = np.sqrt(rarity) + rarity
    mass = np.cumsum(counts[kept] ** 0.75)
    noise = np.searchsorted(mass, (np.arange(NOISE_SLOTS) + 0.5) * mass[-1] / NOISE_SLOTS).astype(np.int32)

    random = np.random.default_rng(options.seed)
    inputs, outputs = np.zeros((2, len(kept), options.dim + -options.dim % LANES), np.float32)
    inputs[:, : options.dim] = random.uniform(-1, 1, (len(kept), options.dim)) / options.dim
    visits = np.concatenate([random.permutation(len(blocks)) for _ in range(options.epochs)])

    def visit(turn: int) -> None:
        (sizes, ids), chance = blocks[visits[turn]], np.random.default_rng([options.seed, turn])
        chosen = chance.random(len(ids), np.float32) < keep_chances[ids]
        texts = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)[chosen]
        rate, seed = options.learning_rate * (1 - turn / len(visits)), int(chance.integers(1 << 62))
        scratch = np.empty_like(inputs[0])
        learn(rows[ids[chosen]], texts, inputs, outputs, noise, scratch, options.window, options.negatives, rate, seed)

    for _ in ordered_map(visit, range(len(visits)), runtime.jobs):
        runtime.progress("Learning", 1 / len(visits))
    if not (np.abs(inputs) < 1e3).all():
        raise DataError("training diverged; lower --learning-rate")
    return Vectors([spellings[id] for id in kept.tolist()], inputs[:, : options.dim])


def _read(
    batches: Iterable[list[Text]], tokenizer: Tokenizer, min_count: int, runtime: Runtime
) -> tuple[list[Block], dict[int, str], NDArray[np.int32]]:
    """Also spells each word once it is common enough. A vector file cannot hold one with a space in it."""
    vocabulary, batch_sizes, batch_ids = Vocabulary(), [np.zeros(1, np.int64)], [np.zeros(0, np.uint32)]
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
    starts = np.cumsum(np.append(0, sizes))
    blocks = [(sizes[part], ids[starts[part.start] : starts[part.stop]]) for part in slices(sizes, BLOCK_TOKENS)]
    return blocks, spellings, vocabulary.counts
