"""Fine-tunes an encoder on texts that are too few to spare any, by cross-fitting.

A copy of the encoder is fine-tuned without each fold, and then embeds that fold. So every row gets a vector from a
copy that has not seen it, and what is fitted to those vectors holds for new texts too. The model keeps the mean of the
copies' weights (a model soup; Wortsman et al. 2022).

Fine-tuning also moves all of a copy's vectors by an offset of its own. That would pass for noise and make the model
too unsure, so each copy's vectors are shifted to where the averaged encoder puts the same texts.
"""

import dataclasses
import math
from typing import Any

import numpy as np
import torch
from msgspec.structs import replace

from textclf_cli.core.arrays import Rows
from textclf_cli.core.runtime import ignore
from textclf_cli.data.folds import stratified_group_folds
from textclf_cli.data.labelled_rows import LabelledRows
from textclf_cli.models.architecture import Job
from textclf_cli.models.encoder.embedded import Embedded
from textclf_cli.models.encoder.encoder import Encoder
from textclf_cli.models.encoder.fine_tuning import FineTuned, fine_tune
from textclf_cli.models.encoder.pretrained import Pretrained
from textclf_cli.models.encoder.settings import ONE_RUN_ONLY, EncoderSettings
from textclf_cli.models.neural.device import seeded
from textclf_cli.models.neural.process_group import ProcessGroup
from textclf_cli.models.tensors import Tensors

FOLDS, EPOCHS, BATCH_SIZE = 3, 2, 16
STEPS, RATES_TIMES_WIDTH = (4, 32), (0.08, 0.05)  # fewer steps must be longer
HEAD_SCALE = 0.25  # a probe fits few rows all but perfectly, which would leave the encoder nothing to learn
MOST_ROWS = 500  # to fine-tune on, where the texts have many copies
ROWS_FOR_OFFSET = 48


def cross_fit(frozen: Encoder, job: Job, device: torch.device) -> tuple[Embedded, dict[str, Any]]:
    """The averaged encoder with every row's out-of-fold vector, and facts for the summary."""
    data = job.data
    fold_of_row = stratified_group_folds(data, FOLDS)
    before = Embedded.of(frozen, job, _varied_rows(data), device)
    sample = data.inputs.take(np.random.default_rng(job.seed).permutation(before.rows)[:ROWS_FOR_OFFSET]).texts

    def centre(encoder: Encoder) -> torch.Tensor:
        return torch.from_numpy(encoder.embed(sample).mean(axis=0)).to(device)

    vectors = torch.empty(len(data), frozen.width, device=device)
    copies, cut = [], 0
    for fold in range(FOLDS):
        tuned = _fine_tune_copy(before.take(np.flatnonzero(fold_of_row[before.rows] != fold)), job, fold)
        copy = _with_weights(frozen, tuned.pretrained, job)
        held = Embedded.of(copy, job, np.flatnonzero(fold_of_row == fold), device)
        vectors[held.rows] = held.vectors - centre(copy)
        cut += held.cut
        copies.append(tuned.pretrained)
    averaged = frozen.pretrained._replace(
        weights=_mean([copy.weights for copy in copies]), dense_weights=_mean([copy.dense_weights for copy in copies])
    )
    encoder = _with_weights(frozen, averaged, job)
    vectors += centre(encoder)
    return Embedded(encoder, np.arange(len(data)), vectors, before.name_vectors, cut, fine_tuned=True), tuned.facts


def _varied_rows(data: LabelledRows) -> Rows:
    """A row of each source and, as far as MOST_ROWS allows, a second of each and so on. Originals come first."""
    place_in_source = np.arange(len(data)) - np.searchsorted(data.source_numbers, data.source_numbers)
    best_first = np.lexsort((~data.representatives, data.source_numbers))
    return np.sort(best_first[np.argsort(place_in_source, kind="stable")][: max(data.source_count, MOST_ROWS)])


def _fine_tune_copy(learned: Embedded, job: Job, fold: int) -> FineTuned:
    """Fine-tunes the encoder towards a fixed probe of these rows. A head that learned too would spare it the work."""
    head = learned.probe(job.data)
    head.weight.mul_(HEAD_SCALE)

    def progress(stage: str, fraction: float | None) -> None:
        job.runtime.progress(f"{stage} of fold {fold + 1}", fraction)

    own_job = job._replace(runtime=dataclasses.replace(job.runtime, progress=progress, epoch_done=ignore))
    training, nothing = job.data.take(learned.rows), job.data.take(np.zeros(0, np.int64))
    settings = _completed(learned.encoder, len(training))
    with seeded(job.seed, head.weight.device):
        return fine_tune(learned.encoder, settings, head, own_job, training, nothing, ProcessGroup(), warm_up_steps=1)


def _completed(encoder: Encoder, row_count: int) -> EncoderSettings:
    """The encoder's settings for one fold, with those that were left open chosen for this number of rows."""
    asked = encoder.settings
    epochs, batch_size = asked.epochs or EPOCHS, asked.batch_size or BATCH_SIZE
    steps = epochs * math.ceil(row_count / batch_size)
    return replace(
        asked,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=asked.learning_rate or float(np.interp(steps, STEPS, RATES_TIMES_WIDTH)) / encoder.width,
        budget=None if asked.budget is None else asked.seconds() / FOLDS,
        **dict.fromkeys(ONE_RUN_ONLY),
    )


def _with_weights(frozen: Encoder, tuned: Pretrained, job: Job) -> Encoder:
    """The encoder with other weights. It keeps its graph, which has none, and after so few steps its int8 scaling."""
    pretrained = frozen.pretrained._replace(weights=tuned.weights, dense_weights=tuned.dense_weights)
    return Encoder(pretrained, frozen.settings, job.runtime)


def _mean(copies: list[Tensors]) -> Tensors:
    """The mean of each weight, in half precision. One that all copies share, such as the embeddings, stays as it is."""
    means = dict(copies[0])
    for name, first in copies[0].items():
        if any(copy[name] is not first for copy in copies):
            means[name] = torch.stack([torch.tensor(copy[name]) for copy in copies]).mean(0).numpy()
    return means
