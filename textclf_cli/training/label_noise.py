"""Finds label noise, from cross-validated predictions and from texts that come with several labels."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.runtime import Runtime
from textclf_cli.data.inputs import all_source_hashes
from textclf_cli.data.labelled_rows import LabelledRows
from textclf_cli.data.labels import lookalikes
from textclf_cli.io.decoding import Record
from textclf_cli.io.fields import Text
from textclf_cli.io.label_values import Label
from textclf_cli.training.cross_validation import cross_validate
from textclf_cli.training.options import TrainOptions
from textclf_cli.training.overlap import find_overlap
from textclf_cli.training.validation import thin_labels

LEAST_SUSPICION = 0.85
CONFUSED_FRACTION = 0.3  # of two labels' rows; with so many taken for each other, the labels are similar


class LabelCheck(NamedTuple):
    suggested: dict[int, list[int]]  # label ids, for the rows where they differ from those given
    trust: NDArray[np.float64]  # in the given labels, from 0 to 1


def _check_labels(data: LabelledRows, options: TrainOptions, runtime: Runtime) -> LabelCheck:
    """Compares each row's labels with the prediction of a model that did not learn from the row."""
    check = LabelCheck({}, np.ones(len(data.inputs)))
    for rows, probabilities, chosen, known in cross_validate(data, options, runtime):
        truth = data.labels.take(rows).dense(data.task.labels)
        if data.task.multi_label:
            suggested = probabilities > 0.5
            trust = np.where(truth, probabilities, 1 - probabilities).min(axis=1)
        else:  # a label far down the ranking is a slip; the runner-up is more often a hard case
            given = probabilities[truth]
            suggested = chosen
            trust = given / (1 + (probabilities > given[:, None]).sum(axis=1))
        doubted = np.flatnonzero(known & (suggested != truth).any(axis=1))
        check.trust[rows[doubted]] = trust[doubted]
        for place in doubted:
            check.suggested[int(rows[place])] = np.flatnonzero(suggested[place]).tolist()
    return check


def _given(data: LabelledRows, row: int) -> list[int]:
    return sorted(data.labels.ids[data.labels.starts[row] : data.labels.starts[row + 1]].tolist())


def _conflicts(data: LabelledRows) -> NDArray[np.bool_]:
    """Marks the originals whose very text also comes with other labels. A near-duplicate may rightly have another."""
    has_company = np.bincount(data.source_numbers, data.originals)[data.source_numbers] > 1
    rows = np.flatnonzero(data.originals & has_company)
    hashes = all_source_hashes(data.inputs.take(rows).texts).tolist()
    labellings: dict[int, set[tuple[int, ...]]] = defaultdict(set)
    for row, text_hash in zip(rows.tolist(), hashes, strict=True):
        labellings[text_hash].add(tuple(_given(data, row)))
    conflicts = np.zeros(len(data.inputs), bool)
    conflicts[rows] = [len(labellings[text_hash]) > 1 for text_hash in hashes]
    return conflicts


def find_problems(
    data: LabelledRows, options: TrainOptions, test_texts: Sequence[Text], runtime: Runtime
) -> tuple[dict[int, Record], Record]:
    """The fields for each row with a finding, worst first, and a report on the whole."""
    suggested, trust = _check_labels(data, options, runtime)
    labels = data.label_names
    suspicion = 1 - trust
    shown = data.representatives
    kinds = {
        "label": suspicion >= LEAST_SUSPICION,
        "conflict": _conflicts(data),
        "overlap": find_overlap(data.inputs.texts, data.sources, data.originals, test_texts, runtime.memory).training,
    }
    rows = np.flatnonzero(shown & np.any(list(kinds.values()), axis=0))
    findings = {}
    for row in rows[np.argsort(trust[rows], kind="stable")].tolist():
        names = [labels[id] for id in suggested.get(row, _given(data, row))]
        findings[row] = {
            "suggested": names if data.task.multi_label else names[0],
            "suspicion": round(min(float(suspicion[row]), 0.999999), 6),
            "findings": [kind for kind, found in kinds.items() if found[row]],
        }
    counts = {kind: int((found & shown).sum()) for kind, found in kinds.items()}
    similar = [[labels[id] for id in ids] for ids in _similar_labels(data, labels, suggested)]
    return findings, {
        "rows": int(shown.sum()),
        "findings": counts,
        "similar_labels": similar,
        "thin_labels": thin_labels(data),
    }


def _similar_labels(data: LabelledRows, labels: list[Label], suggested: dict[int, list[int]]) -> list[list[int]]:
    """Groups of labels that are spelt alike, or whose rows are often taken for each other's."""
    groups = lookalikes(labels)
    counts = np.bincount(data.labels.ids, minlength=len(labels))
    if suggested and not data.task.multi_label and len(labels) > 2:
        confused = [sorted([data.labels.ids[row], ids[0]]) for row, ids in suggested.items()]
        pairs, confusions = np.unique(confused, axis=0, return_counts=True)
        often = confusions >= np.maximum(CONFUSED_FRACTION * counts[pairs].sum(axis=1), 5)
        groups += [pair for pair in pairs[often].tolist() if pair not in groups]
    return groups
