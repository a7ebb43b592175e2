"""Which rows come from the same source text: duplicates, and augmented copies of it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.io.batch import Batch
from textclf_cli.io.decoding import Record

AUGMENTED = "augmented"  # {"source": hash, "methods": [...]}, and "alone": true if the source was not written too
LEAST_SOURCES = 5  # a model shows nothing that fewer sources have
_HASH = re.compile("[0-9a-f]{16}")


class Lineage(NamedTuple):
    """For each row, whether it is an original or an augmented copy, and of which text."""

    hashes: NDArray[np.uint64]  # a copy's source, or an original's own hash
    originals: NDArray[np.bool_]
    followers: NDArray[np.bool_]  # copies that were written after their source

    def take(self, rows: NDArray[np.int64]) -> "Lineage":
        return Lineage(self.hashes[rows], self.originals[rows], self.followers[rows])


def format_source(source: int) -> str:
    """A source's hash as `augment` writes it, in 16 hex digits."""
    return f"{source:016x}"


def _mark(record: Record) -> Record | None:
    """The mark from `augment`, which `--into` may have nested. Another tool's `augmented` field is just data."""
    for holder in (record, *record.values()):
        mark = holder.get(AUGMENTED) if isinstance(holder, dict) else None
        if isinstance(mark, dict) and isinstance(mark.get("source"), str) and _HASH.fullmatch(mark["source"]):
            return mark
    return None


def absent_source(record: Record) -> tuple[int, int] | None:
    """For a copy that was written without its source: that source's hash, and the hash of its wording or else 0."""
    mark = _mark(record)
    return copied_source(record) if mark and mark.get("alone") else None


def copied_source(record: Record) -> tuple[int, int] | None:
    """For any copy: its source's hash, and the hash of that source's wording or else 0."""
    mark = _mark(record)
    if not mark:
        return None
    wording = str(mark.get("wording"))
    return int(mark["source"], 16), int(wording, 16) if _HASH.fullmatch(wording) else 0


def absent_wordings(batch: Batch) -> list[int]:
    """The wording hashes of the sources that the batch has only copies of."""
    records = batch.good(batch.records) if batch.may_have(AUGMENTED) else []
    return [absent[1] for absent in map(absent_source, records) if absent]


def read_lineage(batch: Batch, own_hashes: NDArray[np.uint64]) -> Lineage:
    """Reads the marks of `augment`. A row without one is an original, with its own hash."""
    lineage = Lineage(own_hashes.copy(), np.ones(batch.size, bool), np.zeros(batch.size, bool))
    if not batch.may_have(AUGMENTED):
        return lineage
    for row, record in enumerate(batch.records):
        if mark := _mark(record):
            lineage.hashes[row], lineage.originals[row] = int(mark["source"], 16), False
            lineage.followers[row] = not mark.get("alone")
    return lineage


def linked(parts: Sequence[Lineage]) -> Lineage:
    """All rows in the order read, with one hash for an original and its copies.

    If `augment` read other fields than this run, a copy names a hash that no original has. The original is
    then the row before the first such copy, if `augment` wrote one.
    """
    hashes, originals, followers = map(np.concatenate, zip(*parts, strict=True))
    first_copies = np.flatnonzero(followers[1:] & originals[:-1]) + 1
    if len(first_copies):
        orphans = first_copies[~np.isin(hashes[first_copies], hashes[originals])]
        adopted = dict(zip(hashes[orphans].tolist(), hashes[orphans - 1].tolist(), strict=True))
        hashes = np.array([adopted.get(value, value) for value in hashes.tolist()], np.uint64)
    return Lineage(hashes, originals, followers)


def representatives(sources: NDArray[np.uint64], originals: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The rows that stand for real texts: the originals, and the first copy of each source that has no original."""
    chosen, copies = originals.copy(), np.flatnonzero(~originals)
    if len(copies):
        orphans = copies[~np.isin(sources[copies], sources[originals])]
        chosen[orphans[np.unique(sources[orphans], return_index=True)[1]]] = True
    return chosen


def shuffling_ranks(hashes: NDArray[np.uint64], seed: int) -> NDArray[np.uint64]:
    """A seeded sort key for each row. Training takes rows in that order, so the file's own order has no effect."""
    return hashes * np.uint64((2 * seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
