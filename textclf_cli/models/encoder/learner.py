"""Training: a linear probe is fitted to the frozen encoder, which is then fine-tuned (LP-FT) in one of two ways."""

import dataclasses
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import torch
from msgspec.structs import replace

from textclf_cli.core.arrays import Rows
from textclf_cli.data.labelled_rows import LabelledRows
from textclf_cli.errors import UsageError
from textclf_cli.models.architecture import Job
from textclf_cli.models.encoder.cross_fitting import FOLDS, cross_fit
from textclf_cli.models.encoder.embedded import Embedded
from textclf_cli.models.encoder.encoder import Encoder, frozen_encoder, with_graph
from textclf_cli.models.encoder.fine_tuning import fine_tune
from textclf_cli.models.encoder.head import LinearHead
from textclf_cli.models.encoder.layers import without_top_layers
from textclf_cli.models.encoder.scorer import EncoderScorer, encoder_scorer
from textclf_cli.models.encoder.settings import FINE_TUNING_ONLY, ONE_RUN_ONLY, EncoderSettings
from textclf_cli.models.neural.device import choose_device, device_errors, seeded
from textclf_cli.models.neural.process_group import ProcessGroup, joined_process_group
from textclf_cli.models.neural.train_step import losses
from textclf_cli.models.settings import flag

Method = Literal["frozen", "cross-fitted", "one run"]

# With fewer source texts than these, none can be spared for holding out.
LEAST_SOURCES, LEAST_SOURCES_A_LABEL = 500, 20
LEAST_TO_CROSS_FIT, LEAST_A_LABEL_TO_CROSS_FIT = 8, 2
# The head that fine-tuning starts from needs so many rows, or so many characters if the texts are long.
HEAD_ROWS, HEAD_CHARACTERS, HEAD_ROWS_A_LABEL = 1500, 250_000, 30
LEAST_ROWS_TO_COMPARE = 100
TOP_LAYERS_GAIN = 1.1  # the top layers stay if a probe's loss is so many times as high without them
RATE_TIMES_WIDTH = 0.038  # wider encoders need smaller steps
ROWS_IN_ALL_EPOCHS, MOST_EPOCHS, BATCH_SIZE, WARM_UP_STEPS = 25_600, 4, 32, 20


class EncoderLearner:
    """Fits the encoder's part of a model. A JoinedLearner adds the rest."""

    @device_errors()
    def __init__(self, job: Job, settings: EncoderSettings) -> None:
        self.job = job
        self.data = job.data
        self.device = choose_device(job.runtime)
        method = _choose_method(job, settings)
        self.shares_work = method == "one run"
        self.cross_validates = not self.shares_work
        self.facts: dict[str, Any] = {"device": str(self.device), "frozen": method == "frozen"}

        job.runtime.advance("Loading the encoder", None)
        encoder = frozen_encoder(settings.encoder, job.runtime, replace(settings, freeze=method == "frozen"))
        self.settings = encoder.settings
        self.all_rows = None  # embedded once, if the fits differ only in their heads
        if method == "frozen":
            self.all_rows = Embedded.of(encoder, job, np.arange(len(self.data)), self.device)
        elif method == "cross-fitted":
            self.all_rows, facts = cross_fit(encoder, job, self.device)
            self.facts |= facts
        if self.all_rows is not None:
            encoder = self.all_rows.encoder
            encoder.remember(self.data.inputs.texts, self.all_rows.vectors.cpu().numpy())
            self._report_cut(self.all_rows.cut)
        zeros = LinearHead.of(np.zeros((self.data.task.labels, encoder.width)))
        self.untrained = encoder_scorer(encoder, zeros, self.data)

    @device_errors()
    def fit(self, rows: Rows, watched: LabelledRows, report: Callable[[float], None]) -> EncoderScorer:
        if self.all_rows is None:
            scorer = self._fine_tune(rows, watched)
        else:
            scorer = dataclasses.replace(self.untrained, head=self.all_rows.take(rows).probe(self.data).to_numpy())
        report(1)
        return scorer

    def _fine_tune(self, rows: Rows, watched: LabelledRows) -> EncoderScorer:
        """One run, in which the encoder and the head learn together."""
        job, runtime = self.job, self.job.runtime
        settings, training = self._completed(len(rows)), self.data.take(rows)
        with joined_process_group(runtime, self.device) as group, seeded(job.seed, self.device):
            start = self._choose_depth(self._head_sample(rows), group)
            head = start.probe(self.data).requires_grad_()
            tuned = fine_tune(start.encoder, settings, head, job, training, watched, group, WARM_UP_STEPS)
        self.facts |= tuned.facts
        self._report_cut(tuned.cut)
        pretrained = tuned.pretrained
        if self.untrained.encoder.pretrained.graph is not None:
            pretrained = with_graph(pretrained, self.settings.max_length, runtime)
        encoder = Encoder(pretrained, self.settings, runtime)
        held_out = watched.inputs.texts  # scored for the blend, and again for calibration
        encoder.remember(held_out, encoder.embed(held_out))
        return dataclasses.replace(self.untrained, encoder=encoder, head=tuned.head)

    def _completed(self, row_count: int) -> EncoderSettings:
        """The settings, with those that were left open chosen for this encoder and this number of rows."""
        asked = self.settings
        return replace(
            asked,
            epochs=asked.epochs or min(max(round(ROWS_IN_ALL_EPOCHS / row_count), 1), MOST_EPOCHS),
            batch_size=asked.batch_size or BATCH_SIZE,
            learning_rate=asked.learning_rate or RATE_TIMES_WIDTH / self.untrained.encoder.width,
        )

    def _report_cut(self, cut: int) -> None:
        self.facts["truncated"] = cut
        if cut:
            limit = self.settings.max_length
            self.job.runtime.notify(
                f"{cut:,} texts are long, so the encoder reads {limit:,} pieces of each; see --max-length"
            )

    def _head_sample(self, rows: Rows) -> Rows:
        """Enough of these rows to fit the head that fine-tuning starts from. They come shuffled."""
        characters = np.cumsum([len(text) for text in self.data.inputs.take(rows[:HEAD_ROWS]).texts])
        affordable = int(np.count_nonzero(characters <= HEAD_CHARACTERS))
        return rows[: max(affordable, HEAD_ROWS_A_LABEL * self.data.task.labels, 3 * LEAST_ROWS_TO_COMPARE)]

    def _choose_depth(self, sample: Rows, group: ProcessGroup) -> Embedded:
        """The sample as the encoder to be fine-tuned embeds it. That lacks its top layers unless they help a probe.

        Those layers are the most particular to the pretraining task. Without them many tasks are learned better, and
        training and prediction are faster.
        """
        frozen = self.untrained.encoder
        whole = Embedded.of(frozen, self.job, sample, self.device)
        shorter = without_top_layers(frozen.pretrained) if len(sample) >= LEAST_ROWS_TO_COMPARE else None
        if shorter is None:
            return whole
        short = Embedded.of(Encoder(shorter, self.settings, self.job.runtime), self.job, sample, self.device)
        top_layers_help = self._held_out_loss(short) > TOP_LAYERS_GAIN * self._held_out_loss(whole)
        return whole if group.broadcast(top_layers_help) else short

    def _held_out_loss(self, embedded: Embedded) -> float:
        """The loss on a third of the rows, of a probe that learned the others."""
        third = len(embedded.rows) // 3
        held, head = embedded.take(slice(third)), embedded.take(slice(third, None)).probe(self.data)
        truth = torch.from_numpy(self.data.targets(held.rows)).to(self.device)
        return float(losses(head(held.vectors), truth, self.data.task.multi_label).mean())


def _choose_method(job: Job, settings: EncoderSettings) -> Method:
    """By `--freeze` and the number of texts. A user whose options then have no effect is told."""
    sources, labels = job.data.source_count, job.data.task.labels
    if settings.freeze:
        return "frozen"
    if sources >= max(LEAST_SOURCES, LEAST_SOURCES_A_LABEL * labels):
        return "one run"
    if settings.freeze is False:
        needs_one_run = settings.changed(ONE_RUN_ONLY) or job.runtime.processes > 1 or sources < FOLDS
        return "one run" if needs_one_run else "cross-fitted"

    can_cross_fit = sources >= max(LEAST_TO_CROSS_FIT, LEAST_A_LABEL_TO_CROSS_FIT * labels)
    how = "is fine-tuned in three short runs" if can_cross_fit else "stays frozen"
    cause = f"with only {sources:,} distinct texts the encoder {how}"
    if job.runtime.processes > 1:
        raise UsageError(f"{cause}, in one process; pass --no-freeze, or run textclf without torchrun")
    if unused := settings.changed(ONE_RUN_ONLY if can_cross_fit else FINE_TUNING_ONLY):
        job.runtime.notify(f"{cause}; for {', '.join(map(flag, unused))} to apply, pass --no-freeze")
    return "cross-fitted" if can_cross_fit else "frozen"
