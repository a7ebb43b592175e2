"""The folder of `split --output-dir`, which holds the parts of one split and no part of an earlier one."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from textclf_cli.core.runtime import Notify
from textclf_cli.errors import UsageError
from textclf_cli.io.receipts import OutputFolder, Receipt, digest, open_folder

MADE_FROM = "split"
_USUAL_PART = re.compile(r"(train|dev|val|valid|validation|test|fold\d+)\.jsonl")


@contextmanager
def open_parts(path: str, names: Sequence[str], inputs: Sequence[str], notify: Notify) -> Iterator[list[Any]]:
    """A sink for each part. Nothing in the folder changes unless all parts are written and may be published."""
    with open_folder(path) as folder:
        with ExitStack() as stack:
            yield [stack.enter_context(folder.draft(name)) for name in names]
        ours = {name for name, receipt in folder.written().items() if receipt.made_from == MADE_FROM}
        for name in names:
            if name not in ours and (folder.path / name).exists() and not _is_unchanged(folder, name):
                raise UsageError(
                    f"{folder.path / name} is not as an earlier split left it, so it is not replaced; "
                    "move it away, or name another --output-dir"
                )
        read = {os.path.realpath(one) for one in inputs}
        others = [file for file in sorted(folder.path.iterdir()) if file.name not in names]
        others = [file for file in others if os.path.realpath(file) not in read]
        for file in others:
            if file.name not in ours and _USUAL_PART.fullmatch(file.name):
                _refuse_if_shared(folder, file.name, names)
        # Old parts go first, so that a kill never leaves one beside the new ones.
        for file in others:
            if file.name in ours:
                folder.remove(file.name)
                notify(f"removed {file}, which an earlier split wrote")
        for name in names:
            folder.publish(name, Receipt(made_from=MADE_FROM))


def _is_unchanged(folder: OutputFolder, name: str) -> bool:
    """The same bytes replace nothing, whoever wrote them."""
    return digest(folder.path / name) == digest(folder.draft_path(name))


def _refuse_if_shared(folder: OutputFolder, other: str, names: Sequence[str]) -> None:
    """A file that is named like a part, but is not ours to remove, may stay only if no new part has a line of it."""
    with open(folder.path / other, "rb") as file:
        line_hashes = {hash(line.strip()) for line in file if line.strip()}
    for name in names:
        with open(folder.draft_path(name), "rb") as file:
            if any(hash(line.strip()) in line_hashes for line in file):
                raise UsageError(
                    f"{folder.path / other} would overlap the new {name}, and is not as an earlier split left it, "
                    "so it is not removed; move it away, or name another --output-dir"
                )
