"""`--output-dir`: one atomic output for each input, and a receipt by which a rerun skips it."""

import fcntl
import hashlib
import json
import os
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import Any

from textclf_cli.errors import UsageError
from textclf_cli.records.batch import Reject
from textclf_cli.records.blocks import check_readable
from textclf_cli.records.output import open_file, open_records, refuse_overwriting
from textclf_cli.records.read_ahead import MOST_FILES, is_compressed_file
from textclf_cli.records.rejects import Rejects

BOOKKEEPING = ".textclf"  # receipts and drafts
Process = Callable[[str, Callable[[bytes], object], Rejects, int], Counter[str]]  # path, write, rejects, jobs


def shard_outputs(paths: Sequence[str], folder: str) -> list[str]:
    check_readable(paths)
    names = [os.path.basename(path) for path in paths]
    if not all(map(os.path.isfile, paths)) or len(set(names)) < len(names):
        raise UsageError("--output-dir needs input files, not pipes, and no two with the same name")
    outputs = [os.path.join(folder, name) for name in names]
    for path, output in zip(paths, outputs, strict=True):
        refuse_overwriting(output, [path])
    return outputs


def _digest(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def run_shards(
    paths: Sequence[str], folder: str, recipe: Any, process: Process, rejects: Rejects, jobs: int
) -> Counter[str]:
    """`recipe` is all that an output depends on but its input. A skipped shard's counts and rejects still count."""
    books, totals = Path(folder, BOOKKEEPING), Counter[str]()
    outputs = shard_outputs(paths, folder)
    books.mkdir(parents=True, exist_ok=True)
    # A shard has one decompressor and one compressor, which cannot keep many cores busy.
    at_once = min(jobs, MOST_FILES, max(1, sum(map(is_compressed_file, paths))))
    run = _Run(books, recipe, process, rejects, jobs=min(jobs, 2 * jobs // at_once))
    with open(books / "lock", "ab") as lock, ThreadPoolExecutor(at_once) as pool:
        fcntl.flock(lock, fcntl.LOCK_EX)  # an overlapping run waits here, then finds the work done
        for draft in books.glob(".textclf-*.tmp"):
            draft.unlink()
        try:
            shards: list[Future[Counter[str]]] = []
            for path, output in zip(paths, outputs, strict=True):
                shards.append(pool.submit(run.shard, path, output, shards[-1] if shards else None))
            for shard in shards:
                while not wait([shard], timeout=0.2).done:  # a signal to another thread would not end the wait
                    pass
                totals.update(shard.result())
        finally:
            run.stopped.set()  # the pool then waits for each thread to remove its draft
    rejects.finish()
    return totals


class _ShardRejects(Rejects):
    """Holds one shard's bad records until those of the shards before it are written."""

    def __init__(self, of_run: Rejects) -> None:
        super().__init__(len if of_run.write else None)
        self.most = of_run.most
        self.kept: list[Reject] = []

    def finish(self) -> None:
        """A share of bad rows is judged over the run."""


@dataclass
class _Run:
    books: Path
    recipe: Any
    process: Process
    rejects: Rejects
    jobs: int  # for each shard
    stopped: Event = field(default_factory=Event)

    def shard(self, path: str, output: str, previous: Future[Counter[str]] | None) -> Counter[str]:
        """Works beside other shards, but counts and appears only after the previous one."""
        self._check_running()
        receipt_path = self.books / (os.path.basename(path) + ".json")
        made_from = json.loads(json.dumps([self.recipe, _digest(path)]))
        if receipt := _valid_receipt(receipt_path, made_from, output):
            kept = [
                Reject(path, line, cause, text.encode("latin-1"), False) for line, cause, text in receipt["rejects"]
            ]
            self._take_after(previous, receipt["counts"]["read"], kept)
            return Counter(receipt["counts"] | {"skipped_files": 1})
        own = _ShardRejects(self.rejects)
        with open_records(output, drafts=str(self.books)) as sink:

            def write(lines: bytes) -> None:
                self._check_running()
                sink.write(lines)

            try:
                counts = self.process(path, write, own, self.jobs)
            finally:
                self._take_after(previous, own.rows, own.kept)
            self.rejects.finish()
        bad = [(reject.line, reject.cause, reject.content.decode("latin-1")) for reject in own.kept]
        receipt = {"made_from": made_from, "output": _digest(output), "counts": counts, "rejects": bad}
        with open_file(str(receipt_path)) as sink:
            sink.write(json.dumps(receipt).encode())
        return counts

    def _take_after(self, previous: Future[Counter[str]] | None, rows: int, kept: list[Reject]) -> None:
        if previous and previous.exception():
            raise CancelledError
        self.rejects.take(rows, kept)

    def _check_running(self) -> None:
        if self.stopped.is_set():
            raise CancelledError


def _valid_receipt(path: Path, made_from: Any, output: str) -> Any:
    with suppress(OSError, ValueError, LookupError, TypeError):
        receipt = json.loads(path.read_bytes())
        if receipt["made_from"] == made_from and receipt["output"] == _digest(output):
            return receipt
    return None
