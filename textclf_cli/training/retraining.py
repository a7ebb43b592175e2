"""`train --like`: the options that made an old model."""

from typing import Any

import msgspec

from textclf_cli.data.labels import LabelCase
from textclf_cli.data.tokenizer_choice import TokenizerChoice
from textclf_cli.errors import UsageError
from textclf_cli.models.model import Model
from textclf_cli.models.settings import flag
from textclf_cli.training.options import AUTO, TrainOptions

TOKENIZER_OPTIONS = tuple(vars(TokenizerChoice()))


class _Sentencepiece(msgspec.Struct):
    """The options with which an old model's vocabulary was learned."""

    keep_case: bool = False
    vocab_size: int | None = None
    pieces: str | None = None


def options_like(old: Model | None, asked: dict[str, Any], given: dict[str, Any]) -> TrainOptions:
    """What is `asked` or `given` (the architecture's own options) wins. None asks for nothing."""
    asked = {name: value for name, value in asked.items() if value is not None and value != ()}
    tokenizer_options = {name: asked.pop(name) for name in TOKENIZER_OPTIONS if name in asked}
    if old is None:
        return TrainOptions(given=given, tokenizer=TokenizerChoice(**tokenizer_options), **asked)
    header = old.header
    inherited: dict[str, Any] = {"arch": header.arch, "text": tuple(header.text_fields), "label": header.label_field}
    inherited |= {"label_case": header.label_case, "none_label": header.none_label}
    inherited |= {name: header.training.get(name) for name in ("weight", "id", "max_size", "soft_labels")}
    inherited |= {name: header.training[name] for name in ("seed", "class_weight")}
    if asked.get("arch", header.arch) == header.arch:
        old_given = {
            name: value for name, value in header.training["options"].items() if name not in ("checkpoint", "log")
        }
        given = old_given | given
        for name in ("vectors", "stop_words", "encoder"):
            if given.get(name) is True:
                raise UsageError(f"the old model had a path for {flag(name)}, and keeps no path; pass it again")
    arch = asked.get("arch", header.arch)
    if arch == header.arch or (arch == AUTO and header.arch == "linear"):  # a search starts from `linear`
        tokenizer_options = _tokenizer_options_like(old, tokenizer_options)
    return TrainOptions(given=given, like=old, tokenizer=TokenizerChoice(**tokenizer_options), **inherited | asked)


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
    model: Model, text: list[str] | None, label: str | None, case: LabelCase | None
) -> TrainOptions:
    """Those by which labelled rows are read as the model's own were."""
    header = model.header
    given = {"feature": header.feature_fields} if header.feature_fields else {}
    fields = tuple(text or header.text_fields)
    return TrainOptions(
        text=fields, label=label or header.label_field, label_case=case or header.label_case, given=given
    )
