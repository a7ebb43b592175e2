"""The folder of `split --output-dir`, in which no old part overlaps a new one, and no old part's rows are lost."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from textclf_cli.core.runtime import Notify, ignore
from textclf_cli.errors import UsageError
from textclf_cli.io.batch import FastSchema
from textclf_cli.io.inputs import read_files, typed_table_format
from textclf_cli.io.receipts import OutputFolder, Receipt, digest, open_folder
from textclf_cli.io.writing import RecordWriter

PartFormat = Literal["jsonl", "parquet", "arrow"]

MADE_FROM = "split"
_ADVICE = "move it away, or name another --output-dir"
_USUAL_PART = re.compile(r"(train|dev|val|valid|validation|test|fold\d+)\.(jsonl|parquet|arrow)")


@contextmanager
def open_parts(path: str, names: Sequence[str], inputs: Sequence[str], notify: Notify) -> Iterator[list[RecordWriter]]:
    """Opens a writer for each part. Nothing in the folder changes unless all parts are written and may be published."""
    with open_folder(path) as folder:
        with ExitStack() as stack:
            yield [stack.enter_context(folder.draft(name)) for name in names]
        ours = {name for name, receipt in folder.written().items() if receipt.made_from == MADE_FROM}
        read = {os.path.realpath(one) for one in inputs}
        inputs_here = {file.name for file in folder.path.iterdir() if os.path.realpath(file) in read}
        splits_a_part = bool(ours & inputs_here) or any(_holds_all(folder, old, names) for old in ours)
        _check_replaceable(folder, names, ours, splits_a_part)
        others = sorted({file.name for file in folder.path.iterdir()} - set(names) - inputs_here)
        old_parts = [name for name in others if name in ours or _USUAL_PART.fullmatch(name)]
        superseded = [name for name in old_parts if _is_superseded(folder, name, names, is_ours=name in ours)]
        # Old parts go first, so that a kill never leaves one beside the new ones.
        for name in superseded:
            folder.remove(name)
            notify(f"removed {folder.path / name}, which an earlier split wrote; its rows are in the new parts")
        for name in names:
            folder.publish(name, Receipt(made_from=MADE_FROM))


def _check_replaceable(folder: OutputFolder, names: Sequence[str], ours: set[str], splits_a_part: bool) -> None:
    """Refuses to replace a file of the user's, or a sibling of the part that is being split further."""
    for name in names:
        path = folder.path / name
        if not path.exists() or _is_unchanged(folder, name):
            continue
        if name not in ours:
            raise UsageError(f"{path} is not as an earlier split left it, so it is not replaced; {_ADVICE}")
        if splits_a_part and _compare_lines(folder, name, names).missing:
            raise UsageError(f"{path} has rows that the new parts lack, so it is not replaced; {_ADVICE}")


def _holds_all(folder: OutputFolder, old: str, names: Sequence[str]) -> bool:
    """Whether every new line is in this old part, as when that part came through a pipe or as a copy."""
    lines = set(_line_hashes(folder.path / old))
    return all(line in lines for name in names for line in _line_hashes(folder.draft_path(name)))


def _is_unchanged(folder: OutputFolder, name: str) -> bool:
    """The same bytes replace nothing, whoever wrote them."""
    return digest(folder.path / name) == digest(folder.draft_path(name))


def _is_superseded(folder: OutputFolder, old: str, names: Sequence[str], is_ours: bool) -> bool:
    """Whether to remove an old part. It stays if no new part has a line of it, and goes if they have all its lines."""
    lines = _compare_lines(folder, old, names)
    if not lines.shared:
        # A row need not be spelt alike in two formats, so this may be the same data.
        if is_ours and Path(old).suffix != Path(names[0]).suffix:
            raise UsageError(f"{folder.path / old} is a part of an earlier split, in another format; {_ADVICE}")
        return False
    if is_ours and not lines.missing:
        return True
    cause = "has rows that they lack" if is_ours else "is not as an earlier split left it"
    raise UsageError(f"{folder.path / old} would overlap the new parts, and {cause}, so it is not removed; {_ADVICE}")


class _LineCounts(NamedTuple):
    shared: int
    missing: int


def _compare_lines(folder: OutputFolder, old: str, names: Sequence[str]) -> _LineCounts:
    """Counts the distinct lines of an old part that the new parts have, and those that they lack."""
    missing = set(_line_hashes(folder.path / old))
    total = len(missing)
    for name in names:
        missing.difference_update(_line_hashes(folder.draft_path(name)))
    return _LineCounts(shared=total - len(missing), missing=len(missing))


def _line_hashes(path: Path) -> Iterator[int]:
    """A hash of each line. A table's rows count as the lines that they would be in JSONL."""
    if not typed_table_format(str(path)):
        with path.open("rb") as file:
            yield from (hash(line.strip()) for line in file if line.strip())
        return
    for batch in read_files([str(path)], FastSchema([]), ignore):
        yield from (hash(batch.line(row)) for row in range(batch.size))
