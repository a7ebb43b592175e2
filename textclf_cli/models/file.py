"""The model file: safetensors, with one JSON header and a checksum of the whole file. See docs/model.md."""

import hashlib
import json
import math
import os
import re
from collections.abc import Callable, Iterator
from io import FileIO
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
import safetensors.numpy

from textclf_cli.data.labels import LabelCase
from textclf_cli.errors import ModelError
from textclf_cli.io.label_values import Label, label_key
from textclf_cli.io.lines_kernel import nests_too_deeply
from textclf_cli.models.calibration import Calibration
from textclf_cli.models.fasttext.signature import MAGIC, import_line
from textclf_cli.models.tensor_layout import data_pieces, header_bytes, in_file_order
from textclf_cli.models.tensors import Tensors
from textclf_cli.text.tokenizer import TokenizerSettings

FORMAT = 2
METADATA_KEY = "textclf"
LARGEST_NUMBER = 1e100  # among the labels of a numeric model; squares of errors must fit in a float
_BLANK_CHECKSUM = b"0" * 64
_START = re.compile(rb'"textclf":"\{\\"format\\":(\d{1,9}),\\"sha256\\":\\"([0-9a-f]{64})')
_START_WITHIN = 256
_LARGEST_FACTOR = 1e12  # of a calibration; products of two must fit in a float32

_Count = Annotated[int, msgspec.Meta(ge=0, lt=1 << 40)]
_Rows = Annotated[int, msgspec.Meta(gt=0, lt=1 << 40)]
_Fraction = Annotated[float, msgspec.Meta(ge=0, le=1)]
_Signal = Literal["unknown_words", "low_confidence", "abstentions", "long", "short"]


class FallbackTarget(msgspec.Struct, frozen=True):
    """The thresholds with which a model and one particular fallback meet the precision target together."""

    sha256: str  # of the fallback's file
    below: _Fraction  # the model passes on the rows that it is less sure of
    thresholds: list[_Fraction]  # one for each of the fallback's labels, in place of its own


class PrecisionTarget(msgspec.Struct, frozen=True):
    """The precision that the model's answers must have, and the thresholds under which it abstains to reach it."""

    precision: Annotated[float, msgspec.Meta(gt=0, lt=1)]
    assurance: Annotated[float, msgspec.Meta(gt=0, lt=1)]
    per_label: bool
    thresholds: list[_Fraction] | None = None  # one for each label; None until calibrated
    out_of_scope: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0  # the fraction of such rows at the last calibration
    fallback: FallbackTarget | None = None


class Header(msgspec.Struct, frozen=True):
    """Everything in a model file but its tensors."""

    arch: str
    labels: list[Label]
    multi_label: bool
    text_fields: list[str]
    label_field: str | list[str]  # several are yes-or-no columns, one for each label
    label_case: LabelCase
    tokenizer: TokenizerSettings
    settings: dict[str, Any]  # the architecture's own
    calibration: Calibration
    training: dict[str, Any]  # the options of `train`
    profile: dict[str, Any]  # of the training data
    feature_fields: list[str] = []
    promise: PrecisionTarget | None = None
    none_label: Label | None = None  # rows with this label are out of scope
    numeric: bool = False  # the labels are the values of bins, and the prediction is their expectation


class Contents(NamedTuple):
    """A decoded model file."""

    header: Header
    tensors: Tensors
    facts: dict[str, Any]  # about the file itself: its format, size and checksum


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


def encode_in_pieces(
    header: Header, tensors: Tensors, after_piece: Callable[[], None] | None = None
) -> Iterator[bytes | memoryview]:
    """The bytes of a model file, with no copy of the weights.

    The checksum is that of the file with zeros in its place, so the weights are read twice. `after_piece` is called
    after each few megabytes, so that the owner of a memory-mapped tensor can drop its pages.
    """
    fields = {"format": FORMAT, "sha256": _BLANK_CHECKSUM.decode()} | msgspec.to_builtins(header)
    ordered = in_file_order(tensors)
    start = header_bytes(ordered, {METADATA_KEY: json.dumps(fields, separators=(",", ":"))})

    def weights() -> Iterator[memoryview]:
        for piece in data_pieces(ordered):
            yield piece
            if after_piece:
                after_piece()

    checksum = hashlib.sha256(start)
    for piece in weights():
        checksum.update(piece)
    yield start.replace(_BLANK_CHECKSUM, checksum.hexdigest().encode(), 1)
    yield from weights()


def encode(header: Header, tensors: Tensors) -> bytes:
    """The bytes of a model file."""
    return b"".join(encode_in_pieces(header, tensors))


def read(path: str) -> Contents:
    """Reads and verifies a model file. Any other file is refused by its first bytes, however long it is."""
    with open(path, "rb", buffering=0) as file:
        data = _read_whole(file, path)
    return decode(data)


def _read_whole(file: FileIO, path: str) -> bytes:
    head = b""
    while len(head) < _START_WITHIN and (more := file.read(_START_WITHIN - len(head))):
        head += more
    if head.startswith(MAGIC):
        raise ModelError(f"it is a fastText file; make a model of it first: {import_line(path)}")
    _format_and_checksum(head)
    if not file.seekable():
        return head + file.readall()
    file.seek(-len(head), os.SEEK_CUR)
    return file.readall()


def _format_and_checksum(data: bytes) -> re.Match[bytes]:
    start = _START.search(data, 0, _START_WITHIN)
    if not start:
        raise ModelError("it is not a textclf model; `textclf train -o FILE` writes one")
    if int(start[1]) > FORMAT:
        raise ModelError(f"it has format {int(start[1])}, and this textclf reads up to {FORMAT}; upgrade textclf")
    return start


def decode(data: bytes) -> Contents:
    """Verifies and parses the bytes of a model file. The result holds no reference to them."""
    start = _format_and_checksum(data)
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
    return Contents(header, tensors, {"format": int(start[1]), "bytes": len(data), "sha256": start[2].decode()})


def _is_consistent(header: Header) -> bool:
    """Whether the header's fields agree with each other and are in range. An architecture checks its own settings.

    Raises ValueError or OverflowError for a value of the wrong kind.
    """
    msgspec.json.encode(header.settings)  # refuses half an emoji, which would trip up that check
    msgspec.convert(header.training, _Training)
    profile = msgspec.convert(header.profile, _Profile)
    calibration = header.calibration
    signals = profile.signals or _Signals(1, {})
    promised = header.promise.thresholds if header.promise else None
    per_label = [calibration.scales, calibration.shifts, calibration.thresholds, promised, profile.label_rows]
    factors = [*calibration.scales, *calibration.shifts, calibration.knee]
    return (
        len(set(map(label_key, header.labels))) == len(header.labels) > 0
        and all(values is None or len(values) == len(header.labels) for values in per_label)
        and bool(header.text_fields)
        and (not isinstance(header.none_label, float) or math.isfinite(header.none_label))
        and header.label_field != []
        and (not header.numeric or _is_sound_numeric(header))
        and header.multi_label == (calibration.thresholds is not None)
        and all(0 < threshold < 1 for threshold in calibration.thresholds or [])
        and all(abs(factor) < _LARGEST_FACTOR for factor in factors)
        and 0 <= calibration.bend <= 1
        and 0 <= calibration.damping < 1
        and 1 / _LARGEST_FACTOR < calibration.damped_from < _LARGEST_FACTOR
        and max(profile.label_rows) <= profile.rows
        and all(count <= signals.rows for _, count in signals.tails.values())
    )


def _is_sound_numeric(header: Header) -> bool:
    """Whether a numeric model's labels are all numbers, and it has nothing that only a classifier can have."""
    numbers = all(type(label) in (int, float) and abs(float(label)) < LARGEST_NUMBER for label in header.labels)
    return numbers and not header.multi_label and header.promise is None and header.none_label is None
