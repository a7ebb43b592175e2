"""What an architecture supplies: a Learner that fits weights, and a Scorer that uses them.

Hold-out, labels, softmax or sigmoid, calibration, thresholds, saving and streaming are not its business.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Rows
from textclf_cli.core.runtime import Runtime
from textclf_cli.data.inputs import Inputs
from textclf_cli.data.labelled_rows import LabelledRows, Task
from textclf_cli.models.settings import Settings
from textclf_cli.models.tensors import Tensors
from textclf_cli.text.keys import Keys


class Job(NamedTuple):
    """What a Learner is given."""

    data: LabelledRows
    seed: int
    max_bytes: int | None  # for the tensors
    runtime: Runtime


class Scores(NamedTuple):
    """A Scorer's uncalibrated output for some texts."""

    values: NDArray[np.float32]  # a row a text, a column a label; higher is likelier
    tokens: NDArray[np.int32]  # 0 for an empty text
    known: NDArray[np.int32]  # 0 if the model has seen nothing in the text
    cut: NDArray[np.bool_]  # whether the model read only the start of the text

    @classmethod
    def joined(cls, parts: Sequence["Scores"]) -> "Scores":
        """The rows of all the parts, in order."""
        return cls._make(np.concatenate(columns) for columns in zip(*parts, strict=True))

    def take(self, rows: NDArray[Any] | slice) -> "Scores":
        """A copy of some rows."""
        return Scores._make(column[rows].copy() for column in self)


class Attributions(NamedTuple):
    """How much each part of some texts adds to their margins.

    For each text, its base and the weights of its entries add up to its margin.
    """

    method: str
    base: NDArray[np.float32]
    # One for each entry, which is a run of a text's tokens. A first token of -1 - n stands for the text's
    # category n, and one past its tokens for its length.
    rows: Rows
    firsts: Rows
    lasts: Rows
    weights: NDArray[np.float32]


class Scorer(Protocol):
    """Learned weights. `scores` is called from several threads, and no row depends on another."""

    @property
    def keys(self) -> Keys:
        """Hashed feature keys, ascending. They include those of all the tokens that have weights of their own."""

    def scores(self, inputs: Inputs) -> Scores: ...

    def attribute(self, inputs: Inputs, chosen: Rows, other: Rows) -> Attributions:
        """Splits each text's margin: the score of its `chosen` label, less that of its `other` unless that is -1."""

    def settings(self) -> dict[str, Any]:
        """What `restore` needs besides the tensors."""

    def tensors(self) -> Tensors: ...


class Learner(Protocol):
    """Fits weights. Making one does the work that all fits have in common, such as finding features."""

    # If fits are cheap, several are made to hold out more rows, and the model learns from all rows.
    # If not, there is one fit.
    cross_validates: bool
    fits_at_once: int  # that memory allows
    may_shift: bool  # whether calibration may favour labels; if not, it never changes the best one
    shares_work: bool  # whether the processes that torchrun starts can train it together
    facts: dict[str, Any]  # for the summary

    def fit(self, rows: Rows, watched: LabelledRows, report: Callable[[float], None]) -> Scorer:
        """Learns from `rows`. `watched` may only decide when to stop. The fractions reported add up to 1."""


@runtime_checkable
class FinishingLearner(Protocol):
    """A Learner that has a last step, for once the held-out rows are scored."""

    def finish(self, scorer: Any) -> Scorer:
        """The model to keep, given what its first `fit` returned."""


# Makes a Scorer of saved settings and tensors. It raises ModelError unless they are sound.
Restore = Callable[[Task, dict[str, Any], Tensors, Runtime], Scorer]


class Architecture(NamedTuple):
    """One value of `--arch`: its options, and how to train and to load it."""

    settings: type[Settings]
    learner: Callable[[Job, Any], Learner]
    restore: Restore
    tokenizer: str | None = "word"  # the default; None if it reads the raw text with one of its own
