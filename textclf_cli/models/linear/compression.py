"""From trained weights to a saved model: fold spellings into words, prune to size, round to 8 bits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.csr import Csr
from textclf_cli.errors import UsageError
from textclf_cli.models.architecture import Job
from textclf_cli.models.linear.compression_kernel import fold_words, quantize
from textclf_cli.models.linear.corpus import Corpus
from textclf_cli.models.linear.csr import SparseWeights

DEFAULT_MAX_BYTES = 32_000_000
ROW_OVERHEAD = 8  # a key, a step and an energy
SPARSE_ROW_OVERHEAD, SPARSE_WEIGHT = ROW_OVERHEAD + 2, 3  # a row also has its size, and a weight its label

Floats = NDArray[np.float32]


def compress(
    corpus: Corpus, weights: Floats, energies: Floats, frequencies: Floats, outputs: int, job: Job
) -> tuple[NDArray[np.uint32], NDArray[np.int8], NDArray[np.uint16], NDArray[np.uint16]]:
    """The keys, weights, steps and energies of the rows that fit. Changes `weights` and `energies`."""
    room = _room(corpus, outputs, job, ROW_OVERHEAD + outputs)
    keep = energies > 0
    fold_words(*corpus.words, corpus.keys, weights, energies)
    if np.count_nonzero(keep) > room:
        importance = np.einsum("ij,ij->i", weights, weights) * frequencies
        keep[np.argsort(np.where(keep, -importance, 1), kind="stable")[room:]] = False
    columns = corpus.by_key[keep[corpus.by_key]]
    rounded, steps = quantize(weights, columns, outputs)
    return corpus.keys[columns], rounded, steps, _bfloat16(energies[columns], 0x8000)


def compress_sparse(
    corpus: Corpus,
    sparse: SparseWeights,
    energies: Floats,
    frequencies: Floats,
    job: Job,
) -> tuple[Any, ...]:
    """As `compress`, then each row's number of weights, and their labels. Spellings stay apart from their words."""
    starts, labels, weights = sparse
    budget, order = _room(corpus, job.data.task.labels, job, 1), corpus.by_key
    entries = Csr(starts, np.arange(starts[-1], dtype=np.int32)).take(order)
    rows, values = entries.owners.astype(np.int32), weights[entries.ids]
    importance = np.abs(values) * np.sqrt(frequencies * (energies > 0))[order][rows]
    # A row is paid for with its most important weight. One with none stays for its energy, if it is common.
    best = np.where(entries.sizes == 0, np.sqrt(frequencies * energies)[order], 0).astype(np.float32)
    np.maximum.at(best, rows, importance)
    low, high = np.float32(1e-12), best.max() + 1

    def size(cut: Any) -> Any:
        return SPARSE_ROW_OVERHEAD * np.count_nonzero(best >= cut) + SPARSE_WEIGHT * np.count_nonzero(importance >= cut)

    for _ in range(20 if size(low) > budget else 0):
        middle = np.sqrt(low * high)
        low, high = (middle, high) if size(middle) > budget else (low, middle)
    cut = high if size(low) > budget else low
    kept, kept_rows = importance >= cut, best >= cut
    rows, values, largest = rows[kept], values[kept], np.full(len(order), 1e-20, np.float32)
    np.maximum.at(largest, rows, np.abs(values))
    steps = _bfloat16(largest / np.float32(127), 0xFFFF)  # rounds up, so that no multiple passes 127
    rounded = np.rint(values / (steps.astype(np.uint32) << 16).view(np.float32)[rows]).astype(np.int8)
    sizes, columns = np.bincount(rows, minlength=len(order))[kept_rows].astype(np.uint16), order[kept_rows]
    shown = corpus.keys[columns], rounded, steps[kept_rows], _bfloat16(energies[columns], 0x8000)
    return *shown, sizes, labels[entries.ids[kept]].astype(np.uint16)


def _bfloat16(values: Floats, rounding: int) -> NDArray[np.uint16]:
    return (values.view(np.uint32) + rounding >> 16).astype(np.uint16)


def _room(corpus: Corpus, outputs: int, job: Job, each: int) -> int:
    """How many things of `each` bytes fit."""
    budget = (DEFAULT_MAX_BYTES if job.max_bytes is None else job.max_bytes) - 4 * outputs - corpus.stop_keys.nbytes
    if budget < job.data.task.labels * max(each, SPARSE_ROW_OVERHEAD + SPARSE_WEIGHT):
        raise UsageError(
            f"--max-size leaves no room for the weights; raise it by well over {max(-budget, 1000):,} bytes"
        )
    return budget // each
