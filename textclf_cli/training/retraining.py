"""`train --like`: the options that made an old model."""

from typing import Any

import msgspec

from textclf_cli.data.label_options import LabelOptions
from textclf_cli.data.labels import LabelCase
from textclf_cli.data.tokenizer_choice import TokenizerChoice
from textclf_cli.errors import UsageError
from textclf_cli.io.label_values import Label
from textclf_cli.models.file import Header
from textclf_cli.models.model import Model
from textclf_cli.models.remembered_labels import known_labels, remembered_options
from textclf_cli.models.settings import READ_PATHS, WRITTEN_PATHS, flag
from textclf_cli.training.options import AUTO, COMMON_OPTIONS, TOKENIZER_OPTIONS, TrainOptions


class _Sentencepiece(msgspec.Struct):
    """The options with which an old model's vocabulary was learned."""

    keep_case: bool = False
    vocab_size: int | None = None
    pieces: str | None = None


def options_like(old: Model | None, asked: dict[str, Any], given: dict[str, Any]) -> TrainOptions:
    """The options of a new model, with those of the `old` one as the defaults.

    `asked` has the common and the tokenizer options, and `given` the architecture's own. None asks for nothing.
    """
    asked = {name: value for name, value in asked.items() if value is not None and value != ()}
    tokenizer_options = {name: asked.pop(name) for name in TOKENIZER_OPTIONS if name in asked}
    if old is None:
        tokenizer = TokenizerChoice(**tokenizer_options)
        return TrainOptions(given=given, tokenizer=tokenizer, arch_is_default="arch" not in asked, **asked)
    header = old.header
    arch = asked.get("arch", header.arch)
    if arch == header.arch:
        given = _architecture_options_like(header, given)
    elif header.training.get("label_names") and arch != AUTO:  # another architecture has the same teacher
        given = _architecture_options_like(header, given, only="encoder")
    if arch == header.arch or (arch == AUTO and header.arch == "linear"):  # a search starts from `linear`
        tokenizer_options = _tokenizer_options_like(old, tokenizer_options)
    common = _common_options_of(header) | asked
    known = known_labels(header)._replace(positions=0)  # the new rows may have more labels
    return TrainOptions(given=given, like=old, known=known, tokenizer=TokenizerChoice(**tokenizer_options), **common)


def _common_options_of(header: Header) -> dict[str, Any]:
    """Those that a model's header records. A list becomes a tuple again."""
    found = {}
    for name, declared in COMMON_OPTIONS.items():
        if declared.header_field:
            value = getattr(header, declared.header_field)
        else:
            value = header.training.get(name, declared.default)
        found[name] = tuple(value) if isinstance(value, list) else value
    return found | remembered_options(header)


def _architecture_options_like(header: Header, given: dict[str, Any], only: str | None = None) -> dict[str, Any]:
    """Fills in the architecture's own options that were not given. The old run's output files are not reused."""
    inherited = {name: value for name, value in header.training["options"].items() if name not in WRITTEN_PATHS}
    given = {name: value for name, value in inherited.items() if only in (None, name)} | given
    for name in (*READ_PATHS, "encoder"):
        if given.get(name) is True:
            raise UsageError(f"the old model had a path for {flag(name)}, and keeps no path; pass it again")
    return given


def _tokenizer_options_like(old: Model, asked: dict[str, Any]) -> dict[str, Any]:
    """Fills in the tokenizer options that were not asked for. With none at all, the old tokenizer itself is kept."""
    asked = {name: value for name, value in asked.items() if value is not False}
    settings = old.tokenizer.settings
    if not asked or TokenizerChoice(asked.get("tokenizer")).file:
        return asked
    if settings.name != "sentencepiece":
        return {"tokenizer": settings.name, "keep_case": settings.keep_case} | asked
    try:
        learned = msgspec.convert(old.header.training.get("sentencepiece"), _Sentencepiece)
    except msgspec.ValidationError:  # the vocabulary came from a file or from stamps, or the model does not say
        learned = _Sentencepiece(vocab_size=len(old.tokenizer.vocabulary() or []))
    if asked.get("tokenizer", settings.name) != settings.name:
        return {"keep_case": learned.keep_case} | asked
    return {"tokenizer": settings.name} | msgspec.structs.asdict(learned) | asked


def options_for_reading(
    model: Model,
    text: list[str] | None,
    labels: LabelOptions,
    case: LabelCase | None,
    none_label: Label | None = None,
) -> TrainOptions:
    """The options by which labelled rows are read as the model's own were, but for those that are given."""
    header = model.header
    asked = labels.given_label_options()
    return TrainOptions(
        text=tuple(text or header.text_fields),
        label_case=case or header.label_case,
        numeric=header.numeric,
        known=known_labels(header).with_label(none_label),
        given={"feature": header.feature_fields} if header.feature_fields else {},
        **remembered_options(header) | {name: COMMON_OPTIONS[name].convert(value) for name, value in asked.items()},
    )
