"""The state of a run between epochs. Unlike a model, it is only for the release that wrote it."""

import hashlib
import io
import os
from typing import Any

import torch

from textclf_cli import __version__
from textclf_cli.core.runtime import Notify
from textclf_cli.errors import DataError, UsageError
from textclf_cli.io.output import open_file

# The file is MAGIC, a line that says whose it is, a line with the checksum of the state, and the state.
MAGIC = b"textclf checkpoint\n"


def _heading(identity: str) -> bytes:
    return f"{__version__} {identity} sha256\n".encode()


def _checksum(state: bytes | memoryview) -> bytes:
    """The state's SHA-256, as a line. torch.load checks nothing: a changed bit would load as another weight."""
    return f"{hashlib.sha256(state).hexdigest()}\n".encode()


def write_checkpoint(path: str, identity: str, state: dict[str, Any]) -> None:
    buffer = io.BytesIO()
    torch.save(state, buffer)
    with open_file(path) as sink:
        sink.write(MAGIC + _heading(identity) + _checksum(buffer.getbuffer()))
        sink.write(buffer.getbuffer())


def read_checkpoint(path: str, identity: str, notify: Notify) -> dict[str, Any] | None:
    """The saved state, or None if there is none for the run with this identity."""
    if not os.path.exists(path):
        os.stat(os.path.dirname(path) or ".")  # fails now, not after an epoch
        return None
    with open(path, "rb") as file:
        if file.read(len(MAGIC)) not in (MAGIC, b""):
            raise UsageError(f"{path} is not a checkpoint, and would be overwritten; give --checkpoint another name")
        if file.readline() != _heading(identity):
            notify(f"{path} is from other data or settings; starting afresh")
            return None
        checksum, saved = file.readline(), file.read()
    if checksum != _checksum(saved):
        raise DataError(f"the checkpoint {path} is damaged; put back a good copy, or delete it to start afresh")
    state: dict[str, Any] = torch.load(io.BytesIO(saved), "cpu", weights_only=True)  # runs no code
    return state
