"""Chooses the rows that calibrate and score a model."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Rows
from textclf_cli.core.runtime import Notify
from textclf_cli.data.folds import stratified_group_folds
from textclf_cli.data.label_marks import report_accepted
from textclf_cli.data.labelled_rows import LabelledRows
from textclf_cli.data.sources import shuffling_ranks
from textclf_cli.data.strata import has_one_source
from textclf_cli.training.class_weights import rare_labels, sources_by_label

ENOUGH_ROWS = 2500  # small data takes several folds to get there
MOST_ROWS = 10_000  # in a fold
MOST_SCORES = 1 << 22  # rows times labels; calibration keeps several copies
# A fit to hundreds of labels is slow however few the rows are, so there are fewer folds.
MANY_LABELS, MANY_LABELS_ROWS, MANY_LABELS_FOLDS = 256, 1500, 3
PARTS = 10
RARE_PARTS = 3  # so many tenths of a rare label are held out of a model that is fitted only once
NEVER_HELD = -1
ENOUGH_FAIR_SOURCES = 50  # to calibrate on; with fewer, the rows that `pick` chose help
RESERVED_PARTS = 2  # so many tenths of the sources, up to ENOUGH_ROWS, are never learned from by `audit`
RESERVE_SEED = 1 << 32  # past every --seed, since `audit` and `train` must agree whatever theirs are
FEW_SUGGESTIONS = 0.05  # of the rows; up to this share, what they let out of the others' labels is under a point


class Fold(NamedTuple):
    """The rows of one fit."""

    learned: Rows
    scored: Rows
    # For each scored row, whether it is part of the stratified sample. The others are further rows of rare labels,
    # or rows that `pick` chose: they help to calibrate, but would make the held-out figures untrue of real traffic.
    in_sample: NDArray[np.bool_]


def folds(data: LabelledRows, several: bool, enough: int | None = None, balanced: bool = False) -> list[Fold]:
    """The folds of a stratified cross-validation, as many as it takes to score `enough` rows, or only one.

    With `balanced`, where a rare label begins depends on its few rows, so the folds score all of them.
    """
    sources = data.source_count
    if sources < 2:
        return []
    fair = fair_rows(data)
    if (reserve := _reserve_to_score(data, fair)).any():
        return _folds_of_reserve(data, reserve, several)
    only_fair = not fair.all() and has_fair_sample(data)
    if only_fair:
        sources = len(np.unique(data.sources[fair]))
    most = MOST_SCORES // data.task.labels
    parts = max(min(PARTS, sources), sources // min(MOST_ROWS, most))
    part_of = stratified_group_folds(data, parts)
    wanted = 1
    if several:
        if not enough and data.task.labels > MANY_LABELS:
            enough = min(MANY_LABELS_ROWS, MANY_LABELS_FOLDS * sources // parts)
        enough = min(enough or ENOUGH_ROWS, most)
        wanted = min(max(round(enough * parts / sources), 1), parts)
    held_in = part_of
    rare = _rows_of_rare_labels(data) if balanced else np.zeros(len(part_of), bool)
    if 0 < np.count_nonzero(rare) <= most:
        if several:
            wanted = min(max(most * parts // sources, wanted), PARTS)
            held_in = np.where(rare, part_of % max(wanted, RARE_PARTS), part_of)
        else:
            held_in = np.where(rare & _spared(data, part_of), 0, part_of)
    if not several:  # these rows are never learned, so a label's only source is not among them
        held_in = np.where(_sole_sources(data), NEVER_HELD, held_in)
    if only_fair:
        held_in = np.where(fair, held_in, NEVER_HELD)

    result = []
    for part in range(wanted):
        held = held_in == part
        if held.any():
            scored = np.flatnonzero(held & data.representatives)  # no augmented copies, if there is an original
            result.append(Fold(np.flatnonzero(~held), scored, (part_of[scored] < wanted) & fair[scored]))
    return result


def reserved_rows(data: LabelledRows) -> NDArray[np.bool_]:
    """The rows that `audit` checks but never learns from. They depend on the texts alone, and small data has none.

    A suggestion carries something of every label that its model learned. A model that learns many suggestions would
    therefore be flattered by any held-out rows but these.
    """
    count = min(data.source_count * RESERVED_PARTS // PARTS, ENOUGH_ROWS)
    if count < ENOUGH_FAIR_SOURCES:
        return np.zeros(len(data), bool)
    ranks = shuffling_ranks(data.sources, RESERVE_SEED)
    return np.asarray(ranks < np.unique(ranks)[count])


def _reserve_to_score(data: LabelledRows, fair: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The reserved rows that may be held out, if so many labels are `audit`'s suggestions that no others may."""
    if data.marks is None or data.marks.accepted.mean() <= FEW_SUGGESTIONS or not has_fair_sample(data):
        return np.zeros(len(data), bool)
    return np.asarray(reserved_rows(data) & fair)


def _folds_of_reserve(data: LabelledRows, reserve: NDArray[np.bool_], several: bool) -> list[Fold]:
    """Folds that each hold out a tenth of the sources at most."""
    parts = 1 if reserve.mean() <= 1 / PARTS else RESERVED_PARTS
    part_of = stratified_group_folds(data, parts)
    if not several:
        reserve = reserve & ~_sole_sources(data)
    result = []
    wanted = parts if several else 1
    for part in range(wanted):
        held = reserve & (part_of == part)
        scored = np.flatnonzero(held & data.representatives)
        if len(scored):
            result.append(Fold(np.flatnonzero(~held), scored, np.ones(len(scored), bool)))
    return result


def fair_rows(data: LabelledRows) -> NDArray[np.bool_]:
    """The rows that may stand for real traffic: those of the sources that `pick` did not choose."""
    if data.marks is None or not data.marks.picked.any():
        return np.ones(len(data), bool)
    return ~np.isin(data.sources, data.sources[data.marks.picked])


def has_fair_sample(data: LabelledRows) -> bool:
    """Whether there are enough rows to judge a model by without those that `pick` chose, if it chose any."""
    fair = fair_rows(data)
    return bool(fair.all()) or len(np.unique(data.sources[fair])) >= ENOUGH_FAIR_SOURCES


def held_out_rows(data: LabelledRows, rows: Rows) -> LabelledRows:
    """These rows as they are scored: a label that `audit` suggested gives way to the one that the row had before."""
    held = data.take(rows)
    return held if held.scored_labels is None else replace(held, labels=held.scored_labels)


def report_holdout(data: LabelledRows, notify: Notify) -> None:
    """Says what the marks of `pick` and `audit` mean for the held-out figures and the confidence."""
    if data.marks is None:
        return
    fair = fair_rows(data)
    if picked := int((~fair & data.representatives).sum()):
        rows = f"{picked:,} rows were chosen by `pick` and are no fair sample, so"
        if has_fair_sample(data):
            notify(f"{rows} they are learned from, but only the others are held out")
        else:
            notify(
                f"{rows} no score counts them; for want of others they set the confidence, which is therefore rough. "
                "To test the model, label the rows of `textclf pick --random`"
            )
    report_accepted(int((data.marks.accepted & fair & data.representatives).sum()), notify)


def _rows_of_rare_labels(data: LabelledRows) -> NDArray[np.bool_]:
    return _sources_with(rare_labels(data.labels, data.sources, data.task.multi_label), data)


def _sole_sources(data: LabelledRows) -> NDArray[np.bool_]:
    return _sources_with(has_one_source(data.labels, data.sources, data.task.labels), data)


def _spared(data: LabelledRows, part_of: Rows) -> NDArray[np.bool_]:
    """The rows that a single fit can do without: three tenths of each label that has ten sources or more."""
    too_few = sources_by_label(data.labels, data.sources) < PARTS
    return np.asarray((part_of % PARTS < RARE_PARTS) & ~_sources_with(too_few, data))


def _sources_with(chosen_labels: NDArray[np.bool_], data: LabelledRows) -> NDArray[np.bool_]:
    """For each row, whether some row of its source has one of the chosen labels."""
    return np.isin(data.sources, data.sources[data.labels.owners[chosen_labels[data.labels.ids]]])
