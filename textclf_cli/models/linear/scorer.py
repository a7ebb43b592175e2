"""The saved form of a linear model, and prediction with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textclf_cli.errors import ModelError
from textclf_cli.models.architecture import Runtime, Scores, Task, Tensors, checked
from textclf_cli.models.linear.scoring_kernel import Table
from textclf_cli.records.fields import Text
from textclf_cli.text.features_kernel import Features

BFLOAT16_INFINITY = 0x7F80


def outputs(task: Task) -> int:
    """Two exclusive labels need one score: the first's."""
    return 1 if task.labels == 2 and not task.multi_label else task.labels


def say_if_not_on_cpu(runtime: Runtime) -> None:
    if runtime.device.startswith("cuda"):
        runtime.notify("linear models are fastest on the CPU, so this one runs there")


@dataclass(frozen=True)
class LinearScorer:
    """A text's score is `bias + sum(step * weights) / sqrt(sum(energy))` over its features' rows."""

    task: Task
    char_ngrams: bool  # whether words without a row are spelt out
    keys: NDArray[np.uint32]  # ascending
    weights: NDArray[np.int8]
    steps: NDArray[np.uint16]  # bfloat16, as are the energies
    energies: NDArray[np.uint16]
    bias: NDArray[np.float32]

    @cached_property
    def table(self) -> Table:
        return Table(self.keys, self.steps, self.energies, self.weights, self.char_ngrams)

    def scores(self, texts: Sequence[Text]) -> Scores:
        sums, tokens, known = self.table.score(Features(self.task.tokenizer.scanner(texts)))
        values = sums[:, : len(self.bias)] + self.bias
        if len(self.bias) < self.task.labels:
            values = values * np.array([1, -1], np.float32)
        return Scores(values, tokens, known)

    def settings(self) -> dict[str, Any]:
        return {"layout": "dense", "features": len(self.keys), "char_ngrams": self.char_ngrams}

    def tensors(self) -> Tensors:
        return {name: getattr(self, name) for name in ("keys", "weights", "steps", "energies", "bias")}


def restore(task: Task, settings: dict[str, Any], tensors: Tensors, runtime: Runtime) -> LinearScorer:
    say_if_not_on_cpu(runtime)
    if settings.get("layout") != "dense":
        raise ModelError("its weights have a layout from a newer textclf; upgrade textclf")
    keys = checked(tensors, "keys", np.uint32, None)
    scorer = LinearScorer(
        task,
        bool(settings.get("char_ngrams")),
        keys,
        checked(tensors, "weights", np.int8, len(keys), outputs(task)),
        checked(tensors, "steps", np.uint16, len(keys)),
        checked(tensors, "energies", np.uint16, len(keys)),
        checked(tensors, "bias", np.float32, outputs(task)),
    )
    largest = max(scorer.steps.max(initial=0), scorer.energies.max(initial=0))
    if (keys[1:] <= keys[:-1]).any() or largest >= BFLOAT16_INFINITY:
        raise ModelError("its feature table is inconsistent")
    return scorer
