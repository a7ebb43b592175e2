"""Reads files, pipes and compressed streams as blocks of whole lines."""

import fcntl
import io
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from textclf_cli.errors import DataError
from textclf_cli.io.decoding import UpstreamFailed, check_last_line
from textclf_cli.io.decompression import decompressed
from textclf_cli.io.formats.wrong_format import STDIN_NAME, WrongFormat, wrong_format
from textclf_cli.io.lines_kernel import find_lines

STDIN = "-"
BLOCK_SIZE = 1 << 18
# Each block costs some time of its own, so a large file of long lines gets larger ones, of about so many lines.
LARGE_FILE, LARGEST_BLOCK, LINES_A_BLOCK = 32 << 20, 1 << 20, 2000
LINE_LIMIT = 64 << 20
LIST_LIMIT = 256 << 20


@dataclass(frozen=True)
class LineBlock:
    """Consecutive whole lines of one input, as bytes, with the place of each line."""

    source: str
    first_line: int
    data: memoryview
    spans: NDArray[np.int64]  # for each line that is not blank: start, end, index within the block
    lines: int
    braced: bool  # every such line starts with {, ends with } and is within the limit of nesting
    utf8: bool  # the data is known to be valid UTF-8; False means not checked

    @classmethod
    def of(cls, data: bytes | memoryview, source: str = "", first_line: int = 1) -> "LineBlock":
        """Finds the lines in `data`."""
        spans, lines, braced, utf8 = find_lines(data)
        return cls(source, first_line, memoryview(data), spans=spans, lines=lines, braced=braced, utf8=utf8)

    def is_utf8(self) -> bool:
        if not self.utf8:
            try:
                str(self.data, "utf-8")
            except UnicodeDecodeError:
                return False
        return True

    def head(self, rows: int) -> "LineBlock":
        """A block of the first `rows` lines that are not blank."""
        data = self.data[: self.spans[rows - 1, 1]] if rows else b"\n"
        return LineBlock.of(data, self.source, self.first_line)

    def line(self, row: int) -> bytes:
        start, end, _ = self.spans[row].tolist()
        return bytes(self.data[start:end])

    def line_number(self, row: int) -> int:
        return self.first_line + int(self.spans[row, 2])


def check_readable(paths: Sequence[str]) -> None:
    """Raises if any path is missing or a folder, before the first is read. Opens nothing, for a FIFO's sake."""
    for path in paths:
        if path != STDIN and stat.S_ISDIR(os.stat(path).st_mode):
            raise IsADirectoryError(0, "is a folder; name the files in it", path)


def is_folder(path: str) -> bool:
    return path != STDIN and os.path.isdir(path)


def class_names(folder: str) -> list[str]:
    """The subfolders that are not hidden."""
    return sorted(entry.name for entry in os.scandir(folder) if entry.is_dir() and not entry.name.startswith("."))


def source_name(path: str) -> str:
    return STDIN_NAME if path == STDIN else path


def read_chunks(path: str) -> Iterator[bytes]:
    """The bytes of a file or stdin as they arrive, decompressed."""
    with open(os.dup(0) if path == STDIN else path, "rb") as file:
        yield from iter(_reader(file, source_name(path)), b"")


def read_whole(path: str) -> bytes:
    """Reads a small file, such as a list of words, decompressed.

    It has a limit, so that naming a data set by mistake does not fill the memory.
    """
    pieces = []
    size = 0
    with open(path, "rb") as file:
        for piece in iter(_reader(file, path), b""):
            pieces.append(piece)
            size += len(piece)
            if size > LIST_LIMIT:
                raise DataError(f"{path}: the file is over the limit of 256 MiB for a list of words")
    return b"".join(pieces)


def widen_pipe(descriptor: int) -> None:
    """Raises a pipe's buffer to 1 MiB. At Linux's default of 64 kB, both ends of a busy pipe wait for each other."""
    with suppress(AttributeError, OSError):
        fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, 1 << 20)


def _reader(file: io.BufferedReader, source: str) -> Callable[[], bytes]:
    """A function that reads the next chunk, decompressed. From a pipe it returns what has arrived."""
    status = os.fstat(file.fileno())
    regular = stat.S_ISREG(status.st_mode)
    if not regular:
        widen_pipe(file.fileno())
    stream = decompressed(file)
    read = stream.read if regular else stream.read1
    size, may_grow = BLOCK_SIZE, regular and status.st_size >= LARGE_FILE

    def read_some() -> bytes:
        nonlocal size, may_grow
        try:
            chunk = read(size)
            if may_grow:
                line_size = len(chunk) // (chunk.count(b"\n") + 1)
                size, may_grow = min(max(LINES_A_BLOCK * line_size, BLOCK_SIZE), LARGEST_BLOCK), False
            return chunk
        except MemoryError:
            raise
        except Exception as error:  # each decompressor has error types of its own, none with an errno
            if isinstance(error, OSError) and error.errno:
                raise OSError(error.errno, error.strerror, source) from None
            raise DataError(f"{source}: the compressed data is damaged or cut short ({error})") from None

    return read_some


def cut_at_lines(chunks: Iterator[bytes], source: str) -> Iterator[LineBlock]:
    """Regroups chunks into blocks that end at the end of a line."""
    line = 1
    unfinished: list[bytes | memoryview] = []
    unfinished_size = 0
    for chunk in chunks:
        end = chunk.rfind(b"\n") + 1
        rest_of_line = chunk.find(b"\n") if end else len(chunk)
        if unfinished_size + rest_of_line > LINE_LIMIT:
            fault = wrong_format(b"".join(unfinished), source) if line == 1 else None
            advice = fault if isinstance(fault, WrongFormat) else "put one record a line"
            raise DataError(f"{source}:{line}: the line is over the limit of 64 MiB; {advice}")
        if end:
            block = LineBlock.of(b"".join([*unfinished, memoryview(chunk)[:end]]), source, line)
            line += block.lines
            unfinished = []
            unfinished_size = 0
            yield block
        unfinished.append(chunk[end:])
        unfinished_size += len(chunk) - end
    if unfinished_size:
        last = b"".join(unfinished)
        try:
            check_last_line(last)
        except UpstreamFailed as fault:
            raise DataError(f"{source}:{line}: {fault}") from None
        yield LineBlock.of(last, source, line)
