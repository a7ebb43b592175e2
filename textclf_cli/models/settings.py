"""The base of every architecture's options."""

import os
from collections.abc import Iterable
from typing import Any

import msgspec

from textclf_cli.errors import UsageError

# The settings that name a file which training reads, or writes.
READ_PATHS = ("vectors", "stop_words")
WRITTEN_PATHS = ("checkpoint", "log")
PATH_SETTINGS = (*READ_PATHS, *WRITTEN_PATHS)


class Settings(msgspec.Struct, frozen=True):
    """An architecture's options, with their defaults and ranges. commands/arch_options.py has their help."""

    def check(self, given: set[str]) -> None:
        """Raises UsageError if options that were given do not go together."""

    @staticmethod
    def refuse(names: Iterable[str], context: str) -> None:
        """Raises UsageError if there are any `names`, which are options that do not apply to `context`."""
        if first := min(names, default=None):
            raise UsageError(f"{flag(first)} does not apply to {context}")


def is_path(name: str, value: Any) -> bool:
    """Whether a setting names a file or a folder, which a model must not show."""
    if name == "encoder":
        return os.path.exists(value)
    return name in PATH_SETTINGS and value not in (None, "english")


def flag(name: str) -> str:
    """An option as the command line spells it."""
    return "--" + name.replace("_", "-")
