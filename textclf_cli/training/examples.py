"""Reads labelled records, checks that they can be learned from, and makes a TrainingSet of them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textclf_cli.errors import DataError, quote
from textclf_cli.models.architecture import Runtime, Task, TrainingSet
from textclf_cli.records.batch import Batch, Shape
from textclf_cli.records.fields import Text, as_weight
from textclf_cli.records.labels import Labelling, LabelRows, LabelSet, as_labelling, count_spellings
from textclf_cli.records.parallel import ordered_map
from textclf_cli.records.rejects import Rejects
from textclf_cli.text.features_kernel import fingerprints
from textclf_cli.text.tokenizer import Tokenizer
from textclf_cli.training.options import TrainOptions

MOST_LABELS = 10_000


@dataclass
class Examples:
    """Labelled rows in the order read, and counts of the rows left out."""

    texts: list[Text] = field(default_factory=list)
    labels: list[Labelling] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)
    hashes: list[NDArray[np.uint64]] = field(default_factory=list)
    lengths: list[NDArray[np.int64]] = field(default_factory=list)
    unlabelled: int = 0
    empty: int = 0
    weightless: int = 0


def shape(options: TrainOptions) -> Shape:
    return Shape([*options.text, options.label, *([options.weight] if options.weight else [])])


def read_examples(
    batches: Iterable[Batch], options: TrainOptions, tokenizer: Tokenizer, rejects: Rejects, runtime: Runtime
) -> Examples:
    def read(batch: Batch) -> tuple[Batch, list[Text], list[Labelling], list[float], Any, Any]:
        texts = tokenizer.read_texts(batch, options.text)
        labels = batch.convert(as_labelling, batch.column(options.label), None)
        weights = [1.0] * batch.size
        if options.weight:
            weights = batch.convert(as_weight, batch.required_columns([options.weight], "--weight")[0], 0.0)
        texts = batch.good(texts)
        return batch, texts, batch.good(labels), batch.good(weights), *fingerprints(tokenizer.scanner(texts))

    examples = Examples()
    for batch, texts, labels, weights, hashes, lengths in ordered_map(read, batches, runtime.jobs):
        rejects.take(batch.size, batch.rejects())
        if None in labels or 0 in weights or not lengths.all():
            labelled = np.array([label is not None for label in labels])
            rows = np.flatnonzero(labelled & (lengths > 0) & (np.array(weights) > 0))
            examples.unlabelled += int((~labelled).sum())
            examples.empty += int((labelled & (lengths == 0)).sum())
            examples.weightless += int((labelled & (lengths > 0)).sum()) - len(rows)
            texts, labels, weights = (_take(values, rows) for values in (texts, labels, weights))
            hashes, lengths = hashes[rows], lengths[rows]
        examples.texts += texts
        examples.labels += labels
        examples.weights += weights
        examples.hashes.append(hashes)
        examples.lengths.append(lengths)
        runtime.progress(f"Reading: {rejects.rows:,} rows", None)
    rejects.finish()
    _account(examples, options, runtime)
    return examples


def _take(values: list[Any], rows: NDArray[np.int64]) -> list[Any]:
    return list(map(values.__getitem__, rows.tolist()))


def _account(examples: Examples, options: TrainOptions, runtime: Runtime) -> None:
    causes = {
        f"no label in {quote(options.label)}": examples.unlabelled,
        "an empty text": examples.empty,
        "a weight of 0": examples.weightless,
    }
    left_out = ", ".join(f"{count:,} rows with {cause}" for cause, count in causes.items() if count)
    if not examples.texts:
        advice = "; name the field with --label FIELD" if examples.unlabelled else ""
        raise DataError("there are no rows to learn from" + (f", only {left_out}{advice}" if left_out else ""))
    if left_out:
        runtime.notify(f"left out {left_out}")


def training_set(
    examples: Examples, options: TrainOptions, tokenizer: Tokenizer, runtime: Runtime
) -> tuple[TrainingSet, LabelSet]:
    label_set = LabelSet()
    label_set.add(count_spellings(examples.labels), options.label_case, runtime.notify)
    label_set.sort()
    labels = label_set.number(examples.labels)
    task = Task(tokenizer, len(label_set.labels), multi_label=list in set(map(type, examples.labels)))
    sources, weights = np.concatenate(examples.hashes), np.array(examples.weights)
    weights /= weights.max()

    order = _shuffled(sources, labels, weights, options.seed)
    labels, sources, weights = labels.take(order), sources[order], weights[order]
    _check_labels(labels, sources, label_set, task, options.label)
    if options.class_weight == "balanced" and not task.multi_label:
        weights /= np.bincount(labels.ids, weights)[labels.ids]
    weights = np.maximum(weights / weights.mean(), 1e-9).astype(np.float32)
    texts, lengths = _take(examples.texts, order), np.concatenate(examples.lengths)[order]
    return TrainingSet(task, texts, labels, weights, sources, np.ones(len(order), bool), lengths), label_set


def _shuffled(sources: NDArray[np.uint64], labels: LabelRows, weights: NDArray[Any], seed: int) -> NDArray[Any]:
    """An order that the file's own order has no part in, so that sorted data trains the same model."""
    ranks = sources * np.uint64((2 * seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    order = np.argsort(ranks)
    repeated = ranks[order[1:]] == ranks[order[:-1]]
    places = np.flatnonzero(np.append(repeated, False) | np.insert(repeated, 0, False))
    tied = order[places]
    label_sums = np.bincount(labels.owners, np.sqrt(labels.ids + np.pi), len(sources))
    order[places] = tied[np.lexsort((weights[tied], label_sums[tied], ranks[tied]))]
    return order


def _check_labels(labels: LabelRows, sources: NDArray[np.uint64], label_set: LabelSet, task: Task, field: str) -> None:
    advice = "name the right field with --label FIELD"
    counts = np.bincount(labels.ids, minlength=task.labels)
    if not task.labels:
        raise DataError(f"every row's {quote(field)} is an empty list; there is nothing to learn")
    if (counts == len(sources)).all():
        only = label_set.labels if task.multi_label else label_set.labels[0]
        raise DataError(f"every row has the label {quote(only)}; a classifier needs two or more, so {advice}")
    texts = np.zeros(task.labels, np.uint64)
    texts[labels.ids] = sources[labels.owners]
    shared = np.bincount(labels.ids, texts[labels.ids] != sources[labels.owners], task.labels) > 0
    if task.labels >= 10 and counts[~shared].sum() > 0.75 * counts.sum():
        raise DataError(
            f"{quote(field)} looks like an id: it has {task.labels:,} values in {len(sources):,} rows, "
            f"most of them for one text only; {advice}"
        )
    if task.labels > MOST_LABELS:
        raise DataError(f"{quote(field)} has {task.labels:,} labels, over the limit of {MOST_LABELS:,}")
