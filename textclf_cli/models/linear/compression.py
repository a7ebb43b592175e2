"""From trained weights to a saved model: fold spellings into words, prune to size, round to 8 bits."""

import numpy as np
from numpy.typing import NDArray

from textclf_cli.errors import UsageError
from textclf_cli.models.architecture import Job
from textclf_cli.models.linear.compression_kernel import fold_words, quantize
from textclf_cli.models.linear.corpus import Corpus

DEFAULT_MAX_BYTES = 32_000_000
ROW_OVERHEAD = 8  # a key, a step and an energy

Floats = NDArray[np.float32]


def compress(
    corpus: Corpus, weights: Floats, energies: Floats, frequencies: Floats, outputs: int, job: Job
) -> tuple[NDArray[np.uint32], NDArray[np.int8], NDArray[np.uint16], NDArray[np.uint16]]:
    """The keys, weights, steps and energies of the rows that fit. Changes `weights` and `energies`."""
    budget = (DEFAULT_MAX_BYTES if job.max_bytes is None else job.max_bytes) - 4 * outputs - corpus.stop_keys.nbytes
    room = budget // (ROW_OVERHEAD + outputs)
    if room < job.data.task.labels:
        raise UsageError(
            f"--max-size leaves no room for the weights; raise it by well over {max(-budget, 1000):,} bytes"
        )
    keep = energies > 0
    fold_words(*corpus.words, corpus.keys, weights, energies)
    if np.count_nonzero(keep) > room:
        importance = np.einsum("ij,ij->i", weights, weights) * frequencies
        keep[np.argsort(np.where(keep, -importance, 1), kind="stable")[room:]] = False
    columns = corpus.by_key[keep[corpus.by_key]]
    rounded, steps = quantize(weights, columns, outputs)
    rounded_energies = (energies[columns].view(np.uint32) + 0x8000 >> 16).astype(np.uint16)  # to bfloat16
    return corpus.keys[columns], rounded, steps, rounded_energies
