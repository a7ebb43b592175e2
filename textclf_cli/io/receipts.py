"""The folder of `--output-dir`, where a receipt for each file says that textclf wrote it, and from what."""

import errno
import fcntl
import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import msgspec

from textclf_cli.errors import UsageError
from textclf_cli.io.output import open_file
from textclf_cli.io.writing import RecordWriter, Target, open_output

BOOKKEEPING = ".textclf"  # the subfolder for receipts and drafts


class Receipt(msgspec.Struct, omit_defaults=True):
    """What an output file was made from, and how to tell that it is still as textclf wrote it."""

    made_from: Any  # any JSON by which the command knows its own work
    source: str | None = None  # the input's path from the folder, if one input made the file
    counts: dict[str, int] = {}
    rejects: list[tuple[int, str, str]] = []  # line, cause, and the record's bytes as Latin-1
    # `OutputFolder.publish` fills in these two SHA-256 digests.
    output: str = ""
    replaces: str | None = None  # of our earlier file, which is still there if the run was killed just then


def digest(path: str | Path) -> str:
    """The SHA-256 of a file, in hex."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class OutputFolder:
    """A folder whose files are written as drafts and then published.

    A file that textclf did not write is never replaced or removed. A file's name may start with subfolders.
    """

    def __init__(self, path: str) -> None:
        self.path = Path(path)
        self.books = self.path / BOOKKEEPING

    def check(self, name: str) -> Receipt | None:
        """The receipt of a file that we wrote, or None if there is no file. Refuses any other file.

        If `output` is empty, the file is ours, but older than what the receipt describes.
        """
        path = self.path / name
        if not path.exists():
            return None
        if receipt := self._matching_receipt(name):
            return receipt
        cause = "has changed since textclf wrote it" if self._read_receipt(name) else "has no receipt from textclf"
        raise UsageError(f"{path} {cause}, so it is not replaced; move it away, or name another --output-dir")

    def written(self) -> dict[str, Receipt]:
        """By name, the files outside subfolders that are still as we wrote them."""
        names = sorted(path.name.removesuffix(".json") for path in self.books.glob("*.json"))
        return {name: receipt for name in names if (receipt := self._matching_receipt(name))}

    def draft(self, name: str, target: Target | None = None) -> AbstractContextManager[RecordWriter]:
        """Opens a draft of a file. A draft that is not published goes when the folder is closed."""
        return open_output(str(self.draft_path(name)), target)

    def publish(self, name: str, receipt: Receipt) -> None:
        """Moves a closed draft into place. The receipt goes first, so that a kill leaves no file without one."""
        draft = self.draft_path(name)
        path = self.path / name
        new = digest(draft)
        old = digest(path) if path.is_file() else None
        if old != new:  # the same bytes replace nothing, whoever wrote them
            self.check(name)
        if old:
            if not os.access(path, os.W_OK):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
            shutil.copymode(path, draft)
        self.keep_receipt(name, msgspec.structs.replace(receipt, output=new, replaces=old))
        path.parent.mkdir(parents=True, exist_ok=True)
        os.replace(draft, path.resolve())  # keeps a symbolic link

    def keep_receipt(self, name: str, receipt: Receipt) -> None:
        with open_file(str(self._receipt_path(name))) as sink:
            sink.write(json.dumps(msgspec.to_builtins(receipt)).encode())  # unlike msgspec, takes any file name

    def remove(self, name: str) -> None:
        """Removes a file that we wrote, and its receipt."""
        if self.check(name):
            (self.path / name).unlink()
        self._receipt_path(name).unlink(missing_ok=True)

    def remove_drafts(self) -> None:
        for draft in self.books.glob(".textclf-*"):
            draft.unlink()

    def _matching_receipt(self, name: str) -> Receipt | None:
        receipt = self._read_receipt(name)
        path = self.path / name
        if receipt is None or not path.is_file():
            return None
        found = digest(path)
        if found == receipt.output:
            return receipt
        return msgspec.structs.replace(receipt, output="") if found == receipt.replaces else None

    def _read_receipt(self, name: str) -> Receipt | None:
        try:
            return msgspec.convert(json.loads(self._receipt_path(name).read_bytes()), Receipt)
        except (FileNotFoundError, ValueError):
            return None

    def _receipt_path(self, name: str) -> Path:
        return self.books / f"{_flat(name)}.json"

    def draft_path(self, name: str) -> Path:
        """Ends as the name does, since the suffix chooses the compression."""
        return self.books / f".textclf-{_flat(name)}"


def _flat(name: str) -> str:
    """The name with a hash in place of its subfolders, which could clash with the lock or with a receipt."""
    subfolders, file_name = os.path.split(name)
    return f"{hashlib.sha256(os.fsencode(subfolders)).hexdigest()[:16]}-{file_name}" if subfolders else name


@contextmanager
def open_folder(path: str) -> Iterator[OutputFolder]:
    """Makes the folder and locks it. An overlapping run waits here."""
    folder = OutputFolder(path)
    folder.books.mkdir(parents=True, exist_ok=True)
    with open(folder.books / "lock", "ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        folder.remove_drafts()  # of a run that was killed
        try:
            yield folder
        finally:
            folder.remove_drafts()
