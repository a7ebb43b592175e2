"""Reads labelled records, and accounts for those that cannot be learned from."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.runtime import Notify, Runtime
from textclf_cli.data.inputs import Inputs
from textclf_cli.data.label_marks import LabelMarks, report_marks
from textclf_cli.data.label_options import each_field
from textclf_cli.data.label_reading.reader import LabelReader
from textclf_cli.data.labelled_rows import LabelledRows, Task
from textclf_cli.data.labels import LabelCase, LabelSet, count_spellings
from textclf_cli.data.near_duplicates import MEMORY_PARTS, join_near_duplicates
from textclf_cli.data.shingle_store import ShingleStore
from textclf_cli.data.sources import (
    AUGMENTED,
    Lineage,
    absent_wordings,
    linked,
    representatives,
    shuffling_ranks,
)
from textclf_cli.data.stamps import STAMP, Recipe, Stamps, stamp_of
from textclf_cli.data.text_store import TextStore, take
from textclf_cli.data.training_sketch import wordings_to_remember
from textclf_cli.errors import DataError, quote
from textclf_cli.io.batch import Batch, FastSchema
from textclf_cli.io.decoding import BadRecord
from textclf_cli.io.label_values import Labelling, label_key
from textclf_cli.io.reading import scan
from textclf_cli.io.rejects import Rejects
from textclf_cli.text.tokenizer import Tokenizer
from textclf_cli.training.audit_corrections import apply_corrections
from textclf_cli.training.batch_columns import Columns, read_columns
from textclf_cli.training.corrections import winners
from textclf_cli.training.options import TrainOptions
from textclf_cli.training.soft_labels import SoftTarget

MOST_LABELS = 10_000


@dataclass(frozen=True)
class RawRows:
    """The usable rows as they were read. Their labels can be numbered only once all have been seen."""

    inputs: Inputs
    labels: list[Labelling]
    weights: NDArray[np.float64]
    lineage: Lineage  # near-duplicates have one hash too
    lengths: NDArray[np.int64]  # in words
    lines: list[bytes]  # only on request
    soft_targets: list[SoftTarget]  # only with soft labels
    marks: LabelMarks  # of `pick` and `audit`
    stamped_by: Tokenizer | None
    left_out: Counter[str]
    wordings: NDArray[np.uint64]  # of all the usable texts, for a model's sketch; not cut with the rows
    positions: int = 0  # the length of the lists of 0 and 1, if the labels were such lists

    def take(self, rows: NDArray[np.int64]) -> "RawRows":
        return replace(
            self,
            inputs=self.inputs.take(rows),
            labels=take(self.labels, rows),
            weights=self.weights[rows],
            lineage=self.lineage.take(rows),
            lengths=self.lengths[rows],
            lines=_take_if_any(self.lines, rows),
            soft_targets=_take_if_any(self.soft_targets, rows),
            marks=self.marks.take(rows),
        )

    def fair_sample(self, notify: Notify) -> "RawRows":
        """The rows as a model may be scored on them: without those that `pick` chose, or labels that `audit` gave."""
        rows = np.flatnonzero(~self.marks.picked)
        report_marks(self.marks, len(rows), notify)
        scored = replace(self, labels=self.marks.labels_to_score(self.labels))
        return scored if len(rows) == len(self.labels) else scored.take(rows)

    def originals(self) -> "RawRows":
        """Drops augmented copies, which are no sample of real traffic. One copy stands for an absent source."""
        rows = np.flatnonzero(representatives(self.lineage.hashes, self.lineage.originals))
        return self if len(rows) == len(self.labels) else self.take(rows)


def _take_if_any(column: list[Any], rows: NDArray[np.int64]) -> list[Any]:
    """Some rows of a column that is empty unless an option asks for it."""
    return take(column, rows) if column else []


def fast_schema(options: TrainOptions) -> FastSchema:
    """The fields that training reads of each record."""
    optional = filter(None, [options.weight, options.id, options.soft_labels])
    needed = [*(options.text or ["text"]), *each_field(options.label), *options.feature_fields, *optional]
    return FastSchema(needed, [STAMP, AUGMENTED, *LabelReader.fallback_keys(needed)])


def with_text_fields(options: TrainOptions, batches: Iterable[Batch]) -> tuple[TrainOptions, Iterable[Batch]]:
    """Settles the default of `--text` by the first record."""
    rest = (batch for batch in batches if batch.size)
    first = list(islice(rest, 1))
    fields = options.text
    if not fields and first and 0 in first[0].rows_with([STAMP]):
        stamp = stamp_of(first[0].records[0])
        if stamp and isinstance(stamp["text"], list):
            fields = tuple(map(str, stamp["text"]))
    return replace(options, text=fields or ("text",)), chain(first, rest)


def read_rows(
    batches: Iterable[Batch],
    options: TrainOptions,
    stamps: Stamps,
    rejects: Rejects,
    runtime: Runtime,
    lines: bool = False,
    keep_unlabelled: bool = False,
) -> RawRows:
    """Reads labelled records, and says how many it leaves out. With `lines`, it also keeps each record's JSON.

    With `keep_unlabelled`, rows without a label stay, and their label is None.
    """
    reader = options.label_reader()
    collected = _Accumulator(options, runtime.memory, keep_unlabelled)
    for batch, columns in scan(batches, partial(read_columns, options, reader, stamps, lines), rejects, runtime.jobs):
        collected.add(batch, columns)
        runtime.advance(f"Reading: {rejects.rows:,} rows")
    collected.settle_labels(reader, runtime.notify)
    if keep_unlabelled and all(label is None for label in collected.labels):
        reader.refuse_labels_elsewhere()
    raw = replace(collected.finish(), positions=reader.positions.length)
    _report_left_out(raw, reader, runtime)
    return raw


class _Accumulator:
    """Collects the good rows of each batch. Texts move to temporary files past their part of the memory."""

    def __init__(self, options: TrainOptions, memory: int, keep_unlabelled: bool) -> None:
        self.options = options
        self.keep_unlabelled = keep_unlabelled
        self.texts = TextStore(memory // 6)
        self.categories = TextStore(memory // 6)
        self.shingles = ShingleStore(memory // MEMORY_PARTS)
        self.labels: list[Labelling] = []
        self.soft_targets: list[SoftTarget] = []
        self.weights: list[float] = []
        self.ids: list[str | None] = []
        self.lines: list[bytes] = []
        self.lengths: list[NDArray[np.int64]] = []
        self.lineages: list[Lineage] = []
        self.marks: list[LabelMarks] = []
        self.absent: set[int] = set()  # a model that learns from copies has as good as seen their sources
        self.spellings: set[Any] = set()
        self.stamped_by: Tokenizer | None = None

    def add(self, batch: Batch, columns: Columns) -> None:
        self.stamped_by = _one_tokenizer(self.stamped_by, batch, columns.recipes)
        good = np.delete(np.arange(batch.size), list(batch.faults))
        lineage = columns.lineage.take(good)
        labels = batch.good(columns.labels)
        if not self.options.numeric:
            _count_labels(self.spellings, labels, self.options)

        ranks = shuffling_ranks(lineage.hashes, self.options.seed)
        self.texts.extend(batch.good(list(columns.inputs.texts)), ranks)
        if columns.inputs.categories:
            self.categories.extend(batch.good(list(columns.inputs.categories)), ranks)
        self.shingles.extend(columns.wordings)
        self.labels += labels
        self.soft_targets += batch.good(columns.soft_targets)
        self.weights += batch.good(columns.weights)
        self.ids += batch.good(columns.ids)
        self.lines += batch.good(columns.lines)
        self.lengths.append(columns.lengths[good])
        self.lineages.append(lineage)
        self.marks.append(columns.marks.take(good))
        self.absent.update(absent_wordings(batch))

    def settle_labels(self, reader: LabelReader, notify: Notify) -> None:
        """Decides what the labels mean, now that all are read. Those that soft labels gave need no deciding."""
        if not any(self.soft_targets):
            self.labels = reader.settle(self.labels, notify)
            return
        rows = [row for row, soft_target in enumerate(self.soft_targets) if not soft_target]
        for row, label in zip(rows, reader.settle([self.labels[row] for row in rows], notify), strict=True):
            self.labels[row] = label

    def finish(self) -> RawRows:
        """The rows to learn from, with their near-duplicates joined."""
        if not self.labels:
            raise DataError("there are no rows to learn from")
        lengths = np.concatenate(self.lengths)
        lineage = linked(self.lineages)
        labels = self.labels
        soft_targets = self.soft_targets
        weights = np.array(self.weights) if self.weights else np.ones(len(labels))
        inputs = Inputs(self.texts.finish(), self.categories.finish() or None)  # type: ignore[arg-type]
        marks = LabelMarks.joined(self.marks)
        if self.ids:
            ids = self.ids
            if self.keep_unlabelled:  # a record that is there to be learned from takes no label away
                ids = [None if label is None else id for id, label in zip(ids, labels, strict=True)]
            chosen = winners(ids, lineage)
            labels = take(labels, chosen)
            soft_targets = _take_if_any(soft_targets, chosen)
            weights = weights[chosen]
            marks = marks.take(chosen)
            superseded = chosen < 0
        else:
            superseded = apply_corrections(labels, marks, lineage, inputs)

        unlabelled = np.array([label is None for label in labels]) if None in labels else np.zeros(len(labels), bool)
        keep, left_out = _usable_rows(unlabelled & (not self.keep_unlabelled), weights, lengths, superseded)
        shingled = self.shingles.finish()
        learned = np.flatnonzero(keep & ~unlabelled)
        remembered = wordings_to_remember(lineage.hashes[learned], shingled.take(learned))
        raw = RawRows(
            inputs=inputs,
            labels=labels,
            weights=weights,
            lineage=lineage,
            lengths=lengths,
            lines=self.lines,
            soft_targets=soft_targets,
            marks=marks,
            stamped_by=self.stamped_by,
            left_out=left_out,
            wordings=np.append(remembered, np.fromiter(self.absent, np.uint64)),
        )
        if not keep.all():
            rows = np.flatnonzero(keep)
            raw = raw.take(rows)
            shingled = shingled.take(rows)
        sources = join_near_duplicates(raw.lineage, shingled)
        return replace(raw, lineage=raw.lineage._replace(hashes=sources))


def _count_labels(spellings: set[Any], labels: list[Labelling], options: TrainOptions) -> None:
    """Refuses a file of ids as soon as it has too many labels. Spellings that may be one label count as one."""
    spellings.update(label for _, label in count_spellings(labels))
    if len(spellings) > MOST_LABELS:
        keys = {label_key(label).casefold() for label in spellings}
        spellings.clear()
        spellings.update(keys)
        if len(keys) > MOST_LABELS:
            advice = "if it is an id, name the right field with --label FIELD, and if a quantity, pass --numeric"
            raise DataError(f"{quote(options.label)} is over the limit of {MOST_LABELS:,} labels; {advice}")


def _one_tokenizer(first: Tokenizer | None, batch: Batch, recipes: dict[int, Recipe]) -> Tokenizer | None:
    """The tokenizer that the stamps so far name. A stamp that names another stops the run."""
    for row, recipe in recipes.items():
        tokenizer = recipe.tokenizer.latest()
        first = first or tokenizer
        if tokenizer.settings != first.settings:
            cause = f"this record was tokenized by {tokenizer.settings}, and earlier ones by {first.settings}"
            batch.faults[row] = BadRecord(f"{cause}; tokenize them all alike")
            Rejects().take(1, [batch.reject(row)])
    return first


def _usable_rows(
    unlabelled: NDArray[np.bool_],
    weights: NDArray[np.float64],
    lengths: NDArray[np.int64],
    superseded: NDArray[np.bool_],
) -> tuple[NDArray[np.bool_], Counter[str]]:
    """Marks the rows to learn from, and counts each other row under its first cause."""
    causes = {"superseded": superseded, "unlabelled": unlabelled, "empty": lengths == 0, "weightless": weights == 0}
    keep = np.ones(len(unlabelled), bool)
    left_out: Counter[str] = Counter()
    for cause, rows in causes.items():
        left_out[cause] = int((keep & rows).sum())
        keep &= ~rows
    return keep, left_out


def _report_left_out(raw: RawRows, reader: LabelReader, runtime: Runtime) -> None:
    causes = {
        "unlabelled": f"no label in {reader.field_names}",
        "empty": "an empty text",
        "weightless": "a weight of 0",
    }
    counts = raw.left_out
    left_out = ", ".join(f"{counts[name]:,} rows with {cause}" for name, cause in causes.items() if counts[name])
    if not raw.labels:
        advice = f"; {reader.advice()}" if counts["unlabelled"] else ""
        raise DataError(f"there are no rows to learn from, only {left_out}{advice}")
    if left_out:
        runtime.notify(f"left out {left_out}")


def rows_to_score(raw: RawRows, task: Task, label_set: LabelSet, label_case: LabelCase, notify: Notify) -> LabelledRows:
    """Numbers the labels of rows that a model is scored on. They keep their order, and all weigh the same.

    Labels that only these rows have are added to `label_set`, where they count as errors.
    """
    label_set.add(count_spellings(raw.labels), label_case, notify)
    labels = label_set.number(raw.labels)
    if not task.multi_label and (labels.sizes != 1).any():
        raise DataError("these rows have lists of labels, but the model gives one label a row")
    if len(labels.ids) and labels.ids.min() >= task.labels:
        raise DataError("these rows have none of the model's labels")
    return LabelledRows(
        task=task,
        label_names=label_set.labels[: task.labels],
        inputs=raw.inputs,
        labels=labels,
        weights=np.ones(len(raw.labels), np.float32),
        sources=raw.lineage.hashes,
        originals=raw.lineage.originals,
        lengths=raw.lengths,
        places=np.arange(len(raw.labels)),
    )
