"""Reads labelled records, and accounts for those that cannot be learned from."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.runtime import Notify, Runtime
from textclf_cli.core.threads import ordered_map
from textclf_cli.data.inputs import Inputs, read_inputs, source_hashes
from textclf_cli.data.labelled_rows import LabelledRows, Task
from textclf_cli.data.labels import LabelCase, LabelSet, count_spellings, read_labellings
from textclf_cli.data.near_duplicates import MEMORY_PARTS, Shingled, ShingleStore, join_near_duplicates
from textclf_cli.data.shingles import Wordings, read_wordings
from textclf_cli.data.sources import (
    AUGMENTED,
    Lineage,
    absent_wordings,
    linked,
    read_lineage,
    representatives,
    shuffling_ranks,
)
from textclf_cli.data.stamps import STAMP, Recipe, Stamps, stamp_of
from textclf_cli.data.text_store import TextStore, take
from textclf_cli.errors import DataError, quote
from textclf_cli.io.batch import Batch, FastSchema, LineBatch
from textclf_cli.io.decoding import BadRecord
from textclf_cli.io.fields import as_weight
from textclf_cli.io.label_values import Labelling, as_key, label_key
from textclf_cli.io.rejects import Rejects
from textclf_cli.text.tokenizer import Tokenizer
from textclf_cli.training.corrections import winners
from textclf_cli.training.options import TrainOptions
from textclf_cli.training.soft_labels import SoftTarget, read_soft_targets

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
    stamped_by: Tokenizer | None
    left_out: Counter[str]
    wordings: NDArray[np.uint64]  # of all the usable texts, for a model's sketch; not cut with the rows

    def take(self, rows: NDArray[np.int64]) -> "RawRows":
        return replace(
            self,
            inputs=self.inputs.take(rows),
            labels=take(self.labels, rows),
            weights=self.weights[rows],
            lineage=self.lineage.take(rows),
            lengths=self.lengths[rows],
            lines=self.lines and take(self.lines, rows),
            soft_targets=self.soft_targets and take(self.soft_targets, rows),
        )

    def originals(self) -> "RawRows":
        """Without augmented copies, which are no sample of real traffic. One copy stands for an absent source."""
        rows = np.flatnonzero(representatives(self.lineage.hashes, self.lineage.originals))
        return self if len(rows) == len(self.labels) else self.take(rows)


def fast_schema(options: TrainOptions) -> FastSchema:
    optional = filter(None, [options.weight, options.id, options.soft_labels])
    return FastSchema(
        [*(options.text or ["text"]), options.label, *options.feature_fields, *optional], [STAMP, AUGMENTED]
    )


def with_text_fields(options: TrainOptions, batches: Iterable[Batch]) -> tuple[TrainOptions, Iterable[Batch]]:
    """Settles the default of `--text` by the first record."""
    rest = (batch for batch in batches if batch.size)
    first = list(islice(rest, 1))
    stamp = first and first[0].rows_with([STAMP])[:1] == [0] and stamp_of(first[0].records[0])
    stamped = stamp["text"] if stamp and isinstance(stamp["text"], list) else []
    return replace(options, text=options.text or tuple(map(str, stamped)) or ("text",)), chain(first, rest)


def read_rows(
    batches: Iterable[Batch],
    options: TrainOptions,
    stamps: Stamps,
    rejects: Rejects,
    runtime: Runtime,
    lines: bool = False,
) -> RawRows:
    def read(batch: Batch) -> tuple[Batch, dict[int, Recipe], dict[str, Any], list[Any], Wordings]:
        recipes, inputs = stamps.check(batch, options.text), read_inputs(batch, options.text, options.feature_fields)
        columns: dict[str, Any] = {
            "texts": inputs.texts,
            "labels": read_labellings(batch, options.label),
        }
        if options.soft_labels:
            columns["opinions"] = read_soft_targets(batch, options.soft_labels, columns["labels"], options.label)
        if inputs.categories:
            columns["categories"] = inputs.categories
        if options.weight:
            columns["weights"] = batch.convert(as_weight, batch.required_columns([options.weight], "--weight")[0], 0.0)
        if options.id:
            columns["ids"] = batch.convert(as_key, batch.required_columns([options.id], "--id")[0], None)
        if lines and isinstance(batch, LineBatch):
            columns["lines"] = list(map(batch.block.line, range(batch.size)))
        hashes, lengths = source_hashes(inputs.texts)
        return (
            batch,
            recipes,
            columns,
            [lengths, *read_lineage(batch, hashes)],
            read_wordings(batch.good(columns["texts"])),
        )

    lists: dict[str, list[Any]] = defaultdict(list)
    stores = {name: TextStore(runtime.memory // 6) for name in ("texts", "categories")}
    shingles = ShingleStore(runtime.memory // MEMORY_PARTS)
    absent: set[int] = set()  # a model that learns from copies has as good as seen their sources
    arrays, stamped_by, spellings = [], None, set[Any]()
    # A program's iterator may belong to this thread, as a database cursor does.
    first = list(islice(rest := iter(batches), 1))
    jobs = runtime.jobs if first and isinstance(first[0], LineBatch) else 1
    for batch, recipes, columns, numbers, wordings in ordered_map(read, chain(first, rest), jobs):
        rejects.take(batch.size, batch.rejects())
        stamped_by = _one_tokenizer(stamped_by, batch, recipes)
        arrays.append([np.delete(values, list(batch.faults)) for values in numbers] if batch.faults else numbers)
        shingles.extend(wordings)
        absent.update(absent_wordings(batch))
        _count_labels(spellings, batch.good(columns["labels"]), options)
        for name, column in columns.items():
            if name in stores:
                stores[name].extend(batch.good(column), shuffling_ranks(arrays[-1][1], options.seed))
            else:
                lists[name] += batch.good(column)
        runtime.advance(f"Reading: {rejects.rows:,} rows", None)
    rejects.finish()
    if not lists["labels"]:
        raise DataError("there are no rows to learn from")
    lengths, lineage = np.concatenate([part[0] for part in arrays]), linked([Lineage(*part[1:]) for part in arrays])
    inputs = Inputs(stores["texts"].finish(), stores["categories"].finish() or None)  # type: ignore[arg-type]
    raw = _usable(inputs, lists, lengths, lineage, shingles.finish(), stamped_by)
    _account(raw, options, runtime)
    return replace(raw, wordings=np.append(raw.wordings, np.fromiter(absent, np.uint64)))


def _count_labels(spellings: set[Any], labels: list[Labelling], options: TrainOptions) -> None:
    """So that a file of ids is refused at once. Spellings that may turn out to be one label count as one."""
    spellings.update(label for _, label in count_spellings(labels))
    if len(spellings) > MOST_LABELS:
        keys = {label_key(label).casefold() for label in spellings}
        spellings.clear()
        spellings.update(keys)
        if len(keys) > MOST_LABELS:
            advice = "if it is an id, name the right field with --label FIELD"
            raise DataError(f"{quote(options.label)} is over the limit of {MOST_LABELS:,} labels; {advice}")


def _one_tokenizer(first: Tokenizer | None, batch: Batch, recipes: dict[int, Recipe]) -> Tokenizer | None:
    for row, recipe in recipes.items():
        tokenizer = recipe.tokenizer.latest()
        first = first or tokenizer
        if tokenizer.settings != first.settings:
            cause = f"this record was tokenized by {tokenizer.settings}, and earlier ones by {first.settings}"
            batch.faults[row] = BadRecord(f"{cause}; tokenize them all alike")
            Rejects().take(1, [batch.reject(row)])
    return first


def _usable(
    inputs: Inputs,
    lists: dict[str, list[Any]],
    lengths: NDArray[np.int64],
    lineage: Lineage,
    shingled: Shingled,
    stamped_by: Tokenizer | None,
) -> RawRows:
    """The rows to learn from, with their near-duplicates joined. Each other row is counted under its first cause."""
    labels, weights = lists["labels"], np.array(lists["weights"]) if lists["weights"] else np.ones(len(lengths))
    superseded, lines, soft_targets = np.zeros(len(lengths), bool), lists["lines"], lists["opinions"]
    if lists["ids"]:
        chosen = winners(lists["ids"], lineage)
        labels, weights, superseded = take(labels, chosen), weights[chosen], chosen < 0
        soft_targets = soft_targets and take(soft_targets, chosen)
    unlabelled = np.array([label is None for label in labels]) if None in labels else np.zeros(len(labels), bool)
    causes = {"superseded": superseded, "unlabelled": unlabelled, "empty": lengths == 0, "weightless": weights == 0}
    keep, left_out = np.ones(len(lengths), bool), Counter[str]()
    for cause, rows in causes.items():
        left_out[cause] = int((keep & rows).sum())
        keep &= ~rows
    raw = RawRows(
        inputs=inputs,
        labels=labels,
        weights=weights,
        lineage=lineage,
        lengths=lengths,
        lines=lines,
        soft_targets=soft_targets,
        stamped_by=stamped_by,
        left_out=left_out,
        wordings=shingled.wordings[keep],
    )
    if not keep.all():
        rows = np.flatnonzero(keep)
        raw, shingled = raw.take(rows), shingled.take(rows)
    sources = join_near_duplicates(raw.lineage, shingled)
    return replace(raw, lineage=raw.lineage._replace(hashes=sources))


def _account(raw: RawRows, options: TrainOptions, runtime: Runtime) -> None:
    causes = {
        "unlabelled": f"no label in {quote(options.label)}",
        "empty": "an empty text",
        "weightless": "a weight of 0",
    }
    counts = raw.left_out
    left_out = ", ".join(f"{counts[name]:,} rows with {cause}" for name, cause in causes.items() if counts[name])
    if not raw.labels:
        advice = "; name the field with --label FIELD" if counts["unlabelled"] else ""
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
