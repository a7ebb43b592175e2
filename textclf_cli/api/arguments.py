"""Turns the arguments of the API's functions into what the operations take."""

import dataclasses
import inspect
import logging
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, TypeVar

import numpy as np

from textclf_cli.core.keywords import check_keywords
from textclf_cli.core.runtime import Runtime, check_device
from textclf_cli.core.threads import cores_for
from textclf_cli.core.units import parse_memory
from textclf_cli.io.frames import as_fields, open_data
from textclf_cli.io.reading import RecordSource
from textclf_cli.models import file
from textclf_cli.models.model import Model
from textclf_cli.operations.checks import ModelOrPath, open_model

Options = TypeVar("Options")
Data = Any  # records, a table or, where no label is needed, texts

# Options that a command takes several times. A keyword gives one value or a list.
_REPEATABLE = ("text", "keep", "columns", "back_translate", "translation_model")


def make_runtime(jobs: int | None = None, device: str = "auto", memory: str | int | None = None) -> Runtime:
    """A runtime whose notices go to the `textclf` logger."""
    notify = logging.getLogger("textclf").warning
    return Runtime(cores_for(jobs), check_device(device), notify, memory=parse_memory(memory))


def make_options(
    kind: type[Options], keywords: Mapping[str, Any], function: Callable[..., Any], others: Collection[str] = ()
) -> Options:
    """An operation's dataclass of options, from the keywords that `function` was given. None is a keyword not given.

    A mistyped keyword is answered with the nearest among the dataclass's fields, the function's own and `others`.
    """
    fields = [field.name for field in dataclasses.fields(kind)]  # type: ignore[arg-type]
    check_keywords(keywords, [*fields, *named_keywords(function), *others], function.__name__)
    return kind(**{name: _plain(name, value) for name, value in keywords.items() if value is not None})


def named_keywords(function: Callable[..., Any]) -> list[str]:
    """The parameters of a function, without its `**options`."""
    parameters = inspect.signature(function).parameters.values()
    return [parameter.name for parameter in parameters if parameter.kind is not parameter.VAR_KEYWORD]


def _plain(name: str, value: Any) -> Any:
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    elif isinstance(value, np.generic):
        value = value.item()
    if name not in _REPEATABLE:
        return value
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [_plain("", one) for one in value]
    return [value]


def open_texts(rows: Data, fields: Any, model: Model | None = None) -> RecordSource:
    """Opens rows among which a bare text stands for a record, in the first of `fields` or else of the model's."""
    default = model.header.text_fields if model else ["text"]
    return open_data(rows, (as_fields(fields) or default)[0])


def open_fallback(model: ModelOrPath, runtime: Runtime) -> Model:
    """`open_model`, with the checksum by which a precision target names its fallback, even if that is not saved yet."""
    fallback = open_model(model, runtime)
    if fallback.facts:
        return fallback
    return dataclasses.replace(fallback, facts=file.decode(fallback.to_bytes()).facts)
