"""`calibrate`: refits a model's confidence on recent rows, and finds where to abstain for a precision."""

import math
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from textclf_cli.errors import DataError
from textclf_cli.evaluation.signals import Unknowns, measure, summarise
from textclf_cli.evaluation.statistics import at_most
from textclf_cli.models.answers_kernel import shown
from textclf_cli.models.architecture import HeldOut
from textclf_cli.models.calibration import recalibrated
from textclf_cli.models.file import Promise
from textclf_cli.models.model import Model
from textclf_cli.records.decoding import Record
from textclf_cli.records.labels import Notify
from textclf_cli.text.design import Inputs
from textclf_cli.text.reading import source_hashes
from textclf_cli.text.sources import share_in_sketch

NEVER = 1.0  # no confidence reaches it
CANDIDATES = 300
Array = NDArray[Any]


def least_rows(promise: Promise) -> int:
    """With fewer, even no mistake at all would not prove the precision."""
    return math.ceil(math.log(_risk(promise)) / math.log(promise.precision))


def _risk(promise: Promise) -> float:
    """Half of what is allowed, to pay for picking the best of many thresholds."""
    return (1 - promise.assurance) / 2


def lowest_threshold(confidences: Array, right: Array, promise: Promise) -> float:
    """The lowest confidence from which up the precision's exact lower bound meets the promise."""
    order = np.argsort(-confidences, kind="stable")
    ranked, mistakes = confidences[order], np.cumsum(~right[order])
    ends = np.flatnonzero(np.diff(ranked, append=-1))  # equal confidences go together
    ends = ends[np.diff(mistakes[ends], append=-1) != 0]  # it is best to stop just before a mistake
    ends = ends[mistakes[ends] <= (ends + 1) * (1 - promise.precision)]
    for end in ends[:: -(len(ends) // CANDIDATES + 1)].tolist():
        if at_most(int(mistakes[end]), end + 1, 1 - promise.precision) <= _risk(promise):
            return float(ranked[end])
    return NEVER


def calibrate(
    model: Model, rows: HeldOut, foreign: Inputs, promise: Promise | None, notify: Notify
) -> tuple[Model, Record]:
    """Any answer to a `foreign` text counts as a mistake."""
    scores, truth = model.scorer.scores(rows.inputs), rows.labels.dense(len(model.labels))
    usable = (scores.known > 0) & (model.header.multi_label or truth.any(axis=1))
    header = msgspec.structs.replace(
        model.header,
        calibration=recalibrated(model.header.calibration, scores.values[usable], truth[usable]),
        promise=None,
    )
    seen = share_in_sketch(source_hashes(rows.inputs.texts)[0], model.sketch)
    if seen >= 0.02:
        notify(
            f"about {seen:.0%} of these rows were in the training data, which makes the model look better than it is"
        )
    summary: Record = {"rows": len(truth), "out_of_scope": len(foreign), "in_training": round(seen, 4)}
    foreign_scores = model.scorer.scores(foreign)
    if promise:
        known = np.concatenate([scores.known, foreign_scores.known]) > 0
        probabilities = header.calibration.probabilities(np.concatenate([scores.values, foreign_scores.values]))
        chosen = header.calibration.chosen(probabilities) & known[:, None]
        decisions = (
            np.nonzero(chosen)[1],
            shown(probabilities[chosen]),
            np.pad(truth, ((0, len(foreign)), (0, 0)))[chosen],
        )
        promise, facts = _with_thresholds(promise, *decisions, model, notify)
        header, summary = msgspec.structs.replace(header, promise=promise), summary | facts
    result = replace(model, header=header, facts={}, summary=None)
    answers = result.answers(scores)
    summary["coverage"] = _answered(answers)
    summary["out_of_scope_answered"] = _answered(result.answers(foreign_scores)) if len(foreign) else None
    unknowns = Unknowns.of(model.tokenizer, model.scorer.keys, rows.inputs.texts)
    profile = header.profile | {"signals": summarise(measure(unknowns.shares, unknowns.sizes, answers))}
    return replace(result, header=msgspec.structs.replace(header, profile=profile)), summary


def _answered(answers: list[Record]) -> float:
    return round(sum(answer["prediction"] is not None for answer in answers) / len(answers), 6)


def _with_thresholds(
    promise: Promise, labels: Array, confidences: Array, right: Array, model: Model, notify: Notify
) -> tuple[Promise, Record]:
    """The arrays have one entry for each label that the model would give."""
    needed, wanted = least_rows(promise), f"a precision of {promise.precision:g}"
    if len(labels) < needed:
        raise DataError(
            f"too few rows: {wanted} takes at least {needed} answers to prove, and these give {len(labels)}"
        )
    overall = lowest_threshold(confidences, right, promise)
    if overall == NEVER:
        raise DataError(f"no threshold proves {wanted} on these rows; give more rows, or lower --precision")
    if len(labels) < 5 * needed:
        notify(f"these are few rows for {wanted}; {5 * needed:,} or more would let the model answer more")
    thresholds, thin = [overall] * len(model.labels), []
    for id, label in enumerate(model.labels if promise.per_label else []):
        if np.count_nonzero(own := labels == id) < needed:
            thin.append(label)
        else:
            thresholds[id] = lowest_threshold(confidences[own], right[own], promise)
    never = [label for label, threshold in zip(model.labels, thresholds, strict=True) if threshold == NEVER]
    if len(never) == len(thresholds):
        raise DataError(f"no label by itself has a threshold that proves {wanted}; give more rows, or drop --per-label")
    if thin or never:
        notify(f"{len(thin)} labels have too few rows and use the overall threshold; {len(never)} will never be given")
    facts = {"precision": promise.precision, "assurance": promise.assurance, "threshold": overall}
    facts |= {"answered_precision": round(float(right[confidences >= np.array(thresholds)[labels]].mean()), 6)}
    listed = {"labels_with_too_few_rows": thin, "labels_never_given": never}
    return msgspec.structs.replace(promise, thresholds=thresholds), facts | listed
