"""Reads from one batch the columns that training needs. It runs on any thread."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.data.inputs import Inputs, read_inputs, source_hashes
from textclf_cli.data.label_marks import LabelMarks, read_marks
from textclf_cli.data.label_reading.reader import LabelReader
from textclf_cli.data.shingles import Wordings, read_wordings
from textclf_cli.data.sources import (
    Lineage,
    read_lineage,
)
from textclf_cli.data.stamps import Recipe, Stamps
from textclf_cli.io.batch import Batch
from textclf_cli.io.fields import as_weight
from textclf_cli.io.label_values import Labelling, as_key
from textclf_cli.training.options import TrainOptions
from textclf_cli.training.soft_labels import SoftTarget, read_soft_targets


class Columns(NamedTuple):
    """What is read of one batch, bad rows included. A column that no option asks for is empty."""

    inputs: Inputs
    labels: list[Labelling]
    soft_targets: list[SoftTarget]
    weights: list[float]
    ids: list[str | None]
    lines: list[bytes]
    lengths: NDArray[np.int64]
    lineage: Lineage
    marks: LabelMarks
    recipes: dict[int, Recipe]  # of the rows that have a tokenizer stamp
    wordings: Wordings  # of the good rows only


def read_columns(options: TrainOptions, reader: LabelReader, stamps: Stamps, keep_lines: bool, batch: Batch) -> Columns:
    """The part of reading that threads can do side by side."""
    recipes = stamps.check(batch, options.text)
    inputs = read_inputs(batch, options.text, options.feature_fields)
    labels = reader.read(batch)
    soft_targets: list[SoftTarget] = []
    weights: list[float] = []
    ids: list[str | None] = []
    if options.soft_labels:
        soft_targets = read_soft_targets(batch, options.soft_labels, labels, reader.fields[0])
    if options.weight:
        weights = batch.convert(as_weight, batch.required_columns([options.weight], "--weight")[0], 0.0)
    if options.id:
        ids = batch.convert(as_key, batch.required_columns([options.id], "--id")[0], None)
    lines = [batch.line(row) for row in range(batch.size)] if keep_lines else []
    hashes, lengths = source_hashes(inputs.texts)
    lineage = read_lineage(batch, hashes)
    return Columns(
        inputs=inputs,
        labels=labels,
        soft_targets=soft_targets,
        weights=weights,
        ids=ids,
        lines=lines,
        lengths=lengths,
        lineage=lineage,
        marks=read_marks(batch, labels),
        recipes=recipes,
        wordings=read_wordings(batch.good(list(inputs.texts))),
    )
