"""What `eval` does: scores a model or its written predictions, and sets it against an old model."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from textclf_cli.core.runtime import Notify, Runtime
from textclf_cli.data.labels import LabelCase, LabelSet
from textclf_cli.data.stamps import STAMP
from textclf_cli.errors import DataError, quote
from textclf_cli.evaluation.comparison import compare
from textclf_cli.evaluation.metrics import Outcomes, score
from textclf_cli.evaluation.outcomes import answers_in_records, answers_of_model, gather, labels_of, report
from textclf_cli.evaluation.overlap import can_leave_out
from textclf_cli.io.batch import Batch, FastSchema
from textclf_cli.io.decoding import Record
from textclf_cli.io.label_values import Label
from textclf_cli.io.rejects import Rejects
from textclf_cli.models.model import Model

NOTABLE_IN_TRAINING = 0.05


@dataclass(frozen=True)
class Assessment:
    """What to score, and how to read the rows. An option that is None is taken from the model."""

    model: Model | None = None  # without one, the rows hold what `predict` wrote
    old: Model | None = None  # to compare with
    text: list[str] = field(default_factory=list)
    label: str | None = None
    label_case: LabelCase | None = None
    none_label: Label | None = None
    min_confidence: float = 0
    nested: str | None = None  # the name that `predict --into` was given
    alpha: float = 0.05

    def shape(self) -> FastSchema:
        """The fields that are read."""
        if self.model is None:
            return FastSchema([self._prefix + "prediction", self._prefix + "confidence", self._label_field])
        return FastSchema([*(self.text or self.model.header.text_fields), self._label_field], [STAMP])

    def run(self, batches: Iterable[Batch], rejects: Rejects, runtime: Runtime) -> Record:
        """`eval`'s record."""
        if self.model is None:
            return self._score_predictions(batches, rejects, runtime)
        models = [self.model] if self.old is None else [self.model, self.old]
        answerers = [answers_of_model(one, self.text or one.header.text_fields, self.min_confidence) for one in models]
        results = gather(batches, self._label_field, answerers, rejects, runtime.jobs)

        named = [self.none_label, *(one.header.none_label for one in models)]
        none_label = next((label for label in named if label is not None), None)
        case = self.label_case or self.model.header.label_case
        label_set = labels_of(results, self.model.labels, case, runtime.notify, none_label)
        record = score(results[0], label_set, none_label)
        share = record["in_training"] = round(float(np.mean(results[0].learned)), 6)
        if share >= NOTABLE_IN_TRAINING:
            runtime.notify(f"the model learned from {share:.0%} of these rows, so it will do worse on new ones")
        if self.old is not None:
            new, old = _without_training_rows(results[0], results[1], runtime.notify)
            record["against"] = compare(new, old, label_set, self.alpha, none_label)
            record["against"]["gone_labels"] = _gone_labels(self.model, self.old, record, none_label, runtime.notify)
        return record

    def _score_predictions(self, batches: Iterable[Batch], rejects: Rejects, runtime: Runtime) -> Record:
        (outcomes,) = gather(batches, self._label_field, [answers_in_records(self._prefix)], rejects, runtime.jobs)
        record = report(outcomes, None, self.label_case or "auto", runtime.notify, self.none_label)
        return record | {"in_training": None}

    @property
    def _prefix(self) -> str:
        return "" if self.nested is None else f"{self.nested}."

    @property
    def _label_field(self) -> str:
        return self.label or (self.model.header.label_field if self.model else "label")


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
