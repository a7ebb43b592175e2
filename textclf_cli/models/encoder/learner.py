"""Training: the head is fitted to the frozen encoder, and given enough rows, both are then fine-tuned."""

import copy
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from msgspec.structs import replace

from textclf_cli.core.arrays import Rows
from textclf_cli.data.inputs import Inputs
from textclf_cli.data.targets import targets
from textclf_cli.data.training_set import HeldOut
from textclf_cli.errors import UsageError
from textclf_cli.models.architecture import Job
from textclf_cli.models.encoder.architecture import ENCODER  # noqa: F401
from textclf_cli.models.encoder.network import EncoderNetwork, Head, take_table
from textclf_cli.models.encoder.pretrained import fetch, half_weights
from textclf_cli.models.encoder.probe import fit_head
from textclf_cli.models.encoder.scorer import Encoder, EncoderScorer
from textclf_cli.models.encoder.settings import EncoderSettings
from textclf_cli.models.encoder.train_step import EncoderStepper
from textclf_cli.models.hub import loading
from textclf_cli.models.neural.device import choose_device, device_errors, has_fast_bf16, seeded
from textclf_cli.models.neural.loop import Loop, labelled_rows
from textclf_cli.models.neural.process_group import joined_process_group
from textclf_cli.models.neural.sequences import ROWS_AT_ONCE
from textclf_cli.models.scripts import ScriptCoverage
from textclf_cli.models.settings import flag

# With fewer source texts than these, fine-tuning gains less than holding rows out loses.
LEAST_SOURCES, LEAST_SOURCES_A_LABEL = 500, 20
HEAD_ROWS, HEAD_ROWS_A_LABEL = 1500, 40  # enough for a head that fine-tuning starts from
RATE_TIMES_WIDTH = 0.038  # wider encoders need smaller steps
STEPS, LEAST_EPOCHS, MOST_EPOCHS = 800, 1, 6


class EncoderLearner:
    fits_at_once = 1

    @device_errors()
    def __init__(self, job: Job, settings: EncoderSettings) -> None:
        self.job, self.data, self.device = job, job.data, choose_device(job.runtime)
        few = job.data.source_count < max(LEAST_SOURCES, LEAST_SOURCES_A_LABEL * job.data.task.labels)
        self.cross_validates = few if settings.freeze is None else settings.freeze
        if few and settings.freeze is None:
            _report_freezing(job, settings)
        self.may_shift, self.shares_work = not self.cross_validates, not self.cross_validates
        job.runtime.progress("Loading the encoder", None)
        pretrained, longest = fetch(settings.encoder, job.runtime)
        self.settings = replace(settings, freeze=self.cross_validates, max_length=min(settings.max_length, longest))
        with loading(settings.encoder, "--encoder", job.runtime):
            self.frozen = Encoder(pretrained, self.settings, self.device)
        self.coverage = ScriptCoverage.for_encoder(job.data, self.frozen.pieces.spellings())
        self._check_size()
        self.facts: dict[str, Any] = {"device": str(self.device), "frozen": self.cross_validates}
        self.names, _ = self._points(Inputs([re.sub(r"[_/-]+", " ", str(label)) for label in job.data.label_names]))
        self.points = None
        if self.cross_validates:
            self.points, cut = self._points(job.data.inputs)
            self._report_cut(cut)

    def _scorer(self, encoder: Encoder, head: Head) -> EncoderScorer:
        return EncoderScorer(self.data.task, encoder, head, self.coverage)

    def _check_size(self) -> None:
        scorer = self._scorer(self.frozen, Head(self.frozen.width, self.data.task.labels))
        excess = sum(value.nbytes + 200 for value in scorer.tensors().values()) - (self.job.max_bytes or np.inf)
        if excess > 0:
            raise UsageError(f"--max-size is too small for this encoder; raise it by {excess:,} bytes or more")

    def _report_cut(self, cut: int) -> None:
        self.facts["truncated"] = cut
        if cut:
            limit = self.settings.max_length
            self.job.runtime.notify(f"{cut:,} texts are cut to their first {limit:,} pieces; see --max-length")

    def _points(self, inputs: Inputs) -> tuple[torch.Tensor, int]:
        """The frozen encoder's vectors, and how many texts were cut."""
        points, size, cut = torch.empty(len(inputs), self.frozen.width), ROWS_AT_ONCE // 4, 0
        for at in range(0, len(inputs), size):
            sequences = self.frozen.sequences(inputs[at : at + size])
            points[at : at + size] = torch.from_numpy(self.frozen.embed(sequences))
            cut += int(sequences.cut.sum())
            self.job.runtime.progress(f"Encoding {len(inputs):,} texts", len(sequences.cut) / len(inputs))
        return points.to(self.device), cut

    def _head(self, rows: Rows, points: torch.Tensor) -> Head:
        data, task = self.data, self.data.task
        truth = targets(data.labels.take(rows), data.soft and data.soft.take(rows), task.labels, task.multi_label)
        worth = (data.weights[rows] * data.shares[rows] * data.unique_fraction).astype(np.float32)
        wanted, weights = (torch.from_numpy(values).to(self.device) for values in (truth, worth))
        return fit_head(points, wanted, weights, self.names, task.multi_label)

    @device_errors()
    def fit(self, rows: Rows, watched: HeldOut, report: Callable[[float], None]) -> EncoderScorer:
        if self.points is not None:
            head = self._head(rows, self.points[rows])
            report(1)
            return self._scorer(self.frozen, head)
        sample = rows[: max(HEAD_ROWS, HEAD_ROWS_A_LABEL * self.data.task.labels)]
        head = self._head(sample, self._points(self.data.inputs.take(sample))[0])
        with seeded(self.job.seed, self.device):
            return self._fine_tuned(rows, watched, head, report)

    def _fine_tuned(self, rows: Rows, watched: HeldOut, head: Head, report: Callable[[float], None]) -> EncoderScorer:
        asked, pretrained = self.settings, self.frozen.pretrained
        settings = replace(
            asked,
            precision="bf16" if asked.precision == "auto" and has_fast_bf16(self.device) else asked.precision,
            learning_rate=asked.learning_rate or RATE_TIMES_WIDTH / self.frozen.width,
            epochs=asked.epochs or min(max(round(STEPS * asked.batch_size / len(rows)), LEAST_EPOCHS), MOST_EPOCHS),
        )
        encoder = pretrained.build(torch.float32)
        table = take_table(encoder).to(self.device)
        pooler, head = copy.deepcopy(self.frozen.network.pooler).requires_grad_(), copy.deepcopy(head).requires_grad_()
        network = EncoderNetwork(encoder, pooler, head, settings.precision).to(self.device)
        training, validation = labelled_rows(self.job, rows, watched, self.frozen.pieces.number, self.device)
        self._report_cut(int(training.sequences.cut.sum() + validation.sequences.cut.sum()))
        with joined_process_group(self.job.runtime, self.device) as group:
            train_step = EncoderStepper(network, table, settings, self.data.task, group)
            self.facts |= Loop(train_step, training, validation, self.job).run(report)
        best: Any = train_step.average
        learned = {name: value for name, value in half_weights(best.encoder).items() if value.size}
        tuned = pretrained._replace(
            weights=pretrained.weights | learned, dense_weights=half_weights(best.pooler.linears)
        )
        return self._scorer(Encoder(tuned, asked, self.device), best.head.requires_grad_(False))


def _report_freezing(job: Job, settings: EncoderSettings) -> None:
    """Tells a user who expected fine-tuning that there are too few texts for it."""
    cause = f"with only {job.data.source_count:,} distinct texts the encoder stays frozen"
    if job.runtime.processes > 1:
        raise UsageError(f"{cause}, which takes one process; pass --no-freeze, or run textclf without torchrun")
    if unused := settings.fine_tuning_options():
        job.runtime.notify(f"{cause}; to fine-tune it with {', '.join(map(flag, unused))}, pass --no-freeze")
