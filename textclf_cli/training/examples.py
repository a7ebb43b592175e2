"""Reads labelled records, and accounts for those that cannot be learned from."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textclf_cli.errors import DataError, quote
from textclf_cli.models.architecture import Runtime
from textclf_cli.records.batch import Batch, Shape
from textclf_cli.records.decoding import BadRecord
from textclf_cli.records.fields import Text, as_weight
from textclf_cli.records.labels import Labelling, as_labelling
from textclf_cli.records.parallel import ordered_map
from textclf_cli.records.rejects import Rejects
from textclf_cli.text.design import Inputs
from textclf_cli.text.reading import read_inputs, source_hashes
from textclf_cli.text.sources import AUGMENTED, Lineage, read_lineage
from textclf_cli.text.stamps import STAMP, Recipe, Stamps, stamp_of
from textclf_cli.text.tokenizer import Tokenizer
from textclf_cli.training.options import TrainOptions


@dataclass
class Examples:
    """Labelled rows in the order read, and counts of the rows left out."""

    texts: list[Text] = field(default_factory=list)
    categories: list[list[str]] = field(default_factory=list)
    labels: list[Labelling] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)
    lineages: list[Lineage] = field(default_factory=list)
    lengths: list[NDArray[np.int64]] = field(default_factory=list)
    stamped_by: Tokenizer | None = None
    unlabelled: int = 0
    empty: int = 0
    weightless: int = 0

    @property
    def inputs(self) -> Inputs:
        return Inputs(self.texts, self.categories or None)


def shape(options: TrainOptions) -> Shape:
    return Shape(
        [*(options.text or ["text"]), options.label, *options.feature_fields, *filter(None, [options.weight])],
        [STAMP, AUGMENTED],
    )


def with_text_fields(options: TrainOptions, batches: Iterable[Batch]) -> tuple[TrainOptions, Iterable[Batch]]:
    """Settles the default of `--text` by the first record."""
    rest = (batch for batch in batches if batch.size)
    first = list(islice(rest, 1))
    stamp = first and first[0].rows_with([STAMP])[:1] == [0] and stamp_of(first[0].records[0])
    stamped = stamp["text"] if stamp and isinstance(stamp["text"], list) else []
    return replace(options, text=options.text or tuple(map(str, stamped)) or ("text",)), chain(first, rest)


def read_examples(
    batches: Iterable[Batch], options: TrainOptions, stamps: Stamps, rejects: Rejects, runtime: Runtime
) -> Examples:
    def read(batch: Batch) -> tuple[Batch, dict[int, Recipe], list[Any], list[Any]]:
        recipes = stamps.check(batch, options.text)
        inputs = read_inputs(batch, options.text, options.feature_fields)
        labels = batch.convert(as_labelling, batch.column(options.label), None)
        weights = [1.0] * batch.size
        if options.weight:
            weights = batch.convert(as_weight, batch.required_columns([options.weight], "--weight")[0], 0.0)
        hashes, lengths = source_hashes(inputs.texts)
        return (
            batch,
            recipes,
            [inputs.texts, labels, weights, *filter(None, [inputs.categories])],
            [lengths, *read_lineage(batch, hashes)],
        )

    examples = Examples()
    for batch, recipes, lists, arrays in ordered_map(read, batches, runtime.jobs):
        rejects.take(batch.size, batch.rejects())
        _note_stamps(examples, batch, recipes)
        if batch.faults or None in lists[1] or 0 in lists[2] or not arrays[0].all():
            rows = _usable_rows(examples, batch, lists[1], lists[2], arrays[0])
            lists, arrays = [take(values, rows) for values in lists], [values[rows] for values in arrays]
        examples.texts += lists[0]
        examples.labels += lists[1]
        examples.weights += lists[2]
        examples.categories += lists[3] if len(lists) > 3 else []
        examples.lengths.append(arrays[0])
        examples.lineages.append(Lineage(*arrays[1:]))
        runtime.progress(f"Reading: {rejects.rows:,} rows", None)
    rejects.finish()
    _account(examples, options, runtime)
    return examples


def _note_stamps(examples: Examples, batch: Batch, recipes: dict[int, Recipe]) -> None:
    for row, recipe in recipes.items():
        first = examples.stamped_by = examples.stamped_by or recipe.tokenizer
        if recipe.tokenizer.settings != first.settings:
            cause = f"this record was tokenized by {recipe.tokenizer.settings}, and earlier ones by {first.settings}"
            batch.faults[row] = BadRecord(f"{cause}; tokenize them all alike")
            Rejects().take(1, [batch.reject(row)])


def _usable_rows(
    examples: Examples, batch: Batch, labels: list[Labelling], weights: list[float], lengths: NDArray[np.int64]
) -> NDArray[np.int64]:
    """Counts the others, each under its first cause."""
    good = np.array(batch.good(list(range(batch.size))), np.int64)
    labelled = good[np.array([label is not None for label in labels])[good]]
    filled = labelled[lengths[labelled] > 0]
    usable = filled[np.array(weights)[filled] > 0]
    examples.unlabelled += len(good) - len(labelled)
    examples.empty += len(labelled) - len(filled)
    examples.weightless += len(filled) - len(usable)
    return np.asarray(usable)


def take(values: list[Any], rows: NDArray[np.int64]) -> list[Any]:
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
