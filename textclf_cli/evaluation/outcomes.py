"""Gathers gold labels and predictions from records, and scores them."""

import shlex
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import numpy as np

from textclf_cli.core.runtime import Notify, Runtime
from textclf_cli.data.label_marks import FairGold
from textclf_cli.data.label_reading.reader import LabelReader
from textclf_cli.data.labels import LabelCase, LabelSet, count_spellings
from textclf_cli.errors import DataError, quote
from textclf_cli.evaluation.groups import Groups
from textclf_cli.evaluation.metrics import Outcomes, score
from textclf_cli.evaluation.overlap import copied_sources, learned_chances
from textclf_cli.evaluation.score_table import LOWEST, ScoreTable
from textclf_cli.io.batch import Batch
from textclf_cli.io.decoding import Record
from textclf_cli.io.label_values import Label, Labelling, label_key
from textclf_cli.io.reading import scan
from textclf_cli.io.rejects import Rejects
from textclf_cli.models.architecture import Scores
from textclf_cli.models.label_scores import log_odds
from textclf_cli.models.model import Model

FREQUENT_FRACTION = 0.05  # of the rows; a label that has them and is new to the model may mean "out of scope"


class Answerer(Protocol):
    """Gives the answer for each row of a batch, on any thread. An answer's `table_row` is its row in `table`."""

    @property
    def table(self) -> ScoreTable | None: ...

    def __call__(self, batch: Batch) -> list[Record]: ...


class ModelAnswers:
    """A model's answers, each with `learned`: the chance that its text was in the training data.

    With `ranks`, the log-odds of every label are kept in `table`.
    """

    def __init__(self, model: Model, text_fields: Sequence[str], min_confidence: float, ranks: bool) -> None:
        self.model = model
        self.text_fields = text_fields
        self.min_confidence = min_confidence
        self.table = ScoreTable(model.labels, is_whole=True) if ranks else None

    def __call__(self, batch: Batch) -> list[Record]:
        inputs = self.model.read(batch, self.text_fields)
        results = [answer for scores in self.model.scores_in_parts(inputs) for answer in self._answers(scores)]
        chances = learned_chances(self.model.sketch, inputs.texts, copied_sources(batch))
        for row in np.flatnonzero(chances).tolist():
            results[row]["learned"] = float(chances[row])
        return results

    def _answers(self, scores: Scores) -> list[Record]:
        answers = self.model.answers(scores, 0, self.min_confidence)
        if self.table is not None:
            values = log_odds(self.model.header.calibration, scores.values, range(len(self.table.labels)))
            values[scores.known == 0] = LOWEST  # as under --min-score, which such a row never passes
            for answer, row in zip(answers, self.table.append(values), strict=True):
                answer["table_row"] = row
        return answers


def gather(
    batches: Iterable[Batch],
    reader: LabelReader,
    answerers: Sequence[Answerer],
    rejects: Rejects,
    runtime: Runtime,
    groups: Groups | None = None,
) -> list[Outcomes]:
    """The outcomes of each answerer, on the same rows, which also go to `groups`.

    With several answerers, the first one's outcomes have the rows' places.
    """

    def read(batch: Batch) -> tuple[list[Any], list[list[Record]], list[Labelling]]:
        gold = reader.read(batch)
        return gold, [answerer(batch) for answerer in answerers], groups.read(batch) if groups else []

    results = [Outcomes() for _ in answerers]
    fair = FairGold()
    for batch, (gold, answers, values) in scan(batches, read, rejects, runtime.jobs):
        gold = fair.of(batch, gold)
        for outcomes, own in zip(results, answers, strict=True):
            outcomes.add(batch.good(gold), batch.good(own))
            outcomes.rejected = rejects.count
        if len(results) == 1 and not groups:
            continue
        labelled = [row for row in batch.good_rows() if gold[row] is not None]
        if len(results) > 1:
            results[0].places += [batch.place(row) for row in labelled]
        if groups:
            groups.add([values[row] for row in labelled])
    fair.report(len(results[0].gold), runtime.notify)
    for outcomes in results:
        outcomes.unlabelled -= fair.picked
    if not results[0].gold:
        cause = f"no row has a label in {reader.field_names}; {reader.advice()}"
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
    if support.max(initial=0) >= FREQUENT_FRACTION * len(outcomes.gold):
        label = label_set.labels[given + int(support.argmax())]
        notify(
            f"{support.max():,} of {len(outcomes.gold):,} rows have the label {quote(label)}, which the model never "
            f"gives; if it means out of scope, pass {shlex.quote('--none-label=' + label_key(label))}"
        )


def report(
    outcomes: Outcomes, known: Sequence[Label] | None, case: LabelCase, notify: Notify, none_label: Label | None = None
) -> Record:
    """The figures of `eval` for one set of outcomes, without ranking or groups."""
    return score(outcomes, labels_of([outcomes], known, case, notify, none_label), none_label)
