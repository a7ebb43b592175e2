"""`--soft-labels`: another model's probabilities, as `predict --top` writes them, for rows without a label."""

from typing import Any

import numpy as np

from textclf_cli.data.labels import LabelSet
from textclf_cli.data.targets import SoftLabels
from textclf_cli.errors import quote
from textclf_cli.io.batch import Batch
from textclf_cli.io.decoding import BadRecord
from textclf_cli.io.fields import MISSING, as_weight, no_such_field
from textclf_cli.io.label_values import Label, Labelling, as_labelling

SoftTarget = tuple[tuple[Label, float], ...]  # likeliest first
MOST_A_ROW = 16
ROUNDING = 0.01


def _as_soft_target(value: Any) -> SoftTarget:
    if value is None or value is MISSING:
        return ()
    try:
        pairs: list[Any] = [(as_labelling(item["label"]), as_weight(item["probability"])) for item in value]
        if isinstance(value, list) and all(isinstance(label, Label) and p <= 1 for label, p in pairs):
            return tuple(sorted(pairs, key=lambda pair: -pair[1]))
    except (TypeError, LookupError, BadRecord):
        pass
    raise BadRecord(f'the soft labels are {quote(value)}; give a list of {{"label", "probability"}}, as --top writes')


def _first_list(values: tuple[Any, ...]) -> list[Any] | None:
    return next((value for value in values if isinstance(value, list)), None)


def read_soft_targets(batch: Batch, field: str, gold: list[Labelling], gold_field: str) -> list[SoftTarget]:
    """Reads each row's soft target, and fills in `gold` from it. A row with a label of its own gets none."""
    given = batch.column(field)
    for row, (value, label) in enumerate(zip(given, batch.column(gold_field), strict=True)):
        if value is MISSING and label is MISSING:
            batch.faults.setdefault(row, no_such_field(batch.records[row], [field, gold_field], "--soft-labels"))
    soft_targets: list[SoftTarget] = batch.convert(_as_soft_target, given, ())
    holder, dot, _ = field.rpartition(".")
    answers = zip(batch.column(f"{holder}{dot}prediction"), batch.column(f"{holder}{dot}guess"), strict=True)
    # A multi-label teacher has its own thresholds, so its answer says which labels apply.
    listed = batch.convert(as_labelling, [_first_list(both) for both in answers], None)
    for row, soft_target in enumerate(soft_targets):
        if gold[row] is not None or not soft_target:
            soft_targets[row] = ()
        elif listed[row] is not None:
            gold[row] = listed[row]
        elif sum(p for _, p in soft_target) <= 1 + ROUNDING:
            gold[row] = soft_target[0][0]
        else:
            batch.faults.setdefault(row, BadRecord("the soft labels add up to over 1, and no prediction lists them"))
    return [soft_target[:MOST_A_ROW] for soft_target in soft_targets]


def number_soft_targets(soft_targets: list[SoftTarget], label_set: LabelSet) -> SoftLabels | None:
    """The soft targets as arrays, or None if there are none. A label that is never the likeliest is left out."""
    width = max(map(len, soft_targets), default=0)
    if not width:
        return None
    soft = SoftLabels(
        np.full((len(soft_targets), width), -1, np.int32), np.zeros((len(soft_targets), width), np.float32)
    )
    ids = {key: label_set.find(key[1]) for key in {(type(label), label) for one in soft_targets for label, _ in one}}
    for row, soft_target in enumerate(soft_targets):
        for place, (label, probability) in enumerate(soft_target):
            if (id := ids[type(label), label]) is not None:
                soft.ids[row, place] = id
                soft.probabilities[row, place] = probability
    return soft
