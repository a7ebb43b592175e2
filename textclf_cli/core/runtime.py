"""How a run computes and reports: threads, device, memory, notices and progress."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from textclf_cli.core.deadline import Deadline
from textclf_cli.errors import UsageError, quote

Notify = Callable[[str], None]

DEFAULT_MEMORY = 2 * 10**9
Progress = Callable[[str, float | None], None]  # a stage, and the fraction of it just finished


def ignore(*_: object) -> None:
    """For a caller that wants no progress or no notices."""


@dataclass(frozen=True)
class Runtime:
    """The resources that a run may use, and the callbacks by which it reports."""

    jobs: int = 1
    device: str = "auto"
    notify: Notify = ignore
    progress: Progress = ignore
    epoch_done: Callable[[dict[str, Any]], None] = ignore
    memory: int = DEFAULT_MEMORY  # in bytes, for training
    rank: int = 0  # of this process, among those that torchrun started
    processes: int = 1
    deadline: Deadline | None = None

    def advance(self, stage: str, fraction: float | None = None) -> None:
        """Reports that a further `fraction` of a stage is done. Past the deadline it raises OutOfTime.

        Long work calls this between its steps, which are the points at which it can safely be given up.
        """
        self.progress(stage, fraction)
        if self.deadline is not None:
            self.deadline.check(stage, fraction or 0)


def check_device(device: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:[0-9]+)?", device):
        raise UsageError(f"--device is auto, cpu, cuda or cuda:N, not {quote(device)}")
    return device
