"""`train --like`: the options that made an old model."""

from typing import Any

from textclf_cli.errors import UsageError
from textclf_cli.models.architecture import flag
from textclf_cli.models.model import Model
from textclf_cli.records.labels import LabelCase
from textclf_cli.training.options import TrainOptions


def options_like(old: Model | None, asked: dict[str, Any], given: dict[str, Any]) -> TrainOptions:
    """What is `asked` or `given` (the architecture's own options) wins. None asks for nothing."""
    asked = {name: value for name, value in asked.items() if value is not None and value != ()}
    if old is None:
        return TrainOptions(given=given, **asked)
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
    return TrainOptions(given=given, like=old, **inherited | asked)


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
