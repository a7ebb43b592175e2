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
from textclf_cli.data.training_set import Task
from textclf_cli.errors import ModelError
from textclf_cli.models.architecture import Attributions, Scores
from textclf_cli.models.coverage import Coverage, Discount, WordCounts, restore_coverage, saved_coverage
from textclf_cli.models.linear.feature_spec import FeatureSpec
from textclf_cli.models.linear.scoring_kernel import Table
from textclf_cli.models.linear.settings import LONGEST_NGRAM
from textclf_cli.models.tensors import Tensors, checked
from textclf_cli.text.keys import Keys

BFLOAT16_INFINITY = 0x7F80
TENSORS = ("stop_keys", "keys", "weights", "steps", "energies", "bias", "sizes", "labels")


def outputs(task: Task) -> int:
    """Two exclusive labels need one score: the first's."""
    return 1 if task.labels == 2 and not task.multi_label else task.labels


def for_each_label(task: Task, values: NDArray[np.float32]) -> NDArray[np.float32]:
    """A column for each label, from those of the outputs and any padding."""
    values = values[:, : outputs(task)]
    return values if outputs(task) == task.labels else values * np.array([1, -1], np.float32)


def say_if_not_on_cpu(runtime: Runtime) -> None:
    if runtime.device.startswith("cuda"):
        runtime.notify("linear models are fastest on the CPU, so this one runs there")


@dataclass(frozen=True)
class LinearScorer:
    """A text's score is `bias + sum(step * weights)` over its keys; if normalised, the sum is over `sqrt(energy)`."""

    task: Task
    design: FeatureSpec
    normalised: bool
    stop_keys: Keys  # ascending, as are the keys
    keys: Keys
    weights: NDArray[np.int8]
    steps: NDArray[np.uint16]  # bfloat16, as are the energies
    energies: NDArray[np.uint16]
    bias: NDArray[np.float32]
    # In the sparse layout `weights` is flat. Each key has so many of them, for these labels.
    sizes: NDArray[np.uint16] | None = None
    labels: NDArray[np.uint16] | None = None
    coverage: Coverage | None = None

    @cached_property
    def table(self) -> Table:
        if self.sizes is None:
            return Table(self.keys, self.steps, self.energies, self.weights, self.bias, self.normalised)
        ends = np.cumsum(self.sizes, dtype=np.uint32)
        spans = np.stack([ends - self.sizes, ends], axis=1).view(np.int8)
        table = Table(self.keys, self.steps, self.energies, spans, self.bias, self.normalised)
        table.point_at(self.labels, self.weights)
        return table

    def scores(self, inputs: Inputs) -> Scores:
        scores, discount = self._undiscounted(inputs)
        return discount.scores(scores) if discount else scores

    def _undiscounted(self, inputs: Inputs) -> tuple[Scores, Discount | None]:
        features = self.design.features(self.task.tokenizer, self.stop_keys, inputs)
        reads_codes = self.coverage is not None and self.coverage.symbols != "never"
        values, tokens, known, *word_counts = self.table.score(features, self.task.labels, reads_codes)
        scores = Scores(values, tokens, known, np.zeros(len(known), bool))
        if self.coverage is None:
            return scores, None
        return scores, self.coverage.discount(self.task, known, WordCounts(*word_counts), lambda: self.bias)

    def attribute(self, inputs: Inputs, chosen: Rows, other: Rows) -> Attributions:
        labels, signs = np.stack([chosen, other], axis=1), np.stack([np.ones(len(other)), -1.0 * (other >= 0)], axis=1)
        if len(self.bias) < self.task.labels:  # the second label's score is the negative of the first's
            labels, signs = labels * 0, signs * (1 - 2 * labels)
        columns = np.maximum(labels, 0)
        features = self.design.features(self.task.tokenizer, self.stop_keys, inputs, traced=True)
        (rows, firsts, lasts), weights = self.table.attribute(features, columns, signs.astype(np.float32))
        found = Attributions("exact", (self.bias[columns] * signs).sum(axis=1), rows, firsts, lasts, weights)
        discount = self._undiscounted(inputs)[1]
        return discount.attributions(found, chosen, other) if discount else found

    def word_by_word(self) -> "LinearScorer":
        """Scores a word by its own weights, whatever its length and place."""
        design = msgspec.structs.replace(self.design, positional=False)
        return replace(self, normalised=False, design=design, coverage=None)

    def settings(self) -> dict[str, Any]:
        shape = {
            "layout": "dense" if self.sizes is None else "sparse",
            "features": len(self.keys),
            "normalised": self.normalised,
        }
        return shape | msgspec.structs.asdict(self.design) | saved_coverage(self.coverage)

    def tensors(self) -> Tensors:
        return {name: getattr(self, name) for name in TENSORS if getattr(self, name) is not None}


def restore(task: Task, settings: dict[str, Any], tensors: Tensors, runtime: Runtime) -> LinearScorer:
    say_if_not_on_cpu(runtime)
    if settings.get("layout") not in ("dense", "sparse"):
        raise ModelError("its weights have a layout from a newer textclf; upgrade textclf")
    keys = checked(tensors, "keys", np.uint32, None)
    sizes = labels = None
    if settings["layout"] == "sparse":
        sizes = checked(tensors, "sizes", np.uint16, len(keys))
        labels = checked(tensors, "labels", np.uint16, int(sizes.sum(dtype=np.int64)))
        if labels.max(initial=0) >= outputs(task) or len(labels) >= 1 << 32:
            raise ModelError("its feature table is inconsistent")
    scorer = LinearScorer(
        task,
        msgspec.convert(settings, FeatureSpec),
        bool(settings.get("normalised")),
        checked(tensors, "stop_keys", np.uint32, None),
        keys,
        checked(tensors, "weights", np.int8, *((len(keys), outputs(task)) if labels is None else labels.shape)),
        checked(tensors, "steps", np.uint16, len(keys)),
        checked(tensors, "energies", np.uint16, len(keys)),
        checked(tensors, "bias", np.float32, outputs(task)),
        sizes,
        labels,
        restore_coverage(settings),
    )
    largest = max(scorer.steps.max(initial=0), scorer.energies.max(initial=0))
    if (keys[1:] <= keys[:-1]).any() or largest >= BFLOAT16_INFINITY or not 0 < scorer.design.ngrams <= LONGEST_NGRAM:
        raise ModelError("its feature table is inconsistent")
    return scorer
