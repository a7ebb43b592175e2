"""Finds what is probably wrong with labelled data, from predictions by models that did not learn from the row."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.errors import DataError
from textclf_cli.models.architecture import HeldOut, Job, Runtime, Scores, TrainingSet, architecture
from textclf_cli.records.decoding import Record
from textclf_cli.records.filtering import FieldSet
from textclf_cli.records.labels import Label, lookalikes
from textclf_cli.records.parallel import ordered_map
from textclf_cli.training.holdout import deal
from textclf_cli.training.judging import fit_calibration, thin_labels
from textclf_cli.training.options import TrainOptions

AUDITED = FieldSet(("suggested", "suspicion", "findings"), marks=("suspicion", "findings"))
MOST_FOLDS, FEWEST_FOLDS, MANY_ROWS = 10, 5, 16_000
LEAST_SUSPICION = 0.85
CONFUSED_SHARE = 0.3


class Opinion(NamedTuple):
    suggested: NDArray[np.bool_]  # rows by labels
    trust: NDArray[np.float64]  # in the given labels, from 0 to 1


def _opinion(data: TrainingSet, options: TrainOptions, runtime: Runtime) -> Opinion:
    learner = architecture(options.arch).learner(Job(data, options.seed, None, runtime), options.settings)
    count = MOST_FOLDS if len(data.inputs) < MANY_ROWS else FEWEST_FOLDS
    parts, everything = deal(data, count), HeldOut(data.inputs, data.labels, data.weights)
    if not parts.any():
        raise DataError("an audit needs at least two different texts")

    def fit(part: int) -> Scores:
        scorer = learner.fit(
            np.flatnonzero(parts != part), everything, lambda share: runtime.progress("Learning", share / count)
        )
        return scorer.scores(data.inputs.take(np.flatnonzero(parts == part)))

    found = ordered_map(fit, range(parts.max() + 1), min(runtime.jobs, learner.fits_at_once))
    order = np.argsort(np.argsort(parts, kind="stable"))
    scores = Scores(*(np.concatenate(values)[order] for values in zip(*found, strict=True)))
    calibration = fit_calibration(everything, scores, data.task, balanced=False, may_shift=False)
    probabilities, truth = calibration.probabilities(scores.values.astype(float)), data.labels.dense(data.task.labels)
    if data.task.multi_label:
        suggested, trust = probabilities > 0.5, np.where(truth, probabilities, 1 - probabilities).min(axis=1)
    else:  # a label far down the ranking is a slip; the runner-up is more often a hard case
        given = probabilities[truth]
        suggested, trust = calibration.chosen(probabilities), given / (1 + (probabilities > given[:, None]).sum(axis=1))
    doubted = (scores.known > 0) & (suggested != truth).any(axis=1)
    return Opinion(np.where(doubted[:, None], suggested, truth), np.where(doubted, trust, 1))


def _conflicts(data: TrainingSet) -> NDArray[np.bool_]:
    """Originals whose text also comes with other labels."""
    rows, bounds = np.flatnonzero(data.originals), data.labels.starts.tolist()
    labellings: dict[int, set[bytes]] = defaultdict(set)
    for row, source in zip(rows.tolist(), data.sources[rows].tolist(), strict=True):
        labellings[source].add(data.labels.ids[bounds[row] : bounds[row + 1]].tobytes())
    return data.originals & np.isin(
        data.sources, np.array([s for s, found in labellings.items() if len(found) > 1], np.uint64)
    )


def audit(
    data: TrainingSet, labels: list[Label], options: TrainOptions, test_hashes: NDArray[np.uint64], runtime: Runtime
) -> tuple[dict[int, Record], Record]:
    """The fields for each row with a finding, worst first, and a report on the whole."""
    suggested, trust = _opinion(data, options, runtime)
    suspicion = 1 - trust
    shown = data.originals if data.originals.any() else ~data.originals
    kinds = {
        "label": suspicion >= LEAST_SUSPICION,
        "conflict": _conflicts(data),
        "overlap": np.isin(data.sources, test_hashes),
    }
    rows = np.flatnonzero(shown & np.any(list(kinds.values()), axis=0))
    findings = {}
    for row in rows[np.argsort(trust[rows], kind="stable")].tolist():
        names = [labels[id] for id in np.flatnonzero(suggested[row])]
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
        "thin_labels": thin_labels(data, labels),
    }


def _similar_labels(data: TrainingSet, labels: list[Label], suggested: NDArray[np.bool_]) -> list[list[int]]:
    """By their spelling, or because the rows of one are so often taken for the other."""
    groups, counts = lookalikes(labels), np.bincount(data.labels.ids, minlength=len(labels))
    if not data.task.multi_label and len(labels) > 2:
        pairs = np.sort(np.stack([data.labels.ids, suggested.argmax(axis=1)], axis=1), axis=1)
        pairs, confusions = np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0, return_counts=True)
        often = confusions >= np.maximum(CONFUSED_SHARE * counts[pairs].sum(axis=1), 5)
        groups += [pair for pair in pairs[often].tolist() if pair not in groups]
    return groups
