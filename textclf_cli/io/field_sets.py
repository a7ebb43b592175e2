"""The fields that each command adds to records, and the shapes by which they are told from a user's own.

A field that is null counts as absent, since tables such as Spark's and pandas' fill their gaps that way.
"""

from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from textclf_cli.io.decoding import Record
from textclf_cli.io.ownership import FieldSet

ANSWERED_BY = "answered_by_model"

Label = str | bool | int | float
Probability = Annotated[float, Meta(ge=0, lt=1)]  # textclf never writes certainty
Fields = TypeVar("Fields", bound=Struct)


def _read(record: Record, shape: type[Fields]) -> Fields | None:
    """A record's values for the fields of `shape`, or None if one is missing or of another type."""
    try:
        return msgspec.convert({name: record[name] for name in shape.__struct_encode_fields__ if name in record}, shape)
    except (msgspec.ValidationError, UnicodeError):
        return None


class _Ranked(Struct, forbid_unknown_fields=True):
    label: Label
    probability: Probability


class _Answer(Struct):
    prediction: Label | list[Label] | None
    confidence: Probability | list[Probability] | None
    abstained: Literal["empty", "unknown", "low_confidence", "out_of_scope"] | None = None
    guess: Label | list[Label] | None = None
    top: list[_Ranked] | None = None
    text_truncated: bool | None = None


def _is_answer(record: Record) -> bool:
    answer = _read(record, _Answer)
    if answer is None or answer.text_truncated is False:
        return False
    if answer.abstained is None:
        is_number = type(answer.prediction) is float and answer.confidence is None  # from a numeric model
        return answer.guess is None and (is_number or _are_paired(answer.prediction, answer.confidence))
    if answer.prediction is not None:
        return False
    if answer.abstained == "low_confidence":
        return _are_paired(answer.guess, answer.confidence)
    if answer.abstained == "out_of_scope":
        return not isinstance(answer.guess, list)
    return answer.guess is None and answer.confidence is None


def _are_paired(labels: Label | list[Label] | None, confidences: float | list[float] | None) -> bool:
    """A label and its confidence, or parallel lists of them."""
    if isinstance(labels, list) and isinstance(confidences, list):
        return len(labels) == len(confidences) and all(map(_has_six_decimals, confidences))
    return isinstance(labels, Label) and isinstance(confidences, float) and _has_six_decimals(confidences)


def _has_six_decimals(number: float) -> bool:
    return abs(round(number, 6) - number) < 1e-12  # another tool may have changed the last bit


def _is_cascaded(record: Record) -> bool:
    """Ours follows the answer, unless a tool has sorted the keys. A user's own was there before the answer."""
    if not (isinstance(record.get(ANSWERED_BY), str) and _is_answer(record)):
        return False
    keys = list(record)
    return keys.index(ANSWERED_BY) > keys.index("prediction") or keys == sorted(keys)


def _is_scored(record: Record) -> bool:
    """Users' own scores look like ours, so ours is known by its place: between `prediction` and `confidence`."""
    if not (isinstance(record.get("score", ""), float | None) and _is_answer(record)):
        return False
    keys = list(record)
    at = keys.index("prediction")
    return keys[at : at + 3] == ["prediction", "score", "confidence"]


class _Weighted(Struct):
    text: str
    weight: float


class _Step(Struct):
    text: str
    margin: float


class _Explanation(Struct, rename={"label_for": "for"}):
    label_for: Label | None
    versus: Label | None
    method: str
    margin: float | None
    base: float | None
    explanation: list[_Weighted]
    running: list[_Step] | None = None


def _is_explanation(record: Record) -> bool:
    return "explanation" in record and _read(record, _Explanation) is not None


class _Findings(Struct):
    suggested: Label | list[Label]
    suspicion: Probability
    findings: Annotated[list[Literal["label", "conflict", "overlap"]], Meta(min_length=1)]


def _is_audit(record: Record) -> bool:
    return _read(record, _Findings) is not None


class _Stamp(Struct):
    name: str
    version: int
    text: list[str]
    ngrams: int = 0
    offsets: bool = False
    counts: bool = False
    ids: bool = False


class _Tokens(Struct):
    tokenizer: _Stamp
    tokens: list[str] | None = None
    ngrams: list[str] | None = None
    offsets: list[list[int | str]] | None = None
    token_counts: dict[str, int] | None = None
    token_ids: list[int] | None = None


def stamped_fields(stamp: Any) -> list[str]:
    """The fields that `tokenize` wrote beside a stamp, by the stamp's own account."""
    extras = {"ngrams": stamp.ngrams, "offsets": stamp.offsets, "token_counts": stamp.counts, "token_ids": stamp.ids}
    return ["tokens", *(name for name, written in extras.items() if written)]


def _is_tokenized(record: Record) -> bool:
    found = _read(record, _Tokens)
    if found is None:
        return False
    ours = ["tokenizer", *stamped_fields(found.tokenizer)]
    return all(record.get(name) is None for name in TOKENIZED.names if name not in ours)


class _Mark(Struct, forbid_unknown_fields=True):
    source: Annotated[str, Meta(pattern=r"\A[0-9a-f]{16}\Z")]
    methods: list[str] = []
    alone: bool | None = None
    wording: str | None = None


class _Copy(Struct):
    augmented: _Mark


def _is_copy(record: Record) -> bool:
    return _read(record, _Copy) is not None


PREDICTED = FieldSet(_Answer.__struct_encode_fields__, _is_answer)
CASCADED = FieldSet((ANSWERED_BY,), _is_cascaded)
SCORED = FieldSet(("score",), _is_scored)
EXPLAINED = FieldSet(_Explanation.__struct_encode_fields__, _is_explanation)
AUDITED = FieldSet(_Findings.__struct_encode_fields__, _is_audit)
TOKENIZED = FieldSet(_Tokens.__struct_encode_fields__, _is_tokenized)
COPIED = FieldSet(_Copy.__struct_encode_fields__, _is_copy)
