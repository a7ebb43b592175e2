"""Training: a linear probe is fitted to the frozen encoder, and given enough rows, both are then fine-tuned (LP-FT)."""

import dataclasses
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from msgspec.structs import replace

from textclf_cli.core.arrays import Rows
from textclf_cli.data.inputs import Inputs
from textclf_cli.data.labelled_rows import LabelledRows
from textclf_cli.errors import UsageError
from textclf_cli.models.architecture import Job
from textclf_cli.models.encoder.encoder import Encoder, frozen_encoder, with_graph
from textclf_cli.models.encoder.head import LinearHead
from textclf_cli.models.encoder.network import EncoderNetwork, TrainableHead, take_table
from textclf_cli.models.encoder.pooler import Pooler
from textclf_cli.models.encoder.probe import fit_head
from textclf_cli.models.encoder.scorer import EncoderScorer, encoder_scorer
from textclf_cli.models.encoder.settings import EncoderSettings
from textclf_cli.models.encoder.train_step import EncoderTrainStep
from textclf_cli.models.encoder.transformers_model import build_transformer, half_weights
from textclf_cli.models.neural.device import choose_device, device_errors, has_fast_bf16, seeded
from textclf_cli.models.neural.loop import Loop
from textclf_cli.models.neural.process_group import joined_process_group
from textclf_cli.models.settings import flag

# With fewer source texts than these, fine-tuning gains less than holding rows out loses.
LEAST_SOURCES, LEAST_SOURCES_A_LABEL = 500, 20
HEAD_ROWS, HEAD_ROWS_A_LABEL = 1500, 40  # enough for a head that fine-tuning starts from
RATE_TIMES_WIDTH = 0.038  # wider encoders need smaller steps
STEPS, LEAST_EPOCHS, MOST_EPOCHS = 800, 1, 6
ROWS_A_PROGRESS_REPORT = 1024


class EncoderLearner:
    """Fits the encoder's part of a model. A JoinedLearner adds the rest."""

    @device_errors()
    def __init__(self, job: Job, settings: EncoderSettings) -> None:
        self.job = job
        self.data = job.data
        self.device = choose_device(job.runtime)
        freeze = _should_freeze(job, settings)
        self.cross_validates = freeze
        self.shares_work = not freeze
        self.facts: dict[str, Any] = {"device": str(self.device), "frozen": freeze}

        job.runtime.advance("Loading the encoder", None)
        self.frozen = frozen_encoder(settings.encoder, job.runtime, replace(settings, freeze=freeze))
        self.settings = self.frozen.settings
        zeros = LinearHead.of(np.zeros((self.data.task.labels, self.frozen.width)))
        self.untrained = encoder_scorer(self.frozen, zeros, self.data)

        names_as_words = [re.sub(r"[_/-]+", " ", str(label)) for label in self.data.label_names]
        self.name_vectors, _ = self._embed(Inputs(names_as_words))
        self.vectors = None  # of every row, if the encoder stays frozen
        if freeze:
            self.vectors, cut = self._embed(self.data.inputs, remember=True)
            self._report_cut(cut)

    def _report_cut(self, cut: int) -> None:
        self.facts["truncated"] = cut
        if cut:
            limit = self.settings.max_length
            self.job.runtime.notify(
                f"{cut:,} texts are long, so the encoder reads {limit:,} pieces of each; see --max-length"
            )

    def _embed(self, inputs: Inputs, remember: bool = False) -> tuple[torch.Tensor, int]:
        """The frozen encoder's vectors on the device, and how many texts were cut."""
        vectors = torch.empty(len(inputs), self.frozen.width)
        cut = 0
        for start in range(0, len(inputs), ROWS_A_PROGRESS_REPORT):
            chunk = slice(start, start + ROWS_A_PROGRESS_REPORT)
            pieces = self.frozen.pieces.to_ids(inputs[chunk].texts)
            vectors[chunk] = torch.from_numpy(self.frozen.embed_pieces(pieces))
            if remember:
                self.frozen.remember(pieces, vectors[chunk].numpy())
            cut += int(pieces.cut.sum())
            self.job.runtime.advance(f"Encoding {len(inputs):,} texts", len(pieces.cut) / len(inputs))
        return vectors.to(self.device), cut

    def _probe(self, rows: Rows, vectors: torch.Tensor) -> TrainableHead:
        """Fits a head to these rows, given their vectors."""
        data = self.data
        weights = (data.weights[rows] * data.copy_weights[rows] * data.unique_fraction).astype(np.float32)
        return fit_head(
            vectors,
            truth=torch.from_numpy(data.targets(rows)).to(self.device),
            weights=torch.from_numpy(weights).to(self.device),
            name_vectors=self.name_vectors,
            multi_label=data.task.multi_label,
        )

    @device_errors()
    def fit(self, rows: Rows, watched: LabelledRows, report: Callable[[float], None]) -> EncoderScorer:
        if self.vectors is not None:
            head = self._probe(rows, self.vectors[rows])
            report(1)
            return dataclasses.replace(self.untrained, head=head.to_numpy())
        sample = rows[: max(HEAD_ROWS, HEAD_ROWS_A_LABEL * self.data.task.labels)]
        vectors, _ = self._embed(self.data.inputs.take(sample))
        head = self._probe(sample, vectors)
        with seeded(self.job.seed, self.device):
            return self._fine_tune(rows, watched, head, report)

    def _fine_tuning_settings(self, row_count: int) -> EncoderSettings:
        """The settings, with those that were left open chosen for this device, encoder and number of rows."""
        asked = self.settings
        epochs = round(STEPS * asked.batch_size / row_count)
        return replace(
            asked,
            precision="bf16" if asked.precision == "auto" and has_fast_bf16(self.device) else asked.precision,
            learning_rate=asked.learning_rate or RATE_TIMES_WIDTH / self.frozen.width,
            epochs=asked.epochs or min(max(epochs, LEAST_EPOCHS), MOST_EPOCHS),
        )

    def _fine_tune(
        self, rows: Rows, watched: LabelledRows, head: TrainableHead, report: Callable[[float], None]
    ) -> EncoderScorer:
        settings = self._fine_tuning_settings(len(rows))
        pretrained, pieces = self.frozen.pretrained, self.frozen.pieces
        transformer = build_transformer(pretrained, torch.float32)
        table = take_table(transformer).to(self.device)
        pooler = Pooler(pretrained.pooling, pretrained.dense_weights, pieces.prompt_length)
        network = EncoderNetwork(transformer, pooler, head.requires_grad_(), settings.precision).to(self.device)

        with joined_process_group(self.job.runtime, self.device) as group:
            train_step = EncoderTrainStep(network, table, settings, self.data.task, group)
            loop = Loop(train_step, self.job, self.data.take(rows), watched, pieces.to_ids)
            self._report_cut(int(loop.training_ids.cut.sum() + loop.validation_ids.cut.sum()))
            self.facts |= loop.run(report)

        best: Any = train_step.ema
        # The embedding table was taken out and is empty here, so the pretrained one stays.
        learned = {name: value for name, value in half_weights(best.encoder).items() if value.size}
        tuned = pretrained._replace(
            weights=pretrained.weights | learned, dense_weights=half_weights(best.pooler.linears)
        )
        if tuned.graph is not None:
            tuned = with_graph(tuned, settings.max_length, self.job.runtime)
        encoder = Encoder(tuned, self.settings, self.job.runtime)
        held_out = pieces.to_ids(watched.inputs.texts)  # they are scored for the blend, and again for calibration
        encoder.remember(held_out, encoder.embed_pieces(held_out))
        return dataclasses.replace(self.untrained, encoder=encoder, head=best.head.to_numpy())


def _should_freeze(job: Job, settings: EncoderSettings) -> bool:
    """As `--freeze` says, or else if the texts are few. A user who expected fine-tuning is then told."""
    if settings.freeze is not None:
        return settings.freeze
    if job.data.source_count >= max(LEAST_SOURCES, LEAST_SOURCES_A_LABEL * job.data.task.labels):
        return False
    cause = f"with only {job.data.source_count:,} distinct texts the encoder stays frozen"
    if job.runtime.processes > 1:
        raise UsageError(f"{cause}, which takes one process; pass --no-freeze, or run textclf without torchrun")
    if unused := settings.fine_tuning_options():
        job.runtime.notify(f"{cause}; to fine-tune it with {', '.join(map(flag, unused))}, pass --no-freeze")
    return True
