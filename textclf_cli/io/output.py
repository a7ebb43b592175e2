"""Writes bytes so that a failure cannot pass for success: files are atomic, and a failed pipe ends with a mark."""

import errno
import io
import os
import select
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from textclf_cli.errors import UsageError
from textclf_cli.io.blocks import STDIN, widen_pipe
from textclf_cli.io.decoding import FAILURE_MARK

STDOUT = "-"
STDIN_DESCRIPTOR = 0
STDOUT_DESCRIPTOR = 1
OWN_FILES = "/proc/self/fd"
COMPRESSIONS = ("gz", "bz2", "xz", "zst")


class Sink(io.RawIOBase):
    """An unbuffered descriptor that writes everything and names itself in errors."""

    def __init__(self, descriptor: int, name: str, is_draft: bool = False) -> None:
        self.descriptor = descriptor
        self.is_draft = is_draft  # a file that nobody sees yet
        self.shown_as = name
        self.used = False
        self.abandoned = False

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        size = len(rest)
        while rest and not self.abandoned:
            self.used = True
            try:
                rest = rest[os.write(self.descriptor, rest) :]
            except BlockingIOError:  # the parent process left the pipe non-blocking
                select.select([], [self.descriptor], [])
            except OSError as error:
                raise OSError(error.errno, error.strerror, self.shown_as) from None
        return size

    def start_again(self) -> None:
        """Empties a draft."""
        os.ftruncate(self.descriptor, 0)
        os.lseek(self.descriptor, 0, os.SEEK_SET)

    def start_saving(self, start: int, size: int) -> None:
        """Asks for some written bytes to go to disk now, so that the fsync at the end has less to wait for."""
        with suppress(AttributeError, OSError):
            os.posix_fadvise(self.descriptor, start, size, os.POSIX_FADV_DONTNEED)


def refuse_overwriting(path: str | None, others: Sequence[str]) -> None:
    """Stops a run whose output file is one that it reads, or its other output."""
    output = STDOUT_DESCRIPTOR if path is None or path == STDOUT else path
    for other in others:
        if _same_file(output, STDIN_DESCRIPTOR if other == STDIN else other):
            name = "standard output" if output == STDOUT_DESCRIPTOR else path
            raise UsageError(f"{name} is a file that this run also uses ({other}); write to another one")


def _same_file(first: str | int, second: str | int) -> bool:
    try:
        status = os.stat(first)
        return stat.S_ISREG(status.st_mode) and os.path.samestat(status, os.stat(second))
    except OSError:  # not there yet
        named = isinstance(first, str) and isinstance(second, str)
        return named and os.path.realpath(str(first)) == os.path.realpath(str(second))


@contextmanager
def open_file(path: str | None, drafts: str | None = None) -> Iterator[Sink]:
    """Opens stdout, a device, a FIFO or a file for bytes. A file appears only if the `with` block ends well."""
    if path is None or path == STDOUT:
        yield Sink(STDOUT_DESCRIPTOR, "<stdout>")
    elif _is_direct(path):
        with open(path, "ab", buffering=0) as file:
            yield Sink(file.fileno(), path)
    else:
        with _replacing(path, drafts) as sink:
            yield sink


def _is_direct(path: str) -> bool:
    """Whether a path must be written in place, and not replaced by a draft."""
    # Replacing the file behind /dev/stdout would cut the shell's redirection off from it.
    descriptor = os.path.abspath(path).startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/"))
    return descriptor or path.endswith("/") or (os.path.exists(path) and not os.path.isfile(path))


@contextmanager
def _replacing(path: str, drafts: str | None) -> Iterator[Sink]:
    """Writes a draft, then renames it over `path` with the old file's owner and mode."""
    target = os.path.realpath(path)  # keeps a symbolic link
    draft = os.path.join(drafts or os.path.dirname(target), f".textclf-{os.urandom(8).hex()}.tmp")
    try:
        old = os.stat(target) if os.path.exists(target) else None
        if old and not os.access(target, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
        nameless = _nameless_file(os.path.dirname(draft))
        with nameless or open(draft, "xb", buffering=0) as file:
            if old:
                with suppress(OSError):  # not ours to give, or an owner that this container has no number for
                    os.fchown(file.fileno(), old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
                os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
            yield Sink(file.fileno(), path, is_draft=True)
            _sync(file.fileno(), path)
            if nameless:  # only with a descriptor does Python call linkat, which can follow this link
                os.link(f"{OWN_FILES}/{file.fileno()}", draft, src_dir_fd=file.fileno())
        os.replace(draft, target)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(draft)
        if isinstance(error, OSError) and draft in (error.filename, error.filename2):
            raise OSError(error.errno, error.strerror, path) from None
        raise


def _nameless_file(folder: str) -> io.FileIO | None:
    """Opens an O_TMPFILE draft, which not even `kill -9` leaves behind. None where the system has no such files."""
    if os.path.isdir(OWN_FILES):
        with suppress(AttributeError, OSError):
            return io.FileIO(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666), "w")
    return None


def _sync(descriptor: int, name: str) -> None:
    """Calls fsync, which is when some file systems first report a full disk."""
    try:
        os.fsync(descriptor)
    except OSError as error:
        raise OSError(error.errno, error.strerror, name) from None


def _compressing(sink: Sink, suffix: str) -> Any:
    from xopen import xopen  # slow to import, and plain files do without it

    return xopen(sink, "wb", threads=0, format=suffix)  # type: ignore[call-overload]


@contextmanager
def open_stream(path: str | None, drafts: str | None = None) -> Iterator[Any]:
    """As `open_file`, but compressed as the suffix says. If the run fails, a pipe gets a mark that says so."""
    suffix = os.path.splitext(path or "")[1][1:].lower()
    with open_file(path, drafts) as sink:
        mode = os.fstat(sink.descriptor).st_mode
        if stat.S_ISFIFO(mode):
            widen_pipe(sink.descriptor)
        compressed = suffix in COMPRESSIONS
        stream = _compressing(sink, suffix) if compressed else sink
        try:
            yield stream
            stream.close()
        except BaseException:
            if sink.used and not compressed and (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)):
                _mark_failure(sink)
            sink.abandoned = True  # a compressed stream stays unfinished, which tells its reader the same
            stream.close()
            raise


def _mark_failure(sink: Sink) -> None:
    with suppress(OSError):
        if select.select([], [sink.descriptor], [], 5)[1]:  # a stuck reader must not keep us alive
            sink.write(FAILURE_MARK)
