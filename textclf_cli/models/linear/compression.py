"""Turns trained weights into a model: prunes them to `--max-size`, and quantizes them to 8 bits."""

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Floats
from textclf_cli.core.csr import Csr
from textclf_cli.errors import UsageError
from textclf_cli.models.architecture import Job
from textclf_cli.models.linear.compression_kernel import fold_subwords, quantize
from textclf_cli.models.linear.corpus import Corpus
from textclf_cli.models.linear.fit import Weights
from textclf_cli.models.linear.scaling import Scaling
from textclf_cli.models.linear.scorer import LinearScorer

DEFAULT_MAX_BYTES = 32_000_000
FEATURE_BYTES = 8  # a key, a quantization scale and a squared scale
SPARSE_FEATURE_BYTES = FEATURE_BYTES + 2  # and its number of weights
SPARSE_WEIGHT_BYTES = 3  # with its label
ROUND_TO_NEAREST, ROUND_UP = 0x8000, 0xFFFF  # added to a float's bits before the lower half is dropped


def dense_scorer(job: Job, corpus: Corpus, weights: Weights) -> LinearScorer:
    """A model with a weight for every label of each feature that fits. Overwrites `weights`.

    A word's subwords are added into its own weights, so a known word takes one look-up.
    """
    matrix, scaling, outputs = weights.matrix, weights.scaling, len(weights.bias)
    max_features = _how_many_fit(job, corpus, outputs, FEATURE_BYTES + outputs)
    keep = scaling.squared_scales > 0
    fold_subwords(corpus.words.starts, corpus.words.ids, corpus.keys, matrix, scaling.squared_scales)
    if np.count_nonzero(keep) > max_features:
        importance = np.einsum("ij,ij->i", matrix, matrix) * scaling.frequencies
        keep[np.argsort(np.where(keep, -importance, 1), kind="stable")[max_features:]] = False
    columns = corpus.by_key[keep[corpus.by_key]]
    quantized, quantization_scales = quantize(matrix, columns, outputs)
    return LinearScorer(
        task=job.data.task,
        spec=corpus.spec,
        normalised=scaling.normalised,
        stop_keys=corpus.stop_keys,
        keys=corpus.keys[columns],
        weights=quantized,
        quantization_scales=quantization_scales,
        squared_scales=_to_bfloat16(scaling.squared_scales[columns], ROUND_TO_NEAREST),
        bias=weights.bias,
        coverage=corpus.coverage,
    )


def sparse_scorer(job: Job, corpus: Corpus, weights: Csr, bias: Floats, scaling: Scaling) -> LinearScorer:
    """A model with only the weights that matter most. `weights` has a row for each feature, and labels as its ids.

    Subwords stay apart from their words, whose rows they would fill up.
    """
    order = corpus.by_key
    by_key = weights.take(order)
    features, values = by_key.owners.astype(np.int32), by_key.values_or_ones()
    frequencies, squared_scales = scaling.frequencies, scaling.squared_scales

    # A feature is as important as its most important weight. One with none still counts in a text's norm.
    importance = np.abs(values) * np.sqrt(frequencies * (squared_scales > 0))[order][features]
    weightless_importance = np.sqrt(frequencies * squared_scales)[order]
    feature_importance = np.where(by_key.sizes == 0, weightless_importance, 0).astype(np.float32)
    del weightless_importance
    np.maximum.at(feature_importance, features, importance)
    cutoff = _importance_cutoff(feature_importance, importance, _how_many_fit(job, corpus, len(bias), 1))
    kept, kept_features = importance >= cutoff, feature_importance >= cutoff
    features, values = features[kept], values[kept]

    largest = np.full(len(order), 1e-20, np.float32)
    np.maximum.at(largest, features, np.abs(values))
    quantization_scales = _to_bfloat16(largest / np.float32(127), ROUND_UP)  # so that no multiple passes 127
    columns = order[kept_features]
    return LinearScorer(
        task=job.data.task,
        spec=corpus.spec,
        normalised=scaling.normalised,
        stop_keys=corpus.stop_keys,
        keys=corpus.keys[columns],
        weights=np.rint(values / from_bfloat16(quantization_scales)[features]).astype(np.int8),
        quantization_scales=quantization_scales[kept_features],
        squared_scales=_to_bfloat16(squared_scales[columns], ROUND_TO_NEAREST),
        bias=bias,
        sizes=np.bincount(features, minlength=len(order))[kept_features].astype(np.uint16),
        labels=by_key.ids[kept].astype(np.uint16),
        coverage=corpus.coverage,
    )


def _importance_cutoff(of_features: Floats, of_weights: Floats, max_bytes: int) -> np.float32:
    """The lowest importance to keep if the model is to fit, found by bisection on a log scale."""

    def fits(cutoff: np.float32) -> bool:
        features, weights = np.count_nonzero(of_features >= cutoff), np.count_nonzero(of_weights >= cutoff)
        return bool(SPARSE_FEATURE_BYTES * features + SPARSE_WEIGHT_BYTES * weights <= max_bytes)

    low, high = np.float32(1e-12), np.float32(of_features.max() + 1)
    if fits(low):
        return low
    for _ in range(20):
        middle = np.sqrt(low * high)
        if fits(middle):
            high = middle
        else:
            low = middle
    return high


def _to_bfloat16(values: Floats, rounding: int) -> NDArray[np.uint16]:
    return ((values.view(np.uint32) + rounding) >> 16).astype(np.uint16)


def from_bfloat16(bits: NDArray[np.uint16]) -> Floats:
    return (bits.astype(np.uint32) << 16).view(np.float32)


def _how_many_fit(job: Job, corpus: Corpus, outputs: int, bytes_each: int) -> int:
    """How many things of this size the model has room for, beside its bias and stop words."""
    max_bytes = DEFAULT_MAX_BYTES if job.max_bytes is None else job.max_bytes
    free = max_bytes - 4 * outputs - corpus.stop_keys.nbytes
    if free < job.data.task.labels * max(bytes_each, SPARSE_FEATURE_BYTES + SPARSE_WEIGHT_BYTES):
        raise UsageError(f"--max-size leaves no room for the weights; raise it by well over {max(-free, 1000):,} bytes")
    return free // bytes_each
