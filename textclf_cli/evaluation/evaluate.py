"""Gathers gold labels and predictions from records, and scores them."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from textclf_cli.errors import DataError, quote
from textclf_cli.evaluation.metrics import Outcomes, score
from textclf_cli.models.model import Model
from textclf_cli.records.batch import Batch
from textclf_cli.records.decoding import BadRecord, Record
from textclf_cli.records.fields import MISSING
from textclf_cli.records.labels import Label, LabelCase, LabelSet, Notify, as_labelling, count_spellings
from textclf_cli.records.parallel import ordered_map
from textclf_cli.records.rejects import Rejects

Answerer = Callable[[Batch], list[Record]]


def answers_of_model(model: Model, text_fields: Sequence[str], min_confidence: float) -> Answerer:
    return lambda batch: model.answer(model.read(batch, text_fields), 0, min_confidence)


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
        return {"prediction": prediction, "confidence": confidence, "guess": guess}

    def answers(batch: Batch) -> list[Record]:
        names = "prediction", "confidence"
        rows = zip(*(batch.column(prefix + name) for name in names), strict=True)
        records = [
            {name: value for name, value in zip(names, row, strict=True) if value is not MISSING} for row in rows
        ]
        if unsure := [row for row, record in enumerate(records) if record.get("prediction") is None]:
            guesses = batch.column(prefix + "guess")
            for row in unsure:
                records[row]["guess"] = guesses[row]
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

    def read(batch: Batch) -> tuple[Batch, list[Any], list[list[Record]]]:
        return batch, batch.convert(as_labelling, batch.column(label_field), None), [one(batch) for one in answerers]

    results = [Outcomes() for _ in answerers]
    for batch, gold, answers in ordered_map(read, batches, jobs):
        rejects.take(batch.size, batch.rejects())
        for outcomes, own in zip(results, answers, strict=True):
            outcomes.add(batch.good(gold), batch.good(own))
            outcomes.rejected = rejects.count
        if len(results) > 1:
            results[0].places += [
                batch.place(row) for row in batch.good(list(range(batch.size))) if gold[row] is not None
            ]
    rejects.finish()
    if not results[0].gold:
        cause = f"no row has a label in {quote(label_field)}; name the field with --label FIELD"
        raise DataError(cause if results[0].unlabelled else "there are no rows to score")
    return results


def labels_of(results: Sequence[Outcomes], known: Sequence[Label] | None, case: LabelCase, notify: Notify) -> LabelSet:
    """`known` are the first answerer's labels, if its model is at hand."""
    label_set, (first, *others) = LabelSet(known or []), results
    label_set.add(
        count_spellings(first.predictions + first.guesses), "keep" if known or case == "auto" else case, notify
    )
    label_set.add(count_spellings(first.gold), case, notify)
    if first.unlabelled:
        notify(f"left out {first.unlabelled:,} rows with no label")
    if known is not None and (unseen := label_set.labels[len(known) :]):
        notify(f"the model has never seen the labels {quote(unseen, 200)}; their rows count as errors")
    for other in others:
        label_set.add(count_spellings(other.guesses), "keep" if case == "keep" else "fold", notify)
    return label_set


def report(outcomes: Outcomes, known: Sequence[Label] | None, case: LabelCase, notify: Notify) -> Record:
    return score(outcomes, labels_of([outcomes], known, case, notify))
