"""`predict --output-dir`: one output for each input, which a rerun skips if it is finished."""

import json
import os
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from threading import Event
from typing import Any

import msgspec

from textclf_cli.core.runtime import ignore
from textclf_cli.errors import UsageError
from textclf_cli.io.batch import Reject, Rows
from textclf_cli.io.inputs import format_of_file
from textclf_cli.io.read_ahead import MOST_FILES, is_compressed_file
from textclf_cli.io.receipts import OutputFolder, Receipt, digest, open_folder
from textclf_cli.io.rejects import Rejects
from textclf_cli.io.shard_names import shard_names
from textclf_cli.io.writing import RecordWriter, Target, target_of

# Takes a path, its output, its rejects and a number of threads. Returns counts, of which one is "read".
Process = Callable[[str, RecordWriter, Rejects, int], Counter[str]]


def run_shards(
    paths: Sequence[str], output_dir: str, recipe: Any, process: Process, rejects: Rejects, jobs: int
) -> Counter[str]:
    """Runs `process` on each file, to its output in `output_dir` (see `shard_names`), and adds up the counts.

    `recipe` is all that an output depends on besides its input. A shard that was finished with the same recipe
    is skipped, but its counts and rejects still count.
    """
    names = shard_names(paths, output_dir)
    paths = list(names)
    targets = {path: _target(path) for path in paths}
    totals = Counter[str]()
    # A shard has one decompressor and one compressor, which cannot keep many cores busy.
    at_once = min(jobs, MOST_FILES, max(1, sum(map(is_compressed_file, paths))))
    with open_folder(output_dir) as folder, ThreadPoolExecutor(at_once) as pool:
        receipts = [_earlier_receipt(folder, path, names[path]) for path in paths]  # refusals come before the work
        jobs_per_shard = min(jobs, 2 * jobs // at_once)  # twice its part, since shards also wait for each other
        run = _Run(folder, recipe, process, rejects, jobs_per_shard, names, targets)
        try:
            shards: list[Future[Counter[str]]] = []
            for path, receipt in zip(paths, receipts, strict=True):
                shards.append(pool.submit(run.shard, path, receipt, shards[-1] if shards else None))
            for shard in shards:
                while not wait([shard], timeout=0.2).done:  # a signal to another thread would not end the wait
                    pass
                totals.update(shard.result())
        finally:
            run.stopped.set()  # the pool then waits for each thread to remove its draft
        rejects.finish()
        for name, held in run.held.items():
            folder.publish(name, held)
    return totals


def _target(path: str) -> Target:
    """The format of a shard's output: the input's own, whatever its name says. Many a `.json` file is JSONL."""
    format = format_of_file(path)
    if format == "workbook":
        return "ods" if target_of(path) == "ods" else "xlsx"
    if format in ("fasttext", "lines"):
        raise UsageError(f"--output-dir keeps each file's format, and {path} has no room for new fields; use -o")
    return format


def _source(folder: OutputFolder, path: str) -> str:
    """The path from the folder to an input. It stays the same if the input and the folder move together."""
    return os.path.relpath(os.path.realpath(path), folder.path.resolve())


def _earlier_receipt(folder: OutputFolder, path: str, name: str) -> Receipt | None:
    """The receipt of the output that `path` would replace, if there is one.

    Refuses to replace the output of another input: one that had neither this place nor these bytes.
    """
    receipt = folder.check(name)
    if receipt is None or receipt.source == _source(folder, path):
        return receipt
    if isinstance(receipt.made_from, list) and receipt.made_from[-1:] == [digest(path)]:
        return receipt
    other = os.path.normpath(folder.path.resolve() / receipt.source) if receipt.source else "other records"
    raise UsageError(
        f"{folder.path / name} was made from {other}, not from {path}, so it is not replaced; "
        "move it away, or name another --output-dir"
    )


class _ShardRejects(Rejects):
    """Holds one shard's bad records until those of the shards before it are written."""

    def __init__(self, of_run: Rejects) -> None:
        super().__init__(ignore if of_run.write else None)
        self.most = of_run.most
        self.kept: list[Reject] = []

    def finish(self) -> None:
        """Does nothing, since the fraction of bad rows is judged over the whole run."""


@dataclass
class _StoppableWriter(RecordWriter):
    """Ends a shard's work at its next write, once the run has stopped."""

    output: RecordWriter
    stopped: Event

    def write(self, rows: Rows) -> None:
        if self.stopped.is_set():
            raise CancelledError
        self.output.write(rows)


@dataclass
class _Run:
    folder: OutputFolder
    recipe: Any
    process: Process
    rejects: Rejects
    jobs: int  # for each shard
    names: dict[str, str]  # by input, the name of its output
    targets: dict[str, Target]  # by input, the format of its output
    stopped: Event = field(default_factory=Event)
    # Shards with too great a fraction of bad rows. They appear only if the whole run is within the limit.
    held: dict[str, Receipt] = field(default_factory=dict)

    def shard(self, path: str, earlier: Receipt | None, previous: Future[Counter[str]] | None) -> Counter[str]:
        """Processes one file. It runs beside other shards, but its output and rejects wait for the previous one."""
        if self.stopped.is_set():
            raise CancelledError
        name = self.names[path]
        source = _source(self.folder, path)
        made_from = json.loads(json.dumps([self.recipe, digest(path)]))
        if earlier and earlier.output and earlier.made_from == made_from:
            kept = [
                Reject(path, line, cause, text.encode("latin-1"), fatal=False) for line, cause, text in earlier.rejects
            ]
            self._take_after(previous, earlier.counts["read"], kept)
            if earlier.source is None:
                self.folder.keep_receipt(name, msgspec.structs.replace(earlier, source=source))
            return Counter(earlier.counts | {"skipped_files": 1})
        own = _ShardRejects(self.rejects)
        with self.folder.draft(name, self.targets[path]) as draft:
            try:
                counts = self.process(path, _StoppableWriter(draft, self.stopped), own, self.jobs)
            finally:
                self._take_after(previous, own.rows, own.kept)
        bad = [(reject.line, reject.cause, reject.content.decode("latin-1")) for reject in own.kept]
        receipt = Receipt(made_from, source, dict(counts), bad)
        if self.rejects.excess(len(bad), own.rows):
            self.held[name] = receipt
        else:
            self.folder.publish(name, receipt)
        return counts

    def _take_after(self, previous: Future[Counter[str]] | None, rows: int, kept: list[Reject]) -> None:
        if previous and previous.exception():
            raise CancelledError
        self.rejects.take(rows, kept)
