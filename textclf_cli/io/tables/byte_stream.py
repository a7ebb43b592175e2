"""A file object for pyarrow to write to."""

import io
from typing import Any

from textclf_cli.io.record_writer import Write


class ByteStream(io.RawIOBase):
    """Passes what is written to `write_bytes`, which may be changed on the way."""

    def __init__(self, write_bytes: Write) -> None:
        self.write_bytes = write_bytes

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.write_bytes(data)
        return len(data)
