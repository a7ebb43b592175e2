"""What `eval` does: scores a model or its written predictions, and sets it against an old model."""

from dataclasses import dataclass

import numpy as np

from textclf_cli.core.runtime import Notify, Runtime
from textclf_cli.data.labels import LabelCase, LabelSet
from textclf_cli.data.stamps import STAMP
from textclf_cli.errors import DataError, quote
from textclf_cli.evaluation.comparison import compare
from textclf_cli.evaluation.metrics import Outcomes, score
from textclf_cli.evaluation.outcomes import answers_in_records, answers_of_model, gather, labels_of, report
from textclf_cli.evaluation.overlap import can_leave_out
from textclf_cli.io.batch import FastSchema
from textclf_cli.io.decoding import Record
from textclf_cli.io.label_values import Label
from textclf_cli.io.reading import RecordSource
from textclf_cli.io.rejects import Rejects
from textclf_cli.models.model import Model

DEFAULT_ALPHA = 0.05
NOTABLE_IN_TRAINING = 0.05


@dataclass(frozen=True)
class EvaluateOptions:
    """The options of the command. None asks for the model's own."""

    against: Model | None = None  # an old model to compare with
    text: list[str] | None = None
    label: str | None = None
    label_case: LabelCase | None = None
    none_label: Label | None = None
    min_confidence: float = 0
    nested: str | None = None  # the name that `predict --into` was given
    alpha: float | None = None  # the chance of a false alarm in the comparison


def evaluate(
    model: Model | None, source: RecordSource, options: EvaluateOptions, rejects: Rejects, runtime: Runtime
) -> Record:
    """Scores the model on labelled records. With no model, scores the predictions that the records hold."""
    if model is None:
        return _score_predictions(source, options, rejects, runtime)
    old = options.against
    models = [model] if old is None else [model, old]
    label_field = options.label or model.header.label_field
    schema = FastSchema([*(options.text or model.header.text_fields), label_field], [STAMP])
    answerers = [
        answers_of_model(one, options.text or one.header.text_fields, options.min_confidence) for one in models
    ]
    results = gather(source.batches(schema), label_field, answerers, rejects, runtime.jobs)

    named = [options.none_label, *(one.header.none_label for one in models)]
    none_label = next((label for label in named if label is not None), None)
    case = options.label_case or model.header.label_case
    label_set = labels_of(results, model.labels, case, runtime.notify, none_label)
    record = score(results[0], label_set, none_label)
    record["in_training"] = round(float(np.mean(results[0].learned)), 6)
    if record["in_training"] >= NOTABLE_IN_TRAINING:
        runtime.notify(
            f"the model learned from {record['in_training']:.0%} of these rows, so it will do worse on new ones"
        )
    if old is not None:
        of_new, of_old = _without_training_rows(results[0], results[1], runtime.notify)
        record["against"] = compare(of_new, of_old, label_set, options.alpha or DEFAULT_ALPHA, none_label)
        record["against"]["gone_labels"] = _gone_labels(model, old, record, none_label, runtime.notify)
    return record


def _score_predictions(source: RecordSource, options: EvaluateOptions, rejects: Rejects, runtime: Runtime) -> Record:
    prefix = "" if options.nested is None else f"{options.nested}."
    label_field = options.label or "label"
    batches = source.batches(FastSchema([prefix + "prediction", prefix + "confidence", label_field]))
    (outcomes,) = gather(batches, label_field, [answers_in_records(prefix)], rejects, runtime.jobs)
    record = report(outcomes, None, options.label_case or "auto", runtime.notify, options.none_label)
    return record | {"in_training": None}


class Assessment:  # until api.py has moved to `evaluate`
    def __init__(self, model=None, old=None, **options):  # type: ignore
        self.model, self.options = model, EvaluateOptions(old, **options)

    def run(self, batches, rejects, runtime):  # type: ignore
        source = type("Source", (), {"batches": lambda *_: batches})()
        return evaluate(self.model, source, self.options, rejects, runtime)


def _without_training_rows(new: Outcomes, old: Outcomes, notify: Notify) -> tuple[Outcomes, Outcomes]:
    """Both models' outcomes on the rows that neither learned from."""
    chances = np.maximum(new.learned, old.learned)
    if not can_leave_out(chances):
        raise DataError(
            f"one model or both learned from {chances.mean():.0%} of these rows, so they cannot show which is better; "
            "give --against labelled rows that were kept out of training"
        )
    kept = np.flatnonzero(chances < 1).tolist()
    if left_out := len(chances) - len(kept):
        notify(f"the comparison leaves out {left_out:,} rows that one model or both learned from")
    return new.take(kept), old.take(kept)


def _gone_labels(new: Model, old: Model, record: Record, none_label: Label | None, notify: Notify) -> list[Label]:
    """The old model's labels that the new one lacks, though some of the scored rows have them.

    The none label is never among them: a model can refuse such rows without having learned it.
    """
    remaining = LabelSet(new.labels)
    excused = LabelSet([] if none_label is None else [none_label])
    gone = [label for label in old.labels if remaining.find(label) is None and excused.find(label) is None]
    gold = LabelSet([row["label"] for row in record["labels"] if row["support"]])
    if untested := [label for label in gone if gold.find(label) is None]:
        notify(f"the new model lacks the labels {quote(untested, 200)}, and no row here has them")
    return [label for label in gone if gold.find(label) is not None]
