"""The saved form of a linear model, and prediction with it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Rows
from textclf_cli.core.runtime import Runtime
from textclf_cli.data.inputs import Inputs
from textclf_cli.data.labelled_rows import Task
from textclf_cli.errors import ModelError
from textclf_cli.models.architecture import Attributions, Scores
from textclf_cli.models.coverage import Coverage, restore_coverage, saved_coverage
from textclf_cli.models.linear.feature_spec import FeatureSpec
from textclf_cli.models.linear.scoring_kernel import Scoring
from textclf_cli.models.linear.settings import LONGEST_NGRAM
from textclf_cli.models.linear.table_kernel import Table
from textclf_cli.models.tensors import Tensors, checked
from textclf_cli.text.keys import Keys

BFLOAT16_INFINITY = 0x7F80


def output_count(task: Task) -> int:
    """How many scores a model computes. Two exclusive labels need only the first's."""
    return 1 if task.labels == 2 and not task.multi_label else task.labels


def for_each_label(task: Task, values: NDArray[np.float32]) -> NDArray[np.float32]:
    """A column for each label, from those of the outputs and any padding."""
    values = values[:, : output_count(task)]
    return values if output_count(task) == task.labels else values * np.array([1, -1], np.float32)


def say_if_not_on_cpu(runtime: Runtime) -> None:
    if runtime.device.startswith("cuda"):
        runtime.notify("linear models are fastest on the CPU, so this one runs there")


@dataclass(frozen=True)
class LinearScorer:
    """A table of 8-bit weights by feature key.

    A text's scores are `bias + sum(quantization_scale * weights) / norm`, over its known keys. The norm is
    `sqrt(sum(squared_scale))` if the model is normalised, and otherwise 1.
    """

    task: Task
    spec: FeatureSpec
    normalised: bool
    stop_keys: Keys  # ascending, as are the keys
    keys: Keys
    weights: NDArray[np.int8]
    quantization_scales: NDArray[np.uint16]  # bfloat16, as are the squared scales
    squared_scales: NDArray[np.uint16]
    bias: NDArray[np.float32]
    # In the sparse layout `weights` is flat. Each key has so many of them, for these labels.
    sizes: NDArray[np.uint16] | None = None
    labels: NDArray[np.uint16] | None = None
    coverage: Coverage | None = None

    @cached_property
    def table(self) -> Table:
        """The weights laid out for fast look-up, on first use."""
        return Table(self)

    def __getstate__(self) -> dict[str, Any]:
        """Leaves the table out of a pickle or a copy, which builds its own."""
        return {name: value for name, value in vars(self).items() if name != "table"}

    def scores(self, inputs: Inputs) -> Scores:
        values, tokens, known = self.scoring(inputs).scores(self.task.labels, self.task.multi_label)
        return Scores(values, tokens, known, np.zeros(len(known), bool))

    def scoring(self, inputs: Inputs, traced: bool = False) -> Scoring:
        """The kernel for one batch."""
        features = self.spec.features(self.task.tokenizer, self.stop_keys, inputs, traced=traced)
        return Scoring(self.table, features, self.coverage)

    def attribute(self, inputs: Inputs, chosen: Rows, other: Rows) -> Attributions:
        labels = np.stack([chosen, other], axis=1)
        signs = np.stack([np.ones(len(other)), -1.0 * (other >= 0)], axis=1)
        if len(self.bias) < self.task.labels:  # the second label's score is the negative of the first's
            signs = np.where(labels == 1, -signs, signs)
            labels = np.zeros_like(labels)
        columns = np.maximum(labels, 0)
        scoring = self.scoring(inputs, traced=True)
        (rows, firsts, lasts), weights, trust = scoring.attribute(columns, signs.astype(np.float32))
        base = (self.bias[columns] * signs).sum(axis=1)
        if not self.task.multi_label:  # whose scores shrink towards the bias, and not towards 0
            base *= trust
        return Attributions("exact", base.astype(np.float32), rows, firsts, lasts, weights)

    def word_by_word(self) -> "LinearScorer":
        """A copy that scores a word by its own weights, whatever its length and place."""
        spec = msgspec.structs.replace(self.spec, positional=False)
        return replace(self, normalised=False, spec=spec, coverage=None)

    def settings(self) -> dict[str, Any]:
        shape = {
            "layout": "dense" if self.sizes is None else "sparse",
            "features": len(self.keys),
            "normalised": self.normalised,
        }
        return shape | msgspec.structs.asdict(self.spec) | saved_coverage(self.coverage)

    def tensors(self) -> Tensors:
        """The arrays, under the names that model files have for them."""
        tensors: Tensors = {
            "stop_keys": self.stop_keys,
            "keys": self.keys,
            "weights": self.weights,
            "steps": self.quantization_scales,
            "energies": self.squared_scales,
            "bias": self.bias,
        }
        if self.sizes is not None and self.labels is not None:
            tensors |= {"sizes": self.sizes, "labels": self.labels}
        return tensors


def restore(task: Task, settings: dict[str, Any], tensors: Tensors, runtime: Runtime) -> LinearScorer:
    """Makes a scorer from a model file's contents. It checks all that the kernel will take on trust."""
    say_if_not_on_cpu(runtime)
    if settings.get("layout") not in ("dense", "sparse"):
        raise ModelError("its weights have a layout from a newer textclf; upgrade textclf")
    keys = checked(tensors, "keys", np.uint32, None)
    sizes = labels = None
    weights_shape: tuple[int, ...] = (len(keys), output_count(task))
    if settings["layout"] == "sparse":
        sizes = checked(tensors, "sizes", np.uint16, len(keys))
        labels = checked(tensors, "labels", np.uint16, int(sizes.sum(dtype=np.int64)))
        if labels.max(initial=0) >= output_count(task) or len(labels) >= 1 << 32:
            raise ModelError("its feature table is inconsistent")
        weights_shape = labels.shape
    scorer = LinearScorer(
        task=task,
        spec=msgspec.convert(settings, FeatureSpec),
        normalised=bool(settings.get("normalised")),
        stop_keys=checked(tensors, "stop_keys", np.uint32, None),
        keys=keys,
        weights=checked(tensors, "weights", np.int8, *weights_shape),
        quantization_scales=checked(tensors, "steps", np.uint16, len(keys)),
        squared_scales=checked(tensors, "energies", np.uint16, len(keys)),
        bias=checked(tensors, "bias", np.float32, output_count(task)),
        sizes=sizes,
        labels=labels,
        coverage=restore_coverage(settings),
    )
    largest = max(scorer.quantization_scales.max(initial=0), scorer.squared_scales.max(initial=0))
    if (keys[1:] <= keys[:-1]).any() or largest >= BFLOAT16_INFINITY or not 0 < scorer.spec.ngrams <= LONGEST_NGRAM:
        raise ModelError("its feature table is inconsistent")
    return scorer
