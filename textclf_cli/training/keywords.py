"""Makes TrainOptions from keywords, as the command and the Python API both pass them."""

import os
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from textclf_cli.core.keywords import check_keywords
from textclf_cli.errors import UsageError, quote
from textclf_cli.models.model import Model
from textclf_cli.training.options import COMMON_OPTIONS, TOKENIZER_OPTIONS, TrainOptions, architecture_defaults
from textclf_cli.training.retraining import options_like


def known_keywords() -> list[str]:
    """The names of all the options of training, with _ for -."""
    return [*COMMON_OPTIONS, "like", *TOKENIZER_OPTIONS, *architecture_defaults()]


def options_from_keywords(
    keywords: Mapping[str, Any], function: str = "train", others: Collection[str] = ("dev", "memory", "jobs", "device")
) -> TrainOptions:
    """Checks and converts options by name. None stands for one that was not given, and `like` is a Model.

    An unknown name is answered with the nearest known one, or the nearest of the `others` that `function` takes.
    """
    check_keywords(keywords, [*known_keywords(), *others], function)
    values = {name: _plain(value) for name, value in keywords.items() if value is not None}
    like = values.pop("like", None)
    if like is not None and not isinstance(like, Model):
        raise UsageError(f"like takes a model, not {quote(like)}; open its file with textclf_cli.load")
    common, given = {}, {}
    for name, value in values.items():
        if name in COMMON_OPTIONS:
            common[name] = COMMON_OPTIONS[name].convert(value)
        elif name in TOKENIZER_OPTIONS:
            common[name] = value
        elif isinstance(value, str) and _takes_several(name):
            given[name] = [value]
        else:
            given[name] = value
    return options_like(like, common, given)


def _plain(value: Any) -> Any:
    """A path as a string, and a NumPy scalar as Python's own."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.generic):
        return value.item()
    return value


def _takes_several(name: str) -> bool:
    return any(isinstance(default, tuple) for default in architecture_defaults().get(name, {}).values())
