"""Recognises compressed input by its first bytes, and reads every stream of it or fails."""

import bz2
import io
import lzma
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

Compression = Literal["gz", "bz2", "xz", "zst"]

SIGNATURE_SIZE = 6
READ_SIZE = 1 << 16
_ZSTD_SKIPPABLE = [bytes([first]) + b"\x2a\x4d\x18" for first in range(0x50, 0x60)]  # pzstd starts with such a frame
_SIGNATURES: dict[Compression, tuple[bytes, ...]] = {
    "gz": (b"\x1f\x8b",),
    "bz2": (b"BZh",),
    "xz": (b"\xfd7zXZ\0",),
    "zst": (b"\x28\xb5\x2f\xfd", *_ZSTD_SKIPPABLE),
}


def compression_of(start: bytes) -> Compression | None:
    """The compression whose magic number these first bytes have, if any."""
    return next((name for name, signatures in _SIGNATURES.items() if start.startswith(signatures)), None)


def decompressed(file: io.BufferedReader) -> io.BufferedReader:
    """The content of a file, plain or compressed. Reading damaged data raises the decompressor's own error."""
    compression = compression_of(file.peek(SIGNATURE_SIZE))
    if compression is None:
        return file
    if compression == "xz":
        return io.BufferedReader(_Streams(file, partial(lzma.LZMADecompressor, lzma.FORMAT_XZ), padded=True))
    if compression == "bz2":
        return io.BufferedReader(_Streams(file, bz2.BZ2Decompressor, padded=False))
    from xopen import xopen  # slow to import, and plain files do without it

    return xopen(file, "rb", threads=0, format=compression)  # type: ignore[return-value]


class _Streams(io.RawIOBase):
    """Concatenated xz or bzip2 streams.

    Python's own readers take xz's stream padding, or damage at the start of a later stream, for the end of the file.
    """

    def __init__(self, file: io.BufferedReader, new_decompressor: Callable[[], Any], padded: bool) -> None:
        self.file = file
        self.new_decompressor = new_decompressor
        self.padded = padded
        self.decompressor = new_decompressor()
        self.ended = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self.ended:
            if content := self._decompress(len(buffer)):
                buffer[: len(content)] = content
                return len(content)
        return 0

    def _decompress(self, most: int) -> bytes:
        """One step, which may give nothing."""
        data = b""
        if self.decompressor.eof:
            data = self._start_of_next_stream()
            self.ended = not data
            self.decompressor = self.new_decompressor()
        elif self.decompressor.needs_input:
            data = self.file.read1(READ_SIZE)
            if not data:
                raise EOFError("the file ends within a stream")
        return bytes(self.decompressor.decompress(data, most))

    def _start_of_next_stream(self) -> bytes:
        """The first bytes of the next stream, or none at the end. xz allows null bytes after a stream, in fours."""
        data: bytes = self.decompressor.unused_data or self.file.read1(READ_SIZE)
        padding = 0
        while self.padded and data.startswith(b"\0"):
            rest = data.lstrip(b"\0")
            padding += len(data) - len(rest)
            data = rest or self.file.read1(READ_SIZE)
        if padding % 4:
            raise lzma.LZMAError("the padding after a stream is not a multiple of four bytes")
        return data
