"""`--output-dir`: one atomic output for each input, and a receipt by which a rerun skips it."""

import fcntl
import hashlib
import json
import os
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from textclf_cli.errors import UsageError
from textclf_cli.records.batch import Reject
from textclf_cli.records.blocks import check_readable
from textclf_cli.records.output import open_file, open_records, refuse_overwriting
from textclf_cli.records.rejects import Rejects

BOOKKEEPING = ".textclf"  # receipts and drafts
Process = Callable[[str, Callable[[bytes], object]], Counter[str]]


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


def run_shards(paths: Sequence[str], folder: str, recipe: Any, process: Process, rejects: Rejects) -> Counter[str]:
    """`recipe` is all that an output depends on but its input. A skipped shard's counts and rejects still count."""
    books, totals = Path(folder, BOOKKEEPING), Counter[str]()
    outputs = shard_outputs(paths, folder)
    books.mkdir(parents=True, exist_ok=True)
    with open(books / "lock", "ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # an overlapping run waits here, then finds the work done
        for draft in books.glob(".textclf-*.tmp"):
            draft.unlink()
        for path, output in zip(paths, outputs, strict=True):
            receipt_path = books / (os.path.basename(path) + ".json")
            made_from = json.loads(json.dumps([recipe, _digest(path)]))
            if receipt := _valid_receipt(receipt_path, made_from, output):
                counts = receipt["counts"] | {"skipped_files": 1}
                kept = [
                    Reject(path, line, cause, text.encode("latin-1"), False) for line, cause, text in receipt["rejects"]
                ]
                rejects.take(counts["read"], kept)
            else:
                rejects.kept = kept = []
                with open_records(output, drafts=str(books)) as sink:
                    counts = process(path, sink.write)
                rejects.kept = None
                bad = [(reject.line, reject.cause, reject.content.decode("latin-1")) for reject in kept]
                receipt = {"made_from": made_from, "output": _digest(output), "counts": counts, "rejects": bad}
                with open_file(str(receipt_path)) as sink:
                    sink.write(json.dumps(receipt).encode())
            totals.update(counts)
    rejects.finish()
    return totals


def _valid_receipt(path: Path, made_from: Any, output: str) -> Any:
    with suppress(OSError, ValueError, LookupError, TypeError):
        receipt = json.loads(path.read_bytes())
        if receipt["made_from"] == made_from and receipt["output"] == _digest(output):
            return receipt
    return None
