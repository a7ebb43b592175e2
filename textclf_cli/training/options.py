"""The options of training, as the command and the Python API share them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, get_args

from textclf_cli.errors import UsageError, quote
from textclf_cli.models.architecture import Settings, parse_settings
from textclf_cli.models.model import Model
from textclf_cli.records.labels import LabelCase
from textclf_cli.text.choice import TokenizerChoice

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 2**10, "mi": 2**20, "gi": 2**30}


@dataclass(frozen=True)
class TrainOptions:
    arch: str = "linear"
    text: tuple[str, ...] = ()  # by default, the fields that the tokenizer stamp names, or "text"
    tokenizer: TokenizerChoice = field(default_factory=TokenizerChoice)
    label: str = "label"
    label_case: LabelCase = "auto"
    weight: str | None = None
    id: str | None = None
    like: Model | None = None  # the model that this one succeeds
    class_weight: str = "none"
    max_size: int | None = None
    seed: int = 0
    given: Mapping[str, Any] = field(default_factory=dict)  # the architecture's own options

    @cached_property
    def settings(self) -> Settings:
        return parse_settings(self.arch, self.given)

    @property
    def feature_fields(self) -> tuple[str, ...]:
        return tuple(getattr(self.settings, "feature", ()))

    def __post_init__(self) -> None:
        if self.class_weight not in ("none", "balanced"):
            raise UsageError(f"--class-weight is none or balanced, not {quote(self.class_weight)}")
        if self.label_case not in get_args(LabelCase):
            raise UsageError(f"--label-case is auto, fold or keep, not {quote(self.label_case)}")
        if not 0 <= self.seed < 2**63:
            raise UsageError("--seed is a whole number from 0 to 2**63 - 1")
        if self.label.casefold() in map(str.casefold, self.text + self.feature_fields):
            raise UsageError("--text and --feature must not name the field that holds the label")


def parse_size(size: str | int | None) -> int | None:
    """Bytes, from a number with a decimal (MB) or binary (MiB) unit."""
    if size is None:
        return None
    match = re.fullmatch(r"([0-9]{0,15}\.?[0-9]{1,15}) ?([kmg]i?)?b?", str(size).strip().lower())
    if not match or not float(match[1]):
        raise UsageError(f"--max-size takes a size such as 2MB or 500kB, not {quote(size)}")
    return int(float(match[1]) * _UNITS[match[2] or ""])
