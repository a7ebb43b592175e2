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

    def read(pair: tuple[Any, Any]) -> Record:
        if pair[0] is MISSING:
            field = quote(prefix + "prediction")
            raise BadRecord(f"no field {field}; pass -m MODEL, or pipe the records through `textclf predict`")
        prediction, confidence = as_labelling(pair[0]), None if pair[1] is MISSING else pair[1]
        if prediction is not None and confidence is not None and not _fits(confidence, prediction):
            raise BadRecord(f"the confidence is {quote(confidence)}; give a number from 0 to 1 for each label")
        return {"prediction": prediction, "confidence": confidence}

    def answers(batch: Batch) -> list[Record]:
        pairs = zip(batch.column(prefix + "prediction"), batch.column(prefix + "confidence"), strict=True)
        return batch.convert(read, list(pairs), {})

    return answers


def _fits(confidence: Any, prediction: Any) -> bool:
    if isinstance(prediction, list):
        parallel = isinstance(confidence, list) and len(confidence) == len(prediction)
        return parallel and all(_fits(value, None) for value in confidence)
    return type(confidence) in (int, float) and 0 <= confidence <= 1


def gather(batches: Iterable[Batch], label_field: str, answer: Answerer, rejects: Rejects, jobs: int) -> Outcomes:
    def read(batch: Batch) -> tuple[Batch, list[Any], list[Record]]:
        return batch, batch.convert(as_labelling, batch.column(label_field), None), answer(batch)

    outcomes = Outcomes()
    for batch, gold, answers in ordered_map(read, batches, jobs):
        rejects.take(batch.size, batch.rejects())
        outcomes.add(batch.good(gold), batch.good(answers))
    rejects.finish()
    outcomes.rejected = rejects.count
    if not outcomes.gold:
        cause = f"no row has a label in {quote(label_field)}; name the field with --label FIELD"
        raise DataError(cause if outcomes.unlabelled else "there are no rows to score")
    return outcomes


def report(outcomes: Outcomes, known: Sequence[Label] | None, case: LabelCase, notify: Notify) -> Record:
    """`known` are the model's labels, if the model is at hand."""
    label_set = LabelSet(known or [])
    label_set.add(count_spellings(outcomes.predictions), "keep" if known or case == "auto" else case, notify)
    label_set.add(count_spellings(outcomes.gold), case, notify)
    if outcomes.unlabelled:
        notify(f"left out {outcomes.unlabelled:,} rows with no label")
    result = score(outcomes, label_set)
    if known is not None and (unseen := label_set.labels[len(known) :]):
        notify(f"the model has never seen the labels {quote(unseen, 200)}; their rows count as errors")
    return result
