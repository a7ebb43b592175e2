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

from textclf_cli.core.arrays import Rows
from textclf_cli.data.training_set import HeldOut
from textclf_cli.errors import DataError
from textclf_cli.io.decoding import Record, encode_lines
from textclf_cli.models.architecture import Job
from textclf_cli.models.neural.checkpoint import read_checkpoint, write_checkpoint
from textclf_cli.models.neural.scorer import run
from textclf_cli.models.neural.sequences import Numbering, Sequences
from textclf_cli.models.neural.train_step import Labelled, TrainStep, losses
from textclf_cli.models.settings import PATH_SETTINGS

MOST_EPOCHS, PATIENCE = 30, 3
LEAST_STEPS, LEAST_PATIENT_STEPS = 900, 120  # tiny data gets more epochs
BATCHES_SORTED_TOGETHER = 40
ROWS_SHUFFLED_TOGETHER = 1 << 18  # rows come shuffled, and may be on disk
IDS_HASHED_TOGETHER = 1 << 22
STEPS_A_BLEND, AVERAGED_STEPS = 8, 200
TEMPERATURES = (0.15, 0.25, 0.35, 0.5, 0.7, 1, 1.5)


def labelled_rows(
    job: Job, rows: Rows, watched: HeldOut, numbering: Numbering, device: torch.device
) -> tuple[Labelled, Labelled]:
    """Those to learn from, and those to stop by."""
    training, validation = (
        Labelled(Sequences(part.inputs.texts, numbering, device, job.runtime.memory), *part[1:])
        for part in (job.data.held_out(rows), watched)
    )
    return training, validation


class Loop:
    def __init__(self, train_step: TrainStep, training: Labelled, validation: Labelled, job: Job) -> None:
        self.train_step, self.training, self.validation, self.job = train_step, training, validation, job
        self.settings, self.group = train_step.settings, train_step.group
        self.history: list[Record] = []
        self.best: dict[str, Any] = {}
        self.steps = 0
        self.batch_size = self.settings.batch_size * self.group.size
        self.deadline = time.monotonic() + self.settings.seconds()
        steps = math.ceil(len(training.weights) / self.batch_size)
        self.epochs = self.settings.epochs or min(max(MOST_EPOCHS, LEAST_STEPS // steps), 200)
        self.patience = self.settings.patience or min(max(PATIENCE, LEAST_PATIENT_STEPS // steps), 30)

    def run(self, report: Callable[[float], None]) -> Record:
        """Leaves the best weights in the stepper's average, and returns facts for the summary."""
        identity, runtime = self._identity(), self.job.runtime
        if self.group.broadcast(identity) != identity:
            raise DataError("the training processes have different rows or options; give them all the same files")
        checkpoint, log_path = (self.settings.checkpoint, self.settings.log) if self.group.leads else (None, None)
        if saved := self.group.broadcast(read_checkpoint(checkpoint, identity, runtime.notify) if checkpoint else None):
            self.train_step.load(saved["stepper"])
            self.history, self.best, self.steps = saved["history"], saved["best"], saved["steps"]
            runtime.notify(f"resuming after epoch {len(self.history)}")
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
                whole = self._epoch(lambda share: runtime.progress(f"Epoch {len(self.history) + 1}", share))
                if checkpoint and whole:
                    state = {"stepper": self.train_step.state(), "history": self.history, "best": self.best}
                    write_checkpoint(checkpoint, identity, state | {"steps": self.steps})
        self.train_step.load(self.best)
        report(1)
        return {"epochs": len(self.history), "best_epoch": self._best_epoch(), "stopped_by": cause}

    def _identity(self) -> str:
        """What a checkpoint must share with this run. When to stop may differ."""
        free = ("epochs", "patience", "budget", "encoder", *PATH_SETTINGS)
        settings = {name: value for name, value in asdict(self.settings).items() if name not in free}
        digest = hashlib.sha256(repr((type(self.settings), settings, self.job.seed)).encode())
        digest.update(self.train_step.table.cpu().numpy().data)
        for sequences, labels, weights, soft in (self.training, self.validation):
            for at in range(0, sequences.spill.size, IDS_HASHED_TOGETHER):
                digest.update(sequences.spill.values[at : at + IDS_HASHED_TOGETHER].data)
                sequences.spill.release()
            for array in (sequences.lengths, *labels, weights, *(soft or ())):
                digest.update(array.tobytes())
        return digest.hexdigest()

    def _best_epoch(self) -> int:
        """By held-out loss, or the last if nothing is held out."""
        known = [(record["held_out_loss"], record["epoch"]) for record in self.history]
        return int(min(known)[1]) if known[0][0] is not None else len(known)

    def _reason_to_stop(self) -> str | None:
        if not self.history:
            return None
        if len(self.history) - self._best_epoch() >= self.patience:
            return "patience"
        return "budget" if time.monotonic() > self.deadline else "epochs" if len(self.history) >= self.epochs else None

    def _epoch(self, progress: Callable[[float], None]) -> bool:
        """Returns False if the budget cut it short. Each has its own seed, so a resumed run goes on alike."""
        started, number = time.monotonic(), len(self.history) + 1
        random = np.random.default_rng([self.job.seed, number])
        torch.manual_seed(int(random.integers(1 << 62)))
        total, done, rows = self.train_step.table.new_zeros(()), 0, len(self.training.weights)
        for batch in self._batches(random):
            if self.group.size > 1:  # so that all members drop the same words
                torch.manual_seed(int(random.integers(1 << 62)))
            self.train_step.warm_up(self.steps)
            total += self._step(batch)
            done += len(batch)
            self.steps += 1
            progress(len(batch) / rows)
            late = self.settings.budget is not None and self.group.broadcast(time.monotonic() > self.deadline)
            if self.steps % STEPS_A_BLEND == 0 or done == rows or late:
                self.train_step.update_ema(min(STEPS_A_BLEND / min(self.steps / 4, AVERAGED_STEPS), 1))
            if late:
                break
        self.group.average(total)
        loss, accuracy = self.group.broadcast(self._validate() if self.group.leads else (None, None))
        train_loss = float(total) / done
        by_chance = (
            self.train_step.task.labels if self.train_step.task.multi_label else math.log(self.train_step.task.labels)
        )
        if not (train_loss < 100 * by_chance and math.isfinite(loss or 0) and self.train_step.table.abs().max() < 1e3):
            raise DataError(f"training diverged in epoch {number} (loss {train_loss:.3g}); lower --learning-rate")
        figures = {"loss": round(train_loss, 6), "held_out_loss": loss, "held_out_accuracy": accuracy}
        self.history.append({"epoch": number} | figures | {"seconds": round(time.monotonic() - started, 2)})
        if self._best_epoch() == number:
            self.best = self.train_step.averages()
        return done == rows

    def _batches(self, random: np.random.Generator) -> Iterator[Rows]:
        lengths = self.training.sequences.lengths
        for window in np.array_split(np.arange(len(lengths)), math.ceil(len(lengths) / ROWS_SHUFFLED_TOGETHER)):
            order, batches = random.permutation(window), []
            for pool in np.array_split(order, math.ceil(len(order) / self.batch_size / BATCHES_SORTED_TOGETHER)):
                if self.train_step.network.least_length == 1:  # else all are padded alike, and sorting would only bias
                    pool = pool[np.argsort(lengths[pool], kind="stable")]
                batches += np.array_split(pool, math.ceil(len(pool) / self.batch_size))
            yield from (batches[index] for index in random.permutation(len(batches)))

    def _step(self, batch: Rows) -> torch.Tensor:
        if len(batch) > self.batch_size:
            return torch.stack([self._step(half) for half in np.array_split(batch, 2)]).sum()
        try:
            return self.train_step.step(self.training, batch)
        except torch.cuda.OutOfMemoryError:
            if len(batch) == 1 or self.group.size > 1:
                raise
        # Out here, the failed step's tensors are free again.
        self.batch_size = (len(batch) + 1) // 2
        self.job.runtime.notify(f"the GPU is full; going on with batches of {self.batch_size}")
        return self._step(batch)

    def _validate(self) -> tuple[float | None, float | None]:
        """The loss is at the best temperature, since calibration will cure mere overconfidence."""
        sequences, labels, weights, _ = self.validation
        if not len(weights):
            return None, None
        network, task = self.train_step.average, self.train_step.task
        scores = torch.from_numpy(run(network, network, self.train_step.averaged_embeddings(), sequences, task.labels))
        truth = torch.from_numpy(labels.dense(task.labels))
        wanted = self.validation.targets(np.arange(len(weights)), task)
        loss = min(
            float(np.average(losses(scores * t, wanted, task.multi_label), weights=weights)) for t in TEMPERATURES
        )
        right = ((scores > 0) == truth).all(1) if task.multi_label else truth.gather(1, scores.argmax(1, keepdim=True))
        return round(loss, 4), round(float(right.float().mean()), 6)
