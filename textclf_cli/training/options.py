"""The options of training, each declared once.

To add one that every architecture takes, add a field to TrainOptions with `option(...)`. The command and its help,
the Python keyword, the model's record of it, `--like` and the command that a search prints all follow from that.
"""
# ruff: noqa: RUF009

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cache, cached_property
from typing import Annotated, Any, Literal, NamedTuple, get_args

import msgspec
from msgspec import Meta

from textclf_cli.core.units import parse_seconds, parse_size
from textclf_cli.data.label_names import LabelName
from textclf_cli.data.label_options import (
    LABEL_OPTIONS,
    KnownLabels,
    LabelFields,
    LabelOptions,
    as_label_fields,
    as_label_names,
    as_marks,
    as_score_rule,
    as_separator,
    each_field,
)
from textclf_cli.data.label_reading.reader import LabelReader
from textclf_cli.data.labels import LabelCase
from textclf_cli.data.tokenizer_choice import TokenizerChoice
from textclf_cli.errors import UsageError, quote
from textclf_cli.io.decoding import BadRecord
from textclf_cli.io.label_values import Label, as_labelling
from textclf_cli.models.model import Model
from textclf_cli.models.registry import ARCHITECTURES, architecture, parse_settings
from textclf_cli.models.settings import Settings, flag, is_path

AUTO = "auto"  # in place of an architecture: search for the best
# Every model file has these, in this order. It has any other option only if that differs from its default.
ALWAYS_RECORDED = ("seed", "weight", "id", "class_weight", "max_size")
# These make no sense for quantities.
FOR_CLASSES = (
    "label_names",
    "label_separator",
    "label_scores",
    "label_case",
    "none_label",
    "soft_labels",
    "class_weight",
)


class Declaration(NamedTuple):
    """What is declared about an option that every architecture takes."""

    default: Any
    takes: str | None = None  # the help's name for its value; None for a flag
    help: str = ""  # empty if other commands share the option, and so commands/options.py has its help
    parse: Callable[[Any], Any] | None = None  # makes the field's value of what a user gives
    header_field: str | None = None  # where a model's header keeps it, if not in `training`
    applies_to_dev: bool = True

    def convert(self, value: Any) -> Any:
        """The field's value for what a user or a model file gives."""
        if self.parse:
            return self.parse(value)
        if isinstance(self.default, tuple):
            return (value,) if isinstance(value, str) else tuple(value)
        return value


def option(default: Any, takes: str | None = None, help: str = "", **more: Any) -> Any:
    """A field of TrainOptions that users can set. The arguments are those of Declaration."""
    return field(default=default, metadata={"declaration": Declaration(default, takes, help, **more)})


class SearchSettings(Settings, frozen=True):
    """The options of `--arch auto`."""

    budget: str | float = "5m"
    metric: Literal["accuracy", "macro_f1", "micro_f1"] | None = None
    min_speed: Annotated[float, Meta(gt=0, le=1e9)] | None = None
    encoder: str | None = None
    feature: tuple[str, ...] = ()

    def check(self, given: set[str]) -> None:
        parse_seconds(self.budget)


@dataclass(frozen=True)
class TrainOptions:
    """All that decides which model is learned from some records."""

    arch: str = option("linear", "NAME", f"One of {', '.join(ARCHITECTURES)}; or auto, to search.", header_field="arch")
    # With none, the fields that the tokenizer stamp names, or else "text".
    text: tuple[str, ...] = option((), header_field="text_fields")
    label: LabelFields = option("label", parse=as_label_fields, header_field="label_field")
    label_names: tuple[LabelName, ...] = option((), parse=as_label_names)
    multi_label: bool = option(False, None, "With --label-names: a text may have several labels, or none.")
    label_separator: str | None = option(None, parse=as_separator)
    label_scores: str | float | None = option(None, parse=as_score_rule)
    unlabelled: tuple[str, ...] = option((), parse=as_marks)
    labels_as_is: bool = option(False)
    numeric: bool = option(
        False, None, "The labels are quantities, such as stars; predict a number.", header_field="numeric"
    )
    label_case: LabelCase = option("auto", header_field="label_case")
    none_label: Label | None = option(None, header_field="none_label")
    weight: str | None = option(
        None, "FIELD", "The field that holds each row's weight, 0 or more.", applies_to_dev=False
    )
    id: str | None = option(None, applies_to_dev=False)
    soft_labels: str | None = option(
        None,
        "FIELD",
        "Learn rows without a label from the probabilities that predict --top put here.",
        applies_to_dev=False,
    )
    class_weight: str = option("none", "none|balanced", "With balanced, rare labels count as much as common ones.")
    max_size: int | None = option(
        None, "SIZE", "Drop the least useful features to fit a size such as 2MB.", parse=parse_size
    )
    seed: int = option(0)

    tokenizer: TokenizerChoice = field(default_factory=TokenizerChoice)
    arch_is_default: bool = field(default=False, compare=False)  # neither --arch nor --like chose it
    like: Model | None = None  # the model that this one succeeds
    given: Mapping[str, Any] = field(default_factory=dict)  # the architecture's own options
    known: KnownLabels = field(default_factory=KnownLabels)  # of an old model, and once the rows are read, of this one

    @cached_property
    def settings(self) -> Settings:
        """The architecture's own options, checked, with its defaults for those not given."""
        if self.arch == AUTO:
            return parse_settings(AUTO, self.given, SearchSettings)
        given = dict(self.given)
        if self.label_names and self.arch != "encoder" and "encoder" in given:  # it names the teacher
            parse_settings("encoder", {"encoder": given.pop("encoder")})
        return parse_settings(self.arch, given)

    def label_reader(self) -> LabelReader:
        """A new reader, for one input."""
        chosen = LabelOptions(**{name: getattr(self, name) for name in LABEL_OPTIONS})
        known = self.known.with_label(self.none_label)
        if self.multi_label:
            known = known._replace(multi_label=True)
        return LabelReader(chosen, known, self.numeric, [*(self.text or ["text"]), *self.feature_fields])

    def for_dev(self) -> "TrainOptions":
        """The options by which the rows of `--dev` are read."""
        unset = {name: declared.default for name, declared in COMMON_OPTIONS.items() if not declared.applies_to_dev}
        return replace(self, **unset)

    def recorded(self) -> dict[str, Any]:
        """The `training` of a model's header: the options as they were given, with true in place of a path."""
        record = {name: getattr(self, name) for name in ALWAYS_RECORDED}
        for name, declared in COMMON_OPTIONS.items():
            if declared.header_field is None and getattr(self, name) != declared.default:
                record[name] = getattr(self, name)
        if self.known.positions:
            record["label_positions"] = self.known.positions
        if sentencepiece := self._sentencepiece_options():
            record["sentencepiece"] = sentencepiece
        own = {name: getattr(self.settings, name, self.given[name]) for name in sorted(self.given)}
        record["options"] = {name: True if is_path(name, value) else value for name, value in own.items()}
        return record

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
        if self.multi_label and not self.label_names:
            raise UsageError("--multi-label needs --label-names; without them, give each row a list of labels")
        if self.numeric:
            self._check_numeric()
        if not 0 <= self.seed < 2**63:
            raise UsageError("--seed is a whole number from 0 to 2**63 - 1")
        inputs = {name.casefold() for name in self.text + self.feature_fields}
        if any(name.casefold() in inputs for name in each_field(self.label)):
            raise UsageError("--text and --feature must not name the field that holds the label")

    def _check_numeric(self) -> None:
        for name in FOR_CLASSES:
            if getattr(self, name) != COMMON_OPTIONS[name].default:
                raise UsageError(f"{flag(name)} does not apply to --numeric, which predicts a number and not a label")
        if "metric" in self.given:
            raise UsageError("--metric does not apply to --numeric, whose search goes by the squared error")
        if not isinstance(self.label, str):
            raise UsageError("--numeric takes one --label; train a model for each number")
        if self.like and not self.like.header.numeric and self.like.header.promise:
            raise UsageError("--numeric cannot keep the precision target of the --like model")


COMMON_OPTIONS: dict[str, Declaration] = {
    one.name: one.metadata["declaration"] for one in fields(TrainOptions) if one.metadata
}
TOKENIZER_OPTIONS = tuple(one.name for one in fields(TokenizerChoice))


@cache
def architecture_defaults() -> dict[str, dict[str, Any]]:
    """For each option that some architecture has, its default in each architecture that has it, `auto` included."""
    kinds = {name: architecture(name).settings for name in ARCHITECTURES} | {AUTO: SearchSettings}
    defaults: dict[str, dict[str, Any]] = defaultdict(dict)
    for arch, kind in kinds.items():
        for name, default in msgspec.structs.asdict(kind()).items():
            defaults[name][arch] = default
    return dict(defaults)


def _is_one_label(value: Any) -> bool:
    try:
        return isinstance(as_labelling(value), str | int | float)
    except BadRecord:
        return False


class Invocation(NamedTuple):
    """What a command that repeats a search needs besides the options."""

    files: Sequence[str] = ()
    others: Mapping[str, Any] = {"-o": "MODEL"}
