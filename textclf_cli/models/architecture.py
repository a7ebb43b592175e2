"""What an architecture supplies, and the table of those that exist.

Hold-out, labels, softmax or sigmoid, calibration, thresholds, saving and streaming are not its business.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, NamedTuple, Protocol, cast

import numpy as np
from numpy.typing import NDArray

from textclf_cli.errors import ModelError, UsageError, quote
from textclf_cli.records.fields import Text
from textclf_cli.records.labels import LabelRows, Notify
from textclf_cli.text.tokenizer import Tokenizer

# Modules, imported only when chosen.
ARCHITECTURES = {
    "linear": "textclf_cli.models.linear.svm",
}

Rows = NDArray[np.int64]
Tensors = dict[str, NDArray[Any]]
Progress = Callable[[str, float | None], None]  # a stage, and the share of it just finished


class Task(NamedTuple):
    tokenizer: Tokenizer
    labels: int
    multi_label: bool


@dataclass(frozen=True)
class TrainingSet:
    """Rows come shuffled, in an order that depends only on their content and the seed."""

    task: Task
    texts: list[Text]
    labels: LabelRows
    weights: NDArray[np.float32]  # positive, with mean 1
    sources: NDArray[np.uint64]  # equal for duplicates and augmented copies, which are next to each other
    originals: NDArray[np.bool_]
    lengths: NDArray[np.int64]  # in tokens


class HeldOut(NamedTuple):
    """Rows that a fit does not learn from."""

    texts: list[Text]
    labels: LabelRows  # may hold labels that training never saw, numbered after the task's
    weights: NDArray[np.float32]


def ignore(*_: object) -> None:
    """For a caller that wants no progress or no notices."""


@dataclass(frozen=True)
class Runtime:
    jobs: int = 1
    device: str = "auto"
    notify: Notify = ignore
    progress: Progress = ignore


class Scores(NamedTuple):
    values: NDArray[np.float32]  # a row a text, a column a label; higher is likelier
    tokens: NDArray[np.int32]  # 0 for an empty text
    known: NDArray[np.int32]  # 0 if the model has seen nothing in the text


class Scorer(Protocol):
    """Learned weights. `scores` is called from several threads, and no row depends on another."""

    def scores(self, texts: Sequence[Text]) -> Scores: ...

    def settings(self) -> dict[str, Any]: ...

    def tensors(self) -> Tensors: ...


class Learner(Protocol):
    """Does once whatever all fits on one training set share, such as finding its features."""

    # If fits are cheap, several run at once to hold out more rows, and the model learns from all rows.
    # If not, there is one fit.
    cheap: bool

    def fit(self, rows: Rows, watched: HeldOut, report: Callable[[float], None]) -> Scorer:
        """Learns from `rows`. `watched` may only decide when to stop. The shares reported add up to 1."""


class Architecture(Protocol):
    """A module with these two functions."""

    def learner(self, data: TrainingSet, seed: int, max_bytes: int | None, runtime: Runtime) -> Learner: ...

    def restore(self, task: Task, settings: dict[str, Any], tensors: Tensors, runtime: Runtime) -> Scorer:
        """Raises ModelError unless the tensors are safe to use."""


def architecture(name: str) -> Architecture:
    if name not in ARCHITECTURES:
        raise UsageError(f"there is no architecture {quote(name)}; choose from {', '.join(ARCHITECTURES)}")
    return cast(Architecture, import_module(ARCHITECTURES[name]))


def checked(tensors: Tensors, name: str, dtype: type[np.generic], *shape: int | None) -> NDArray[Any]:
    """A saved tensor, if it has this type and shape (None for any length) and is finite."""
    tensor = tensors.get(name)
    if (
        tensor is None
        or tensor.dtype != dtype
        or tensor.ndim != len(shape)
        or any(wanted not in (None, length) for wanted, length in zip(shape, tensor.shape, strict=True))
        or (tensor.dtype.kind == "f" and not np.isfinite(tensor).all())
    ):
        raise ModelError(f"its tensor {quote(name)} does not match its header")
    return tensor
