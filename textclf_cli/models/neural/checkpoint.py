"""The state of a run between epochs. Unlike a model, it is only for the release that wrote it."""

import io
import os
from typing import Any

import torch

from textclf_cli import __version__
from textclf_cli.errors import UsageError
from textclf_cli.records.labels import Notify
from textclf_cli.records.output import open_file

MAGIC = b"textclf checkpoint\n"


def _heading(identity: str) -> bytes:
    return f"{__version__} {identity}\n".encode()


def write_checkpoint(path: str, identity: str, state: dict[str, Any]) -> None:
    buffer = io.BytesIO()
    torch.save(state, buffer)
    with open_file(path) as sink:
        sink.write(MAGIC + _heading(identity))
        sink.write(buffer.getbuffer())


def read_checkpoint(path: str, identity: str, notify: Notify) -> dict[str, Any] | None:
    if not os.path.exists(path):
        os.stat(os.path.dirname(path) or ".")  # fails now, not after an epoch
        return None
    with open(path, "rb") as file:
        if file.read(len(MAGIC)) not in (MAGIC, b""):
            raise UsageError(f"{path} is not a checkpoint, and would be overwritten; give --checkpoint another name")
        if file.readline() != _heading(identity):
            notify(f"{path} is from other data or settings; starting afresh")
            return None
        try:
            state: dict[str, Any] = torch.load(io.BytesIO(file.read()), "cpu", weights_only=True)  # runs no code
        except Exception:  # torch has no one error for a damaged file
            notify(f"{path} is damaged; starting afresh")
            return None
    return state
