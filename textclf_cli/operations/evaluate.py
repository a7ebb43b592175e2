"""What `eval` does: scores a model or its written predictions, and sets it against other models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.runtime import Notify, Runtime, ignore
from textclf_cli.data.label_marks import HOW_TO_HOLD_OUT
from textclf_cli.data.label_options import LabelOptions
from textclf_cli.data.labels import LabelCase, LabelSet
from textclf_cli.data.stamps import STAMP
from textclf_cli.errors import DataError, GateError, UsageError, quote
from textclf_cli.evaluation.against import verdicts
from textclf_cli.evaluation.comparison import compare
from textclf_cli.evaluation.gates import Gate, Verdict
from textclf_cli.evaluation.groups import Groups
from textclf_cli.evaluation.metrics import Outcomes
from textclf_cli.evaluation.outcomes import Answerer, ModelAnswers, gather, labels_of
from textclf_cli.evaluation.overlap import can_leave_out
from textclf_cli.evaluation.paired import compare_numbers, label_changes, number_changes
from textclf_cli.evaluation.records import record_for_labels, record_for_numbers
from textclf_cli.evaluation.regression import as_numbers, look_numeric
from textclf_cli.evaluation.score_table import MOST_SCORES, ScoreTable
from textclf_cli.evaluation.written import WrittenAnswers
from textclf_cli.io.batch import FastSchema
from textclf_cli.io.decoding import Record
from textclf_cli.io.label_values import Label, as_label_list
from textclf_cli.io.reading import RecordSource
from textclf_cli.io.rejects import Rejects
from textclf_cli.models.model import Model
from textclf_cli.models.remembered_labels import label_reader

DEFAULT_ALPHA = 0.05
NOTABLE_IN_TRAINING = 0.05


@dataclass(frozen=True)
class EvaluateOptions(LabelOptions):
    """The options of the command. None asks for the model's own."""

    against: Model | None = None  # an old model to compare with
    text: list[str] | None = None
    label_case: LabelCase | None = None
    none_label: Label | None = None
    min_confidence: float = 0
    nested: str | None = None  # the name that `predict --into` was given
    alpha: float | None = None  # the chance of a false alarm in the comparison
    by: str | None = None  # the field whose values are scored apart
    numeric: bool = False  # take labels and predictions as numbers, even if they are a classifier's
    score: Label | None = None  # the label that `predict --score` was given


class _Scored(NamedTuple):
    """What one model, or the records themselves, answered."""

    model: Model | None
    outcomes: Outcomes
    table: ScoreTable | None


def evaluate(
    model: Model | None, source: RecordSource, options: EvaluateOptions, rejects: Rejects, runtime: Runtime
) -> Record:
    """Scores the model on labelled records. With no model, scores the predictions that the records hold."""
    models = [one for one in (model, options.against) if one is not None]
    run = _Run(models, source, options, rejects, runtime, ranked=1)
    new, *others = run.scored
    label_set = None if run.numeric else run.labels_of([new, *others], runtime.notify)
    record = run.record(new, label_set, runtime.notify)
    if model is None or options.against is None:
        return record

    alpha = options.alpha or DEFAULT_ALPHA
    unseen = _without_training_rows(run.scored, runtime.notify)
    if unseen is None:
        raise DataError(_too_many_learned(run.scored) + "; give --against labelled rows that were kept out of training")
    if label_set is None:
        return record | {"against": compare_numbers(unseen[0], unseen[1], alpha)}
    against = compare(unseen[0], unseen[1], label_set, alpha, run.none_label)
    against["gone_labels"] = _gone_labels(model, options.against, record, run.none_label, runtime.notify)
    return record | {"against": against}


def evaluate_several(
    models: Sequence[tuple[str, Model]],
    source: RecordSource,
    options: EvaluateOptions,
    rejects: Rejects,
    runtime: Runtime,
) -> Record:
    """Scores named models on the same records, and gives each one's paired difference from the first."""
    if options.against is not None:
        raise UsageError("--against compares one model with an old one; to compare several, give each with -m")
    run = _Run([model for _, model in models], source, options, rejects, runtime, ranked=len(models))
    unseen = _without_training_rows(run.scored, runtime.notify)
    if unseen is None:
        runtime.notify(_too_many_learned(run.scored))
    records = []
    for index, ((name, _), scored) in enumerate(zip(models, run.scored, strict=True)):
        notify = _naming(name, runtime.notify)
        record = run.record(scored, None if run.numeric else run.labels_of([scored], notify), notify)
        changes = run.changes(unseen[index], unseen[0]) if index and unseen else None
        records.append({"model": name} | record | {"changes": changes})
    return {"rows": records[0]["rows"], "paired_rows": len(unseen[0].gold) if unseen else 0, "models": records}


def judge(
    report: Record, gates: Sequence[Gate], new: Model | None, old: Model | None, allow_drop: bool
) -> list[Verdict]:
    """The verdicts on a report: those of the gates, and then those on replacing an old model with a new one."""
    judged = [verdict for gate in gates for verdict in gate.verdicts(report)]
    if new and old:
        judged += verdicts(report["against"], new.header.promise, old.header.promise, allow_drop)
    return judged


def check_verdicts(judged: Sequence[Verdict], report: Record) -> None:
    """Raises a GateError that names every failure and carries the report, if any verdict is a failure."""
    if failures := [verdict.failure for verdict in judged if verdict.failure]:
        error = GateError("; ".join(failures))
        error.report = report
        raise error


class _Run:
    """One reading of the records, with the answers of each model. The first `ranked` models keep all their scores."""

    def __init__(
        self,
        models: Sequence[Model],
        source: RecordSource,
        options: EvaluateOptions,
        rejects: Rejects,
        runtime: Runtime,
        ranked: int,
    ) -> None:
        self.options = options
        self.groups = None if options.by is None else Groups(options.by)
        self.numeric = _is_numeric(models, options)
        named = [options.none_label, *(one.header.none_label for one in models)]
        self.none_label = next((label for label in named if label is not None), None)

        reader = label_reader(models[0].header if models else None, options, options.text, self.none_label)
        answerers, schema = self._answerers(models, [*reader.fields, *filter(None, [options.by])], ranked)
        batches = source.batches(reader.schema(schema.slots, schema.fallback_keys))
        results = gather(batches, reader, answerers, rejects, runtime, self.groups)
        if results[0].unlabelled:
            runtime.notify(f"left out {results[0].unlabelled:,} rows with no label")
        if not models and look_numeric(results[0]):
            self.numeric = _is_numeric(models, replace(options, numeric=True))
        if not models:
            reader.know_predictions(results[0].predictions)
            if self.none_label is None:
                self.none_label = _none_label_named(results[0])
        reader.numeric = self.numeric
        gold = reader.settle(results[0].gold, runtime.notify)
        results = [replace(outcomes, gold=gold) for outcomes in results]
        answering: Sequence[Model | None] = models or (None,)
        self.scored = [
            _Scored(model, as_numbers(outcomes) if self.numeric else outcomes, answerer.table)
            for model, outcomes, answerer in zip(answering, results, answerers, strict=True)
        ]

    def _answerers(self, models: Sequence[Model], fields: list[str], ranked: int) -> tuple[list[Answerer], FastSchema]:
        """Where the answers come from, and all that is read of a record: what they need, and `fields`."""
        options = self.options
        if not models:
            prefix = "" if options.nested is None else f"{options.nested}."
            needed = ["prediction", "confidence"] + ([] if options.score is None else ["score"])
            return [WrittenAnswers(prefix, options.score)], FastSchema([*(prefix + name for name in needed), *fields])
        if options.score is not None:
            raise UsageError("--score is for records that predict wrote; with a model, every label is ranked")
        answerers: list[Answerer] = []
        for index, model in enumerate(models):
            text_fields = options.text or model.header.text_fields
            ranks = index < ranked and not self.numeric
            answerers.append(ModelAnswers(model, text_fields, options.min_confidence, ranks))
            fields = [*fields, *text_fields]
        return answerers, FastSchema(fields, [STAMP])

    def labels_of(self, scored: Sequence[_Scored], notify: Notify) -> LabelSet:
        """Numbers the labels of these answers, starting with those of the first one's model."""
        model = scored[0].model
        case = self.options.label_case or (model.header.label_case if model else "auto")
        known = model.labels if model else None
        return labels_of([one.outcomes for one in scored], known, case, notify, self.none_label)

    def record(self, scored: _Scored, label_set: LabelSet | None, notify: Notify) -> Record:
        """The record for one model. Numbers have no `label_set`."""
        model, outcomes, table = scored
        if table is not None and table.overflowed:
            notify(f"the ranking figures are null past {MOST_SCORES:,} rows times labels; score a sample for them")
            table = None
        if label_set is None:
            record = record_for_numbers(outcomes, self.groups)
        else:
            if self.options.score is not None:
                _check_is_gold(self.options.score, label_set)
            record = record_for_labels(outcomes, table, label_set, self.none_label, self.groups)
        # An imported model does not know its training texts, and 0 would claim that these are all new.
        in_training = round(float(np.mean(outcomes.learned)), 6) if model and model.sketch else None
        if in_training and in_training >= NOTABLE_IN_TRAINING:
            advice = f"; {HOW_TO_HOLD_OUT}" if model and model.is_from_names else ""
            notify(f"the model learned from {in_training:.0%} of these rows, so it will do worse on new ones{advice}")
        return record | {"in_training": in_training}

    def changes(self, new: Outcomes, old: Outcomes) -> list[Record]:
        """The paired differences between two models' figures."""
        if self.numeric:
            return number_changes(new, old)
        first = self.scored[0]
        label_set = self.labels_of([first._replace(outcomes=old), first._replace(outcomes=new)], ignore)
        return label_changes(new, old, label_set, self.none_label)


def _is_numeric(models: Sequence[Model], options: EvaluateOptions) -> bool:
    """Whether predictions are to be scored as numbers. Raises UsageError for what does not go with that."""
    kinds = {model.header.numeric for model in models}
    if len(kinds) > 1 and not options.numeric:
        raise UsageError("one model predicts numbers and another labels; pass --numeric to score both as numbers")
    if not (options.numeric or True in kinds):
        return False
    for_labels = {
        "--min-confidence": options.min_confidence or None,
        "--none-label": options.none_label,
        "--label-case": options.label_case,
        "--score": options.score,
    }
    for name, value in for_labels.items():
        if value is not None:
            raise UsageError(f"{name} does not apply to numeric predictions")
    return True


def _check_is_gold(label: Label, label_set: LabelSet) -> None:
    if label_set.find(label) is None:
        raise DataError(f"no row has the label {quote(label)} of --score, but {quote(label_set.labels, 200)}")


def _naming(name: str, notify: Notify) -> Notify:
    return lambda notice: notify(f"{name}: {notice}")


def _learned_by_any(scored: Sequence[_Scored]) -> NDArray[np.float64]:
    return np.asarray(np.max([one.outcomes.learned for one in scored], axis=0), float)


def _too_many_learned(scored: Sequence[_Scored]) -> str:
    who = "one model or both" if len(scored) == 2 else "one model or more"
    return f"{who} learned from {_learned_by_any(scored).mean():.0%} of these rows, so they cannot show which is better"


def _without_training_rows(scored: Sequence[_Scored], notify: Notify) -> list[Outcomes] | None:
    """Each model's outcomes on the rows that none learned from, or None if those are too few or cannot be found."""
    chances = _learned_by_any(scored)
    if not can_leave_out(chances):
        return None
    kept = np.flatnonzero(chances < 1).tolist()
    if left_out := len(chances) - len(kept):
        notify(f"the comparison leaves out {left_out:,} rows that a model learned from")
    return [one.outcomes.take(kept) for one in scored]


def _none_label_named(outcomes: Outcomes) -> Label | None:
    """The label that `predict` gave as the guess of its refusals as out of scope, if they agree on one."""
    named = {label for row in outcomes.said_out_of_scope for label in as_label_list(outcomes.guesses[row])}
    return named.pop() if len(named) == 1 else None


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
