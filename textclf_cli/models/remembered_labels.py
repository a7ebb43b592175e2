"""What a model remembers of how its labels were read, so that later files of the same shape need no options."""

from collections.abc import Sequence
from typing import Annotated, Any

import msgspec

from textclf_cli.data.label_names import LabelName
from textclf_cli.data.label_options import KnownLabels, LabelOptions, as_label_fields
from textclf_cli.data.label_reading.reader import LabelReader
from textclf_cli.errors import ModelError
from textclf_cli.io.label_values import Label
from textclf_cli.models.file import Header


class _Remembered(msgspec.Struct):
    """The part of a header's `training` that is about reading labels."""

    label_names: tuple[LabelName, ...] = ()
    label_separator: str | None = None
    label_scores: str | float | None = None
    unlabelled: tuple[str, ...] = ()
    labels_as_is: bool = False
    label_positions: Annotated[int, msgspec.Meta(ge=0)] = 0


def _remembered(header: Header) -> _Remembered:
    try:
        return msgspec.convert(header.training, _Remembered)
    except msgspec.ValidationError as error:
        raise ModelError(f"the model's header is invalid ({error})") from None


def remembered_options(header: Header) -> dict[str, Any]:
    """The fields of LabelOptions, as the model was trained with them."""
    options = msgspec.structs.asdict(_remembered(header))
    del options["label_positions"]
    return options | {"label": as_label_fields(header.label_field)}


def known_labels(header: Header) -> KnownLabels:
    return KnownLabels(header.labels, header.multi_label, _remembered(header).label_positions).with_label(
        header.none_label
    )


def label_reader(
    header: Header | None, options: LabelOptions, text: Sequence[str] | None = None, none_label: Label | None = None
) -> LabelReader:
    """A reader with the model's options, but for those that are given. Without a model, it has only those."""
    if header is None:
        return LabelReader(options, KnownLabels().with_label(none_label), other_fields=text or ["text"])
    chosen = LabelOptions(**remembered_options(header) | options.given_label_options())
    other_fields = [*(text or header.text_fields), *header.feature_fields]
    return LabelReader(chosen, known_labels(header).with_label(none_label), header.numeric, other_fields)
