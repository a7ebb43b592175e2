"""Gathers gold labels and predictions from records, and scores them."""

import shlex
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from textclf_cli.core.runtime import Notify
from textclf_cli.data.labels import LabelCase, LabelSet, count_spellings
from textclf_cli.errors import DataError, quote
from textclf_cli.evaluation.metrics import Outcomes, score
from textclf_cli.evaluation.overlap import learned_chances
from textclf_cli.io.batch import Batch
from textclf_cli.io.decoding import BadRecord, Record
from textclf_cli.io.fields import MISSING
from textclf_cli.io.label_values import Label, as_labelling, label_key
from textclf_cli.io.reading import scan
from textclf_cli.io.rejects import Rejects
from textclf_cli.models.model import Model

FREQUENT_SHARE = 0.05  # of the rows; a label that has them and is new to the model may mean "out of scope"
Answerer = Callable[[Batch], list[Record]]


def answers_of_model(model: Model, text_fields: Sequence[str], min_confidence: float) -> Answerer:
    """The model's answers, each with `learned`: the chance that its text was in the training data."""

    def answers(batch: Batch) -> list[Record]:
        inputs = model.read(batch, text_fields)
        results = model.answer(inputs, 0, min_confidence)
        for result, chance in zip(results, learned_chances(model.sketch, inputs.texts).tolist(), strict=True):
            if chance:
                result["learned"] = chance
        return results

    return answers


def answers_in_records(prefix: str) -> Answerer:
    """Reads the fields that `predict` wrote, each named with this prefix."""

    def read(record: Record) -> Record:
        if "prediction" not in record:
            field = quote(prefix + "prediction")
            raise BadRecord(f"no field {field}; pass -m MODEL, or pipe the records through `textclf predict`")
        prediction, confidence = as_labelling(record["prediction"]), record.get("confidence")
        guess = as_labelling(record.get("guess")) if prediction is None else prediction
        if guess is not None and confidence is not None and not _fits(confidence, guess):
            raise BadRecord(f"the confidence is {quote(confidence)}; give a number from 0 to 1 for each label")
        if guess is None and not _fits(confidence, None):
            confidence = None
        return record | {"prediction": prediction, "confidence": confidence, "guess": guess}

    def answers(batch: Batch) -> list[Record]:
        names = "prediction", "confidence", "text_truncated"
        rows = zip(*(batch.column(prefix + name) for name in names), strict=True)
        records = [
            {name: value for name, value in zip(names, row, strict=True) if value is not MISSING} for row in rows
        ]
        if unsure := [row for row, record in enumerate(records) if record.get("prediction") is None]:
            guesses, causes = batch.column(prefix + "guess"), batch.column(prefix + "abstained")
            for row in unsure:
                records[row] |= {"guess": guesses[row], "abstained": causes[row]}
        return batch.convert(read, records, {})

    return answers


def _fits(confidence: Any, prediction: Any) -> bool:
    if isinstance(prediction, list):
        parallel = isinstance(confidence, list) and len(confidence) == len(prediction)
        return parallel and all(_fits(value, None) for value in confidence)
    return type(confidence) in (int, float) and 0 <= confidence <= 1


def gather(
    batches: Iterable[Batch], label_field: str, answerers: Sequence[Answerer], rejects: Rejects, jobs: int
) -> list[Outcomes]:
    """The outcomes of each answerer, on the same rows. With several, the first has the rows' places."""

    def read(batch: Batch) -> tuple[list[Any], list[list[Record]]]:
        gold = batch.convert(as_labelling, batch.column(label_field), None)
        return gold, [answerer(batch) for answerer in answerers]

    results = [Outcomes() for _ in answerers]
    for batch, (gold, answers) in scan(batches, read, rejects, jobs):
        for outcomes, own in zip(results, answers, strict=True):
            outcomes.add(batch.good(gold), batch.good(own))
            outcomes.rejected = rejects.count
        if len(results) > 1:
            results[0].places += [batch.place(row) for row in batch.good_rows() if gold[row] is not None]
    if not results[0].gold:
        cause = f"no row has a label in {quote(label_field)}; name the field with --label FIELD"
        raise DataError(cause if results[0].unlabelled else "there are no rows to score")
    return results


def labels_of(
    results: Sequence[Outcomes],
    known: Sequence[Label] | None,
    case: LabelCase,
    notify: Notify,
    none_label: Label | None = None,
) -> LabelSet:
    """Numbers every label of the results. `known` are the first answerer's labels, if its model is at hand."""
    label_set, (first, *others) = LabelSet(known or []), results
    label_set.add(
        count_spellings(first.predictions + first.guesses), "keep" if known or case == "auto" else case, notify
    )
    given = len(label_set.labels)
    label_set.add(count_spellings(first.gold), case, notify)
    if first.unlabelled:
        notify(f"left out {first.unlabelled:,} rows with no label")
    none_id = None if none_label is None else label_set.find(none_label)
    unseen = [label_set.labels[id] for id in range(given, len(label_set.labels)) if id != none_id]
    if known is not None and unseen:
        notify(f"the model has never seen the labels {quote(unseen, 200)}; their rows count as errors")
    if none_label is None and (known is not None or None in first.predictions):
        _hint_at_none_label(first, label_set, given, notify)
    elif none_label is not None and none_id is None:
        notify(f"no row has the label {quote(none_label)}, so none is out of scope")
        label_set.add(count_spellings([none_label]), "keep", notify)
    for other in others:
        label_set.add(count_spellings(other.predictions + other.guesses), "keep" if case == "keep" else "fold", notify)
    return label_set


def _hint_at_none_label(outcomes: Outcomes, label_set: LabelSet, given: int, notify: Notify) -> None:
    """Names the commonest gold label that is never given, if it is frequent. The first `given` labels are."""
    support = np.bincount(label_set.number(outcomes.gold).ids, minlength=len(label_set.labels))[given:]
    if support.max(initial=0) >= FREQUENT_SHARE * len(outcomes.gold):
        label = label_set.labels[given + int(support.argmax())]
        notify(
            f"{support.max():,} of {len(outcomes.gold):,} rows have the label {quote(label)}, which the model never "
            f"gives; if it means out of scope, pass {shlex.quote('--none-label=' + label_key(label))}"
        )


def report(
    outcomes: Outcomes, known: Sequence[Label] | None, case: LabelCase, notify: Notify, none_label: Label | None = None
) -> Record:
    return score(outcomes, labels_of([outcomes], known, case, notify, none_label), none_label)
