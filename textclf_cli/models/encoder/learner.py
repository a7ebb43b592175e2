"""Training: a linear probe is fitted to the frozen encoder, and given enough rows, both are then fine-tuned (LP-FT)."""

import dataclasses
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from msgspec.structs import replace

from textclf_cli.core.arrays import Rows
from textclf_cli.data.labelled_rows import LabelledRows
from textclf_cli.errors import UsageError
from textclf_cli.models.architecture import Job
from textclf_cli.models.encoder.encoder import Encoder, frozen_encoder, with_graph
from textclf_cli.models.encoder.fine_tuning import fine_tune
from textclf_cli.models.encoder.head import LinearHead
from textclf_cli.models.encoder.layers import without_top_layers
from textclf_cli.models.encoder.network import TrainableHead
from textclf_cli.models.encoder.probe import fit_head
from textclf_cli.models.encoder.scorer import EncoderScorer, encoder_scorer
from textclf_cli.models.encoder.settings import EncoderSettings
from textclf_cli.models.neural.device import choose_device, device_errors, seeded
from textclf_cli.models.neural.process_group import ProcessGroup, joined_process_group
from textclf_cli.models.neural.train_step import losses
from textclf_cli.models.settings import flag

# With fewer source texts than these, fine-tuning gains less than holding rows out loses.
LEAST_SOURCES, LEAST_SOURCES_A_LABEL = 500, 20
# The head that fine-tuning starts from needs so many rows, or so many characters if the texts are long.
HEAD_ROWS, HEAD_CHARACTERS, HEAD_ROWS_A_LABEL = 1500, 250_000, 30
LEAST_ROWS_TO_COMPARE = 100
TOP_LAYERS_GAIN = 1.1  # the top layers stay if a probe's loss is so many times as high without them
ROWS_A_PROGRESS_REPORT = 1024


class _Embedded(NamedTuple):
    """What an encoder made of some rows and of the labels' names. The vectors are on the device."""

    encoder: Encoder
    rows: Rows
    vectors: torch.Tensor
    name_vectors: torch.Tensor

    def take(self, some: Rows | slice) -> "_Embedded":
        return self._replace(rows=self.rows[some], vectors=self.vectors[some])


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
        self.all_rows = None  # embedded once, if the encoder stays frozen
        if freeze:
            self.all_rows, cut = self._embed(self.frozen, np.arange(len(self.data)), remember=True)
            self._report_cut(cut)

    @device_errors()
    def fit(self, rows: Rows, watched: LabelledRows, report: Callable[[float], None]) -> EncoderScorer:
        if self.all_rows is not None:
            head = self._probe(self.all_rows.take(rows))
            report(1)
            return dataclasses.replace(self.untrained, head=head.to_numpy())

        runtime = self.job.runtime
        with joined_process_group(runtime, self.device) as group, seeded(self.job.seed, self.device):
            start = self._choose_depth(self._head_sample(rows), group)
            tuned = fine_tune(start.encoder, self._probe(start), self.job, self.data.take(rows), watched, group, report)
        self.facts |= tuned.facts
        self._report_cut(tuned.cut)
        pretrained = tuned.pretrained
        if self.frozen.pretrained.graph is not None:
            pretrained = with_graph(pretrained, self.settings.max_length, runtime)
        encoder = Encoder(pretrained, self.settings, runtime)
        held_out = encoder.pieces.to_ids(watched.inputs.texts)  # scored for the blend, and again for calibration
        encoder.remember(held_out, encoder.embed_pieces(held_out))
        return dataclasses.replace(self.untrained, encoder=encoder, head=tuned.head)

    def _report_cut(self, cut: int) -> None:
        self.facts["truncated"] = cut
        if cut:
            limit = self.settings.max_length
            self.job.runtime.notify(
                f"{cut:,} texts are long, so the encoder reads {limit:,} pieces of each; see --max-length"
            )

    def _embed(self, encoder: Encoder, rows: Rows, remember: bool = False) -> tuple[_Embedded, int]:
        """Embeds these rows, and counts the texts that were cut."""
        vectors = torch.empty(len(rows), encoder.width)
        cut = 0
        for start in range(0, len(rows), ROWS_A_PROGRESS_REPORT):
            chunk = slice(start, start + ROWS_A_PROGRESS_REPORT)
            pieces = encoder.pieces.to_ids(self.data.inputs.take(rows[chunk]).texts)
            vectors[chunk] = torch.from_numpy(encoder.embed_pieces(pieces))
            if remember:
                encoder.remember(pieces, vectors[chunk].numpy())
            cut += int(pieces.cut.sum())
            self.job.runtime.advance(f"Encoding {len(rows):,} texts", len(pieces.cut) / len(rows))
        names_as_words = [re.sub(r"[_/-]+", " ", str(label)) for label in self.data.label_names]
        name_vectors = torch.from_numpy(encoder.embed(names_as_words))
        return _Embedded(encoder, rows, vectors.to(self.device), name_vectors.to(self.device)), cut

    def _probe(self, embedded: _Embedded) -> TrainableHead:
        """Fits a head to the rows' vectors."""
        data, rows = self.data, embedded.rows
        weights = (data.weights[rows] * data.copy_weights[rows] * data.unique_fraction).astype(np.float32)
        return fit_head(
            embedded.vectors,
            truth=torch.from_numpy(data.targets(rows)).to(self.device),
            weights=torch.from_numpy(weights).to(self.device),
            name_vectors=embedded.name_vectors,
            multi_label=data.task.multi_label,
        )

    def _head_sample(self, rows: Rows) -> Rows:
        """Enough of these rows to fit the head that fine-tuning starts from. They come shuffled."""
        characters = np.cumsum([len(text) for text in self.data.inputs.take(rows[:HEAD_ROWS]).texts])
        affordable = int(np.count_nonzero(characters <= HEAD_CHARACTERS))
        return rows[: max(affordable, HEAD_ROWS_A_LABEL * self.data.task.labels, 3 * LEAST_ROWS_TO_COMPARE)]

    def _choose_depth(self, sample: Rows, group: ProcessGroup) -> _Embedded:
        """The sample as the encoder to be fine-tuned embeds it. That lacks its top layers unless they help a probe.

        Those layers are the most particular to the pretraining task. Without them many tasks are learned better, and
        training and prediction are faster.
        """
        whole, _ = self._embed(self.frozen, sample)
        shorter = without_top_layers(self.frozen.pretrained) if len(sample) >= LEAST_ROWS_TO_COMPARE else None
        if shorter is None:
            return whole
        short, _ = self._embed(Encoder(shorter, self.settings, self.job.runtime), sample)
        top_layers_help = self._held_out_loss(short) > TOP_LAYERS_GAIN * self._held_out_loss(whole)
        return whole if group.broadcast(top_layers_help) else short

    def _held_out_loss(self, embedded: _Embedded) -> float:
        """The loss on a third of the rows, of a probe that learned the others."""
        third = len(embedded.rows) // 3
        held, head = embedded.take(slice(third)), self._probe(embedded.take(slice(third, None)))
        truth = torch.from_numpy(self.data.targets(held.rows)).to(self.device)
        return float(losses(head(held.vectors), truth, self.data.task.multi_label).mean())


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
