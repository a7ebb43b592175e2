"""Temporary files that no exit can leave behind."""

import io
import os
from tempfile import TemporaryFile, gettempdir
from typing import Any


class _Scratch(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            cause = f"{error.strerror} for a temporary file; set TMPDIR to a folder with more room"
            raise OSError(error.errno, cause, gettempdir()) from None


def scratch_file() -> io.BufferedRandom:
    """A nameless temporary file, which no exit can leave behind. Its errors say where it is."""
    with TemporaryFile() as file:
        return io.BufferedRandom(_Scratch(os.dup(file.fileno()), "r+"))
