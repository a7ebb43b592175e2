"""The epochs of training: batches of like length, early stopping, the time budget and checkpoints."""

import hashlib
import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from msgspec.structs import asdict
from numpy.typing import NDArray

from textclf_cli.core.arrays import Rows
from textclf_cli.data.labelled_rows import LabelledRows
from textclf_cli.errors import DataError
from textclf_cli.io.decoding import Record, encode_lines
from textclf_cli.models.architecture import Job
from textclf_cli.models.neural.checkpoint import read_checkpoint, write_checkpoint
from textclf_cli.models.neural.inference import run_batches
from textclf_cli.models.neural.sequences import Sequences
from textclf_cli.models.neural.token_ids import ToIds
from textclf_cli.models.neural.train_step import TrainStep, losses
from textclf_cli.models.settings import PATH_SETTINGS

MOST_EPOCHS, PATIENCE = 30, 3
LEAST_STEPS, LEAST_PATIENT_STEPS = 900, 120  # tiny data gets more epochs
BATCHES_SORTED_TOGETHER = 40
ROWS_SHUFFLED_TOGETHER = 1 << 18  # rows come shuffled, and may be on disk
IDS_HASHED_TOGETHER = 1 << 22
STEPS_AN_EMA_UPDATE = 8
EMA_STEPS = 200  # the EMA spans the last quarter of the steps so far, and at most this many
INVERSE_TEMPERATURES = (0.15, 0.25, 0.35, 0.5, 0.7, 1, 1.5)


class Loop:
    """Trains on `training` until the loss on `validation` stops falling, or the epochs or the time run out."""

    def __init__(
        self, train_step: TrainStep, job: Job, training: LabelledRows, validation: LabelledRows, to_ids: ToIds
    ) -> None:
        self.train_step = train_step
        self.settings = train_step.settings
        self.group = train_step.group
        self.job = job
        self.training = training
        self.validation = validation
        device, memory = train_step.table.device, job.runtime.memory
        self.training_ids = Sequences.of(training.inputs.texts, to_ids, device, memory)
        self.validation_ids = Sequences.of(validation.inputs.texts, to_ids, device, memory)

        self.history: list[Record] = []  # a record for each epoch
        self.best: dict[str, Any] = {}  # the EMA weights of the best epoch
        self.steps = 0
        self.batch_size = self.settings.batch_size * self.group.size
        self.deadline = time.monotonic() + self.settings.seconds()
        steps = math.ceil(len(training) / self.batch_size)
        self.epochs = self.settings.epochs or min(max(MOST_EPOCHS, LEAST_STEPS // steps), 200)
        self.patience = self.settings.patience or min(max(PATIENCE, LEAST_PATIENT_STEPS // steps), 30)

    def run(self, report: Callable[[float], None]) -> Record:
        """Trains, leaves the best epoch's weights in the TrainStep's EMA, and returns facts for the summary."""
        runtime = self.job.runtime
        identity = self._identity()
        if self.group.broadcast(identity) != identity:
            raise DataError("the training processes have different rows or options; give them all the same files")
        checkpoint = self.settings.checkpoint if self.group.leads else None
        log_path = self.settings.log if self.group.leads else None
        self._resume(checkpoint, identity)
        with ExitStack() as stack:
            log = stack.enter_context(open(log_path, "wb", buffering=0)) if log_path else None
            shown = 0
            while True:
                for record in self.history[shown:]:
                    runtime.epoch_done(record)
                    if log:
                        log.write(encode_lines([record]))
                shown = len(self.history)
                if cause := self.group.broadcast(self._reason_to_stop()):
                    break
                whole = self._epoch(lambda fraction: runtime.advance(f"Epoch {len(self.history) + 1}", fraction))
                if checkpoint and whole:
                    self._save(checkpoint, identity)
        self.train_step.load(self.best)
        report(1)
        return {"epochs": len(self.history), "best_epoch": self._best_epoch(), "stopped_by": cause}

    def _save(self, checkpoint: str, identity: str) -> None:
        state = {"train_step": self.train_step.state(), "history": self.history, "best": self.best, "steps": self.steps}
        write_checkpoint(checkpoint, identity, state)

    def _resume(self, checkpoint: str | None, identity: str) -> None:
        """Takes up a checkpoint of this run, if there is one. The leader reads it for all processes."""
        notify = self.job.runtime.notify
        saved = self.group.broadcast(read_checkpoint(checkpoint, identity, notify) if checkpoint else None)
        if saved:
            self.train_step.load(saved["train_step"])
            self.history = saved["history"]
            self.best = saved["best"]
            self.steps = saved["steps"]
            notify(f"resuming after epoch {len(self.history)}")

    def _identity(self) -> str:
        """A hash of the data and settings, which a checkpoint must match. When to stop may differ."""
        free = ("epochs", "patience", "budget", "encoder", *PATH_SETTINGS)
        settings = {name: value for name, value in asdict(self.settings).items() if name not in free}
        learning = [name for name, value in self.train_step.network.named_parameters() if value.requires_grad]
        digest = hashlib.sha256(repr((type(self.settings), settings, self.job.seed, learning)).encode())
        digest.update(self.train_step.table.cpu().numpy().data)
        for data, sequences in ((self.training, self.training_ids), (self.validation, self.validation_ids)):
            for at in range(0, sequences.spill.size, IDS_HASHED_TOGETHER):
                digest.update(sequences.spill.values[at : at + IDS_HASHED_TOGETHER].data)
                sequences.spill.release()
            for array in (sequences.lengths, data.labels.starts, data.labels.ids, data.weights, *(data.soft or ())):
                digest.update(array.tobytes())
        return digest.hexdigest()

    def _best_epoch(self) -> int:
        """The epoch with the lowest held-out loss, or the last if nothing is held out."""
        if self.history[0]["held_out_loss"] is None:
            return len(self.history)
        return int(min(self.history, key=lambda record: record["held_out_loss"])["epoch"])

    def _reason_to_stop(self) -> str | None:
        if not self.history:
            return None
        if len(self.history) - self._best_epoch() >= self.patience:
            return "patience"
        if time.monotonic() > self.deadline:
            return "budget"
        if len(self.history) >= self.epochs:
            return "epochs"
        return None

    def _epoch(self, progress: Callable[[float], None]) -> bool:
        """Trains for one epoch, and returns False if the budget cut it short.

        Each epoch has its own seed, so that a resumed run goes on as an unbroken one would.
        """
        started = time.monotonic()
        number = len(self.history) + 1
        random = np.random.default_rng([self.job.seed, number])
        torch.manual_seed(int(random.integers(1 << 62)))
        total = self.train_step.table.new_zeros(())
        chosen = self.train_step.rows_of_epoch(len(self.training), random)
        rows = int(chosen.sum())
        done = 0
        for batch in self._batches(chosen, random):
            if self.group.size > 1:  # so that all processes drop the same words
                torch.manual_seed(int(random.integers(1 << 62)))
            self.train_step.warm_up(self.steps)
            total += self._step(batch)
            done += len(batch)
            self.steps += 1
            progress(len(batch) / rows)
            late = self.settings.budget is not None and self.group.broadcast(time.monotonic() > self.deadline)
            if self.steps % STEPS_AN_EMA_UPDATE == 0 or done == rows or late:
                self.train_step.update_ema(min(STEPS_AN_EMA_UPDATE / min(self.steps / 4, EMA_STEPS), 1))
            if late:
                break
        self.group.average(total)
        loss, accuracy = self.group.broadcast(self._validate() if self.group.leads else (None, None))
        train_loss = float(total) / done * (rows / len(self.training))  # the chosen rows stand for all
        if self._has_diverged(train_loss, loss):
            raise DataError(f"training diverged in epoch {number} (loss {train_loss:.3g}); lower --learning-rate")
        figures = {"loss": round(train_loss, 6), "held_out_loss": loss, "held_out_accuracy": accuracy}
        self.history.append({"epoch": number} | figures | {"seconds": round(time.monotonic() - started, 2)})
        if self._best_epoch() == number:
            self.best = self.train_step.ema_state()
        return done == rows

    def _has_diverged(self, train_loss: float, held_out_loss: float | None) -> bool:
        task = self.train_step.task
        by_chance = task.labels if task.multi_label else math.log(task.labels)
        losses_are_sound = train_loss < 100 * by_chance and math.isfinite(held_out_loss or 0)  # NaN is not
        lowest, highest = self.train_step.table.aminmax()
        return not (losses_are_sound and lowest > -1e3 and highest < 1e3)

    def _batches(self, chosen: NDArray[np.bool_], random: np.random.Generator) -> Iterator[Rows]:
        """The chosen rows' batches in random order, bucketed by length so that little is padded."""
        lengths, rows = self.training_ids.lengths, np.flatnonzero(chosen)
        for window in np.array_split(rows, math.ceil(len(rows) / ROWS_SHUFFLED_TOGETHER)):
            order = random.permutation(window)
            batches = []
            for pool in np.array_split(order, math.ceil(len(order) / self.batch_size / BATCHES_SORTED_TOGETHER)):
                if self.train_step.network.least_length == 1:  # else all are padded alike, and sorting would only bias
                    pool = pool[np.argsort(lengths[pool], kind="stable")]
                batches += np.array_split(pool, math.ceil(len(pool) / self.batch_size))
            yield from (batches[index] for index in random.permutation(len(batches)))

    def _step(self, batch: Rows) -> torch.Tensor:
        """Learns from a batch, and returns its loss. A full GPU halves the batch size from then on."""
        if len(batch) > self.batch_size:
            return torch.stack([self._step(half) for half in np.array_split(batch, 2)]).sum()
        try:
            return self.train_step.step(self.training, self.training_ids, batch)
        except torch.cuda.OutOfMemoryError:
            if len(batch) == 1 or self.group.size > 1:
                raise
        # Out here, the failed step's tensors are free again.
        self.batch_size = (len(batch) + 1) // 2
        self.job.runtime.notify(f"the GPU is full; going on with batches of {self.batch_size}")
        return self._step(batch)

    def _validate(self) -> tuple[float | None, float | None]:
        """The EMA's held-out loss and accuracy.

        The loss is taken at the best temperature, since calibration will cure mere overconfidence.
        """
        data, task = self.validation, self.train_step.task
        if not len(data):
            return None, None
        network, table = self.train_step.ema, self.train_step.ema_embeddings()
        scores = torch.from_numpy(run_batches(network, network, table, self.validation_ids, task.labels))
        targets = torch.from_numpy(data.targets(np.arange(len(data))))
        loss = min(
            float(np.average(losses(scores * factor, targets, task.multi_label), weights=data.weights))
            for factor in INVERSE_TEMPERATURES
        )
        truth = torch.from_numpy(data.labels.dense(task.labels))
        right = ((scores > 0) == truth).all(1) if task.multi_label else truth.gather(1, scores.argmax(1, keepdim=True))
        return round(loss, 4), round(float(right.float().mean()), 6)
