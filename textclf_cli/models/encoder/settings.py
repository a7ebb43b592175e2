"""The options of `--arch encoder`."""

from typing import Annotated

from msgspec import Meta

from textclf_cli.models.neural.settings import Count, LoopSettings, Positive
from textclf_cli.models.registry import DEFAULT_ENCODER

ONE_RUN_ONLY = {"patience", "checkpoint", "log"}  # cross-fitting makes several short runs, and watches no rows
FINE_TUNING_ONLY = {"epochs", "budget", "batch_size", "learning_rate", "clip", *ONE_RUN_ONLY}


class EncoderSettings(LoopSettings, frozen=True):
    encoder: str = DEFAULT_ENCODER
    freeze: bool | None = None  # None leaves it to the data
    encode_all: bool = False
    max_length: Annotated[int, Meta(ge=4, le=100_000)] = 256
    batch_size: Count | None = None  # type: ignore[assignment]
    learning_rate: Positive | None = None  # type: ignore[assignment]
    clip: Positive = 1

    def check(self, given: set[str]) -> None:
        if self.freeze:
            self.refuse(given & FINE_TUNING_ONLY, "a frozen encoder")
        super().check(given)

    def changed(self, names: set[str]) -> list[str]:
        """Those of these options that differ from their defaults."""
        defaults = EncoderSettings()
        return [name for name in sorted(names) if getattr(self, name) != getattr(defaults, name)]
