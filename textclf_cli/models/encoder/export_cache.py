"""Keeps exported encoders in the user's cache folder, so that a second run needs neither torch nor an export.

The cache only saves time. An entry that is missing, damaged or cannot be written is made again.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import numpy as np
import safetensors.numpy

from textclf_cli import __version__
from textclf_cli.core.cache import cache_folder
from textclf_cli.io.output import open_file
from textclf_cli.models.encoder.pretrained import Pretrained
from textclf_cli.models.hub import local_folder

RECIPE = 2  # raise it when the same files would be read or exported differently
MOST_ENTRIES = 4
CHECKSUM_BYTES = 32


def _entry(name: str) -> Path | None:
    """Where the export of an encoder's present files belongs, or None if they are not on this machine."""
    folder = local_folder(name)
    if folder is None:
        return None
    digest = hashlib.sha256(f"{__version__} {RECIPE}".encode())
    for path in sorted([*folder.glob("*"), *folder.glob("*/*")]):
        if path.is_file():
            status = path.stat()
            digest.update(repr((path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)).encode())
    return cache_folder() / "encoders" / f"{digest.hexdigest()[:32]}.export"


def read_export(name: str) -> tuple[Pretrained, int] | None:
    """What `write_export` was given for this encoder, unless its files have changed since."""
    with suppress(OSError):
        if entry := _entry(name):
            with entry.open("rb") as file:
                checksum, data = file.read(CHECKSUM_BYTES), file.read()
            if checksum == hashlib.sha256(data).digest():
                with suppress(OSError):
                    entry.touch()
                tensors = safetensors.numpy.load(data)
                return Pretrained.saved_in(tensors), int(tensors["longest"][0])
    return None


def write_export(name: str, pretrained: Pretrained, longest: int) -> None:
    """Stores an encoder and the most pieces that it can take, and drops the least recently used entries."""
    with suppress(OSError):
        if entry := _entry(name):
            tensors = pretrained.tensors() | {"longest": np.array([longest])}
            data = safetensors.numpy.save({key: np.ascontiguousarray(value) for key, value in tensors.items()})
            entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with open_file(str(entry)) as sink:
                sink.write(hashlib.sha256(data).digest())
                sink.write(data)
            for old in sorted(entry.parent.glob("*.export"), key=os.path.getmtime)[:-MOST_ENTRIES]:
                old.unlink()
