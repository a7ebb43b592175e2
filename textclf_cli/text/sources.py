"""Which rows come from the same source text: duplicates, and augmented copies of it."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.records.batch import Batch
from textclf_cli.records.decoding import Record

AUGMENTED = "augmented"  # {"source": hash, "methods": [...]}
_HASH = re.compile("[0-9a-f]{16}")


class Lineage(NamedTuple):
    hashes: NDArray[np.uint64]  # a copy's source, or an original's own hash
    originals: NDArray[np.bool_]


def format_source(source: int) -> str:
    return f"{source:016x}"


def source_named(record: Record) -> int | None:
    """The source of a copy. Another tool's `augmented` field is just data."""
    mark: Any = record.get(AUGMENTED)
    source = mark.get("source") if isinstance(mark, dict) else None
    return int(source, 16) if isinstance(source, str) and _HASH.fullmatch(source) else None


def read_lineage(batch: Batch, own_hashes: NDArray[np.uint64]) -> Lineage:
    lineage = Lineage(own_hashes.copy(), np.ones(batch.size, bool))
    for row in batch.rows_with([AUGMENTED]):
        if (source := source_named(batch.records[row])) is not None:
            lineage.hashes[row], lineage.originals[row] = source, False
    return lineage


def linked(parts: Sequence[Lineage]) -> Lineage:
    """All rows in the order read, with one hash for an original and its copies.

    If `augment` read other fields than this run, a copy names a hash that no original has. The original is
    then the row before the first such copy, as `augment` wrote them.
    """
    hashes, originals = map(np.concatenate, zip(*parts, strict=True))
    first_copies = np.flatnonzero(~originals[1:] & originals[:-1]) + 1
    if len(first_copies):
        orphans = first_copies[~np.isin(hashes[first_copies], hashes[originals])]
        adopted = dict(zip(hashes[orphans].tolist(), hashes[orphans - 1].tolist(), strict=True))
        hashes = np.array([adopted.get(value, value) for value in hashes.tolist()], np.uint64)
    return Lineage(hashes, originals)
