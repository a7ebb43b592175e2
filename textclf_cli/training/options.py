"""The options of training, as the command and the Python API share them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, get_args

from msgspec import Meta

from textclf_cli.core.units import parse_seconds
from textclf_cli.data.labels import LabelCase
from textclf_cli.data.tokenizer_choice import TokenizerChoice
from textclf_cli.errors import UsageError, quote
from textclf_cli.io.decoding import BadRecord
from textclf_cli.io.label_values import Label, as_labelling
from textclf_cli.models.model import Model
from textclf_cli.models.registry import parse_settings
from textclf_cli.models.settings import Settings, is_path

AUTO = "auto"  # in place of an architecture: search for the best


class SearchSettings(Settings, frozen=True):
    budget: str | float = "5m"
    metric: Literal["accuracy", "macro_f1", "micro_f1"] | None = None
    min_speed: Annotated[float, Meta(gt=0, le=1e9)] | None = None
    encoder: str | None = None
    feature: tuple[str, ...] = ()

    def check(self, given: set[str]) -> None:
        parse_seconds(self.budget)


@dataclass(frozen=True)
class TrainOptions:
    arch: str = "linear"
    text: tuple[str, ...] = ()  # by default, the fields that the tokenizer stamp names, or "text"
    tokenizer: TokenizerChoice = field(default_factory=TokenizerChoice)
    label: str = "label"
    label_case: LabelCase = "auto"
    none_label: Label | None = None  # rows with this label are out of scope
    weight: str | None = None
    id: str | None = None
    soft_labels: str | None = None
    like: Model | None = None  # the model that this one succeeds
    class_weight: str = "none"
    max_size: int | None = None
    seed: int = 0
    given: Mapping[str, Any] = field(default_factory=dict)  # the architecture's own options

    @cached_property
    def settings(self) -> Settings:
        if self.arch == AUTO:
            return parse_settings(AUTO, self.given, SearchSettings)
        return parse_settings(self.arch, self.given)

    def for_dev(self) -> "TrainOptions":
        return replace(self, weight=None, id=None, soft_labels=None)

    def recorded(self) -> dict[str, Any]:
        """The options as they were given, with true in place of a path."""
        values = {name: getattr(self.settings, name) for name in sorted(self.given)}
        values |= {name: True for name, value in values.items() if is_path(name, value)}
        common = {name: getattr(self, name) for name in ("seed", "weight", "id", "class_weight", "max_size")}
        optional = {"soft_labels": self.soft_labels, "sentencepiece": self._sentencepiece_options()}
        return common | {name: value for name, value in optional.items() if value} | {"options": values}

    def _sentencepiece_options(self) -> Any:
        """How the sentencepiece vocabulary was learned, if `train` learned it for this model or the old one."""
        if self.tokenizer.must_learn:
            return {name: getattr(self.tokenizer, name) for name in ("keep_case", "vocab_size", "pieces")}
        if self.like and self.like.header.arch == self.arch and not self.tokenizer.given:
            return self.like.header.training.get("sentencepiece")
        return None

    @property
    def feature_fields(self) -> tuple[str, ...]:
        return tuple(getattr(self.settings, "feature", ()))

    def __post_init__(self) -> None:
        if self.class_weight not in ("none", "balanced"):
            raise UsageError(f"--class-weight is none or balanced, not {quote(self.class_weight)}")
        if self.label_case not in get_args(LabelCase):
            raise UsageError(f"--label-case is auto, fold or keep, not {quote(self.label_case)}")
        if self.none_label is not None and not _is_one_label(self.none_label):
            raise UsageError(f"--none-label takes one label, not {quote(self.none_label)}")
        if not 0 <= self.seed < 2**63:
            raise UsageError("--seed is a whole number from 0 to 2**63 - 1")
        if self.label.casefold() in map(str.casefold, self.text + self.feature_fields):
            raise UsageError("--text and --feature must not name the field that holds the label")


def _is_one_label(value: Any) -> bool:
    try:
        return isinstance(as_labelling(value), str | int | float)
    except BadRecord:
        return False


class Invocation(NamedTuple):
    """What a command that repeats a search needs besides the options."""

    files: Sequence[str] = ()
    others: Mapping[str, Any] = {"-o": "MODEL"}
