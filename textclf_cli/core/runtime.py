"""How a run computes and reports: threads, device, memory, notices and progress."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from textclf_cli.errors import UsageError, quote

Notify = Callable[[str], None]

DEFAULT_MEMORY = 2 * 10**9
Progress = Callable[[str, float | None], None]  # a stage, and the share of it just finished


def ignore(*_: object) -> None:
    """For a caller that wants no progress or no notices."""


@dataclass(frozen=True)
class Runtime:
    jobs: int = 1
    device: str = "auto"
    notify: Notify = ignore
    progress: Progress = ignore
    epoch_done: Callable[[dict[str, Any]], None] = ignore
    memory: int = DEFAULT_MEMORY  # in bytes, for training
    rank: int = 0  # of this process, among those that torchrun started
    processes: int = 1


def check_device(device: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:[0-9]+)?", device):
        raise UsageError(f"--device is auto, cpu, cuda or cuda:N, not {quote(device)}")
    return device
