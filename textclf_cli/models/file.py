"""The model file: safetensors, with one JSON header and a checksum of the whole file. See docs/model.md."""

import hashlib
import json
import re
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
import safetensors.numpy

from textclf_cli.data.labels import LabelCase
from textclf_cli.errors import ModelError
from textclf_cli.io.label_values import Label, label_key
from textclf_cli.io.lines_kernel import nests_too_deeply
from textclf_cli.models.calibration import Calibration
from textclf_cli.models.tensors import Tensors
from textclf_cli.text.tokenizer import TokenizerSettings

FORMAT = 2
METADATA_KEY = "textclf"  # just one, since safetensors writes several in random order
_BLANK_CHECKSUM = b"0" * 64
_START = re.compile(rb'"textclf":"\{\\"format\\":(\d{1,9}),\\"sha256\\":\\"([0-9a-f]{64})')
_START_WITHIN = 256
_LARGEST_FACTOR = 1e12  # of a calibration; products of two must fit in a float32

_Count = Annotated[int, msgspec.Meta(ge=0, lt=1 << 40)]
_Rows = Annotated[int, msgspec.Meta(gt=0, lt=1 << 40)]
_Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
_Signal = Literal["unknown_words", "low_confidence", "abstentions", "long", "short"]


class FallbackPromise(msgspec.Struct, frozen=True):
    """What makes a promise hold for the model together with one fallback."""

    sha256: str  # of the fallback's file
    below: _Share  # the model passes on the rows that it is less sure of
    thresholds: list[_Share]  # one for each of the fallback's labels, in place of its own


class PrecisionTarget(msgspec.Struct, frozen=True):
    """The model abstains so that its answers have this precision."""

    precision: Annotated[float, msgspec.Meta(gt=0, lt=1)]
    assurance: Annotated[float, msgspec.Meta(gt=0, lt=1)]
    per_label: bool
    thresholds: list[_Share] | None = None  # one for each label; None until calibrated
    out_of_scope: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0  # the share of such rows at the last calibration
    fallback: FallbackPromise | None = None


class Header(msgspec.Struct, frozen=True):
    arch: str
    labels: list[Label]
    multi_label: bool
    text_fields: list[str]
    label_field: str
    label_case: LabelCase
    tokenizer: TokenizerSettings
    settings: dict[str, Any]  # the architecture's own
    calibration: Calibration
    training: dict[str, Any]  # the options of `train`
    profile: dict[str, Any]  # of the training data
    feature_fields: list[str] = []
    promise: PrecisionTarget | None = None
    none_label: Label | None = None  # rows with this label are out of scope


class _Signals(msgspec.Struct):
    rows: _Rows
    tails: dict[_Signal, tuple[float, _Count]]


class _Profile(msgspec.Struct):
    """What `drift` takes from a header's `profile`. Other fields are only shown."""

    rows: _Rows
    label_rows: list[_Count]
    signals: _Signals | None = None


class _Training(msgspec.Struct):
    """What `train --like` takes from a header's `training`."""

    seed: int
    class_weight: str
    options: dict[str, Any]
    weight: str | None = None
    id: str | None = None
    max_size: int | None = None


def encode(header: Header, tensors: Tensors) -> bytearray:
    fields = {"format": FORMAT, "sha256": _BLANK_CHECKSUM.decode()} | msgspec.to_builtins(header)
    metadata = {METADATA_KEY: json.dumps(fields, separators=(",", ":"))}
    contiguous = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    data = bytearray(safetensors.numpy.save(contiguous, metadata))
    at = data.index(_BLANK_CHECKSUM)
    data[at : at + 64] = hashlib.sha256(data).hexdigest().encode()
    return data


def read(path: str) -> tuple[Header, Tensors, dict[str, Any]]:
    """Also returns facts about the file itself."""
    with open(path, "rb") as file:
        head = file.read(_START_WITHIN)
        start = _START.search(head)
        if not start:
            raise ModelError("it is not a textclf model; `textclf train -o FILE` writes one")
        if int(start[1]) > FORMAT:
            raise ModelError(f"it has format {int(start[1])}, and this textclf reads up to {FORMAT}; upgrade textclf")
        data = head + file.read()
    checksum = hashlib.sha256(data[: start.start(2)] + _BLANK_CHECKSUM)
    checksum.update(memoryview(data)[start.end(2) :])
    if checksum.hexdigest().encode() != start[2]:
        raise ModelError("it is damaged or cut short (its checksum is wrong); copy or train it again")
    try:
        metadata = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])["__metadata__"]
        header = msgspec.convert(json.loads(metadata[METADATA_KEY]), Header)
        tensors = safetensors.numpy.load(data)
        consistent = not nests_too_deeply(metadata[METADATA_KEY].encode()) and _is_consistent(header)
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError, safetensors.SafetensorError) as error:
        raise ModelError(f"its header is invalid ({error})") from None
    if not consistent:
        raise ModelError("its header is inconsistent")
    if not header.tokenizer.is_supported():
        raise ModelError("its tokenizer is from a newer textclf; upgrade textclf")
    return header, tensors, {"format": int(start[1]), "bytes": len(data), "sha256": start[2].decode()}


def _is_consistent(header: Header) -> bool:
    """Raises ValueError or OverflowError for a value of the wrong kind. An architecture checks its own settings."""
    msgspec.json.encode(header.settings)  # refuses half an emoji, which would trip up that check
    msgspec.convert(header.training, _Training)
    profile, calibration = msgspec.convert(header.profile, _Profile), header.calibration
    signals = profile.signals or _Signals(1, {})
    promised = header.promise.thresholds if header.promise else None
    per_label = [calibration.scales, calibration.shifts, calibration.thresholds, promised, profile.label_rows]
    factors = [*calibration.scales, *calibration.shifts, calibration.knee]
    return (
        len(set(map(label_key, header.labels))) == len(header.labels) > 0
        and all(values is None or len(values) == len(header.labels) for values in per_label)
        and bool(header.text_fields)
        and header.multi_label == (calibration.thresholds is not None)
        and all(0 < threshold < 1 for threshold in calibration.thresholds or [])
        and all(abs(factor) < _LARGEST_FACTOR for factor in factors)
        and 0 <= calibration.bend <= 1
        and 0 <= calibration.damping < 1
        and 1 / _LARGEST_FACTOR < calibration.damped_from < _LARGEST_FACTOR
        and max(profile.label_rows) <= profile.rows
        and all(count <= signals.rows for _, count in signals.tails.values())
    )
