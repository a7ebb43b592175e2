"""What an architecture supplies, and the table of those that exist.

Hold-out, labels, softmax or sigmoid, calibration, thresholds, saving and streaming are not its business.
"""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any, NamedTuple, Protocol

import msgspec
import numpy as np
from numpy.typing import NDArray

from textclf_cli.errors import ModelError, UsageError, quote
from textclf_cli.models.targets import SoftLabels, Truth, listed_targets
from textclf_cli.records.labels import Label, LabelRows, Notify
from textclf_cli.text.design import Inputs, Keys
from textclf_cli.text.seen import sketch_of
from textclf_cli.text.sources import representatives
from textclf_cli.text.tokenizer import Tokenizer

# Each is an Architecture in a module of this package, imported only when chosen.
ARCHITECTURES = {
    "linear": "linear.default:LINEAR",
    "nb": "linear.bayes:NB",
    "maxent": "linear.textbook:MAXENT",
    "svm": "linear.textbook:SVM",
    "boe": "neural.boe:BOE",
    "rnn": "neural.rnn:RNN",
    "cnn": "neural.cnn:CNN",
    "vdcnn": "neural.vdcnn:VDCNN",
    "encoder": "encoder.learner:ENCODER",
}
DEFAULT_ENCODER = "intfloat/e5-small-v2"
DEFAULT_MEMORY = 2 * 10**9
PATH_SETTINGS = ("stop_words", "vectors", "checkpoint", "log")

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
    inputs: Inputs
    labels: LabelRows
    weights: NDArray[np.float32]  # positive, with mean 1
    sources: NDArray[np.uint64]  # equal for duplicates, near-duplicates and augmented copies, which are adjacent
    originals: NDArray[np.bool_]
    lengths: NDArray[np.int64]  # in tokens
    places: Rows  # of each row in the order read
    label_names: list[Label]
    wordings: NDArray[np.uint64]  # the texts' hashes (see text/shingles.py), in no order
    soft: SoftLabels | None = None

    def sketch(self, max_size: int | None) -> bytes:
        """What a model keeps in order to recognise these texts."""
        return sketch_of(self.wordings, max_size)

    def held_out(self, rows: Rows) -> "HeldOut":
        soft = self.soft and self.soft.take(rows)
        return HeldOut(self.inputs.take(rows), self.labels.take(rows), self.weights[rows], soft)

    @cached_property
    def source_numbers(self) -> Rows:
        """For each row, its source's number: 0, 1, ... in order."""
        return np.cumsum(np.insert(self.sources[1:] != self.sources[:-1], 0, False))

    @property
    def source_count(self) -> int:
        return int(self.source_numbers[-1]) + 1

    @cached_property
    def representatives(self) -> NDArray[np.bool_]:
        """The originals, and one copy of each source that has no original."""
        return representatives(self.sources, self.originals)

    @cached_property
    def shares(self) -> NDArray[np.float32]:
        """With mean 1. Augmented copies share their source's weight, but each label keeps that of all its rows."""
        if self.originals.all():
            return np.ones(len(self.sources), np.float32)
        source = self.source_numbers
        shares = (np.maximum(np.bincount(source, self.originals), 1) / np.bincount(source))[source]
        stratum = np.unique(self.labels.strata(), return_inverse=True)[1]
        return np.asarray(shares * (np.bincount(stratum) / np.bincount(stratum, shares))[stratum], np.float32)

    @cached_property
    def truth(self) -> Truth:
        return listed_targets(self.labels, self.soft, self.task.multi_label)

    @property
    def novelty(self) -> float:
        """Source texts for each row. Ten copies of every text are no more evidence than one."""
        return self.source_count / len(self.sources)


class HeldOut(NamedTuple):
    """Rows that a fit does not learn from."""

    inputs: Inputs
    labels: LabelRows  # may hold labels that training never saw, numbered after the task's
    weights: NDArray[np.float32]
    soft: SoftLabels | None = None


def ignore(*_: object) -> None:
    """For a caller that wants no progress or no notices."""


@dataclass(frozen=True)
class Runtime:
    jobs: int = 1
    device: str = "auto"
    notify: Notify = ignore
    progress: Progress = ignore
    epoch_done: Callable[[dict[str, Any]], None] = ignore
    memory: int = DEFAULT_MEMORY  # in bytes, for training
    rank: int = 0  # of this process, among those that torchrun started
    processes: int = 1


class Job(NamedTuple):
    data: TrainingSet
    seed: int
    max_bytes: int | None  # for the tensors
    runtime: Runtime


class Scores(NamedTuple):
    values: NDArray[np.float32]  # a row a text, a column a label; higher is likelier
    tokens: NDArray[np.int32]  # 0 for an empty text
    known: NDArray[np.int32]  # 0 if the model has seen nothing in the text
    cut: NDArray[np.bool_]  # whether the model read only the start of the text


class Attributions(NamedTuple):
    """For each text, its base and the weights of its entries add up to its margin."""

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
        """Ascending. They include those of all the tokens that have weights of their own."""

    def scores(self, inputs: Inputs) -> Scores: ...

    def attribute(self, inputs: Inputs, chosen: Rows, other: Rows) -> Attributions:
        """The margin of a text is the score of its `chosen` label, less that of its `other` unless that is -1."""

    def settings(self) -> dict[str, Any]:
        """What `restore` needs besides the tensors."""

    def tensors(self) -> Tensors: ...


class Learner(Protocol):
    """Does once whatever all fits on one training set share, such as finding its features."""

    # If fits are cheap, several are made to hold out more rows, and the model learns from all rows.
    # If not, there is one fit.
    cheap: bool
    fits_at_once: int  # that memory allows
    may_shift: bool  # whether calibration may favour labels; if not, it never changes the best one
    shares_work: bool  # whether the processes that torchrun starts can train it together
    facts: dict[str, Any]  # for the summary

    def fit(self, rows: Rows, watched: HeldOut, report: Callable[[float], None]) -> Scorer:
        """Learns from `rows`. `watched` may only decide when to stop. The shares reported add up to 1."""


class Settings(msgspec.Struct, frozen=True):
    """An architecture's options, with their defaults and ranges. commands/arch_options.py has their help."""

    def check(self, given: set[str]) -> None:
        """Raises UsageError if options that were given do not go together."""

    @staticmethod
    def refuse(names: Iterable[str], context: str) -> None:
        for name in sorted(names):
            raise UsageError(f"{flag(name)} does not apply to {context}")


class Architecture(NamedTuple):
    settings: type[Settings]
    learner: Callable[[Job, Any], Learner]
    restore: Callable[[Task, dict[str, Any], Tensors, Runtime], Scorer]  # raises ModelError unless they are sound
    tokenizer: str | None = "word"  # the default; None if it reads the raw text with one of its own


def architecture(name: str) -> Architecture:
    if name not in ARCHITECTURES:
        raise UsageError(f"there is no architecture {quote(name)}; choose from {', '.join(ARCHITECTURES)} or auto")
    module, attribute = ARCHITECTURES[name].split(":")
    found: Architecture = getattr(import_module(f"textclf_cli.models.{module}"), attribute)
    return found


def is_path(name: str, value: Any) -> bool:
    """Whether a setting names a file or a folder, which a model must not show."""
    if name == "encoder":
        return os.path.exists(value)
    return name in PATH_SETTINGS and value not in (None, "english")


def parse_seconds(time: str | float) -> float:
    match = re.fullmatch(r"([0-9]*\.?[0-9]+) ?(s|m|min|h)?", str(time).lower())
    if not match or not float(match[1]):
        raise UsageError(f"--budget takes a time such as 90s, 5m or 1h, not {quote(time)}")
    return float(match[1]) * {"s": 1, "m": 60, "h": 3600}[(match[2] or "s")[0]]


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def parse_settings(arch: str, given: Mapping[str, Any], kind: type[Settings] | None = None) -> Settings:
    kind = kind or architecture(arch).settings
    kind.refuse(given.keys() - set(kind.__struct_fields__), f"--arch {arch}")
    try:
        settings = msgspec.convert(given, kind, strict=False)
    except msgspec.ValidationError as error:
        cause, name = re.findall(r"(.*) - at `\$\.(\w+)", str(error), re.DOTALL)[0]
        choices = re.findall(r"'(\w+)'", str(next(f.type for f in msgspec.structs.fields(kind) if f.name == name)))
        advice = f"choose from {', '.join(choices)}" if choices else cause.replace("`", "").lower()
        raise UsageError(f"{flag(name)} cannot be {quote(given[name])} for --arch {arch}: {advice}") from None
    settings.check(set(given))
    return settings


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
