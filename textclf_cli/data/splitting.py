"""Assigns rows to parts, so that no source text and no group is on two sides."""

import hashlib
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.runtime import Notify
from textclf_cli.data.inputs import read_texts, source_hashes
from textclf_cli.data.label_reading.reader import LabelReader
from textclf_cli.data.labels import LabelCase, LabelSet, count_spellings
from textclf_cli.data.near_duplicates import join_near_duplicates
from textclf_cli.data.shingle_store import Shingled, ShingleStore
from textclf_cli.data.shingles import read_wordings, stable_hashes
from textclf_cli.data.sources import Lineage, linked, read_lineage
from textclf_cli.data.strata import strata
from textclf_cli.errors import DataError
from textclf_cli.io.batch import Batch
from textclf_cli.io.label_values import Labelling, as_key

Ids = NDArray[np.int64]


class SplitRows(NamedTuple):
    """What decides the part of each record."""

    lineage: Lineage
    labels: list[Labelling]
    groups: list[str | None]
    stable_hashes: NDArray[np.uint64]  # that a reply mark or a ticket number does not change; only for `--hash`

    @classmethod
    def joined(cls, parts: Sequence["SplitRows"]) -> "SplitRows":
        return cls(
            linked([part.lineage for part in parts]),
            list(chain.from_iterable(part.labels for part in parts)),
            list(chain.from_iterable(part.groups for part in parts)),
            np.concatenate([part.stable_hashes for part in parts]),
        )


def read_rows(
    batch: Batch, text: Sequence[str], reader: LabelReader, group: str | None, by_hash: bool, shingles: ShingleStore
) -> SplitRows:
    """The batch's good rows. Their wordings are added to `shingles`."""
    texts = read_texts(batch, text)
    hashes, lengths = source_hashes(texts)
    stable = stable_hashes(texts) if by_hash else hashes
    for row in np.flatnonzero(lengths == 0).tolist():  # empty texts are not each other's duplicates
        hashes[row] = stable[row] = _hash(batch.line(row))
    lineage = read_lineage(batch, hashes)
    labels = reader.read(batch)
    groups: list[str | None] = (
        batch.convert(as_key, batch.required_columns([group], "--group")[0], None) if group else [None] * batch.size
    )
    shingles.extend(read_wordings(batch.good(texts)))
    good = np.delete(np.arange(batch.size), list(batch.faults))
    return SplitRows(lineage.take(good), batch.good(labels), batch.good(groups), stable[good])


def _hash(data: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest())


def _rank(seed: int, key: int | str) -> int:
    return _hash(ascii((seed, key)).encode())


def by_hash(rows: SplitRows, shingled: Shingled, fractions: Sequence[float], seed: int, notify: Notify) -> Ids:
    """A row's part follows from its group, or else its source text, whatever other texts there are."""
    lineage = rows.lineage
    originals = lineage.originals
    stable = dict(zip(lineage.hashes[originals].tolist(), rows.stable_hashes[originals].tolist(), strict=True))
    pairs = zip(rows.groups, lineage.hashes.tolist(), strict=True)
    keys = [group or stable.get(source, source) for group, source in pairs]
    parts = np.searchsorted(np.cumsum(fractions)[:-1], [_rank(seed, key) / 2**64 for key in keys], side="right")
    sources = join_near_duplicates(lineage, shingled).tolist()
    if torn := len(set(zip(sources, parts.tolist(), strict=True))) - len(set(sources)):
        notify(f"{torn:,} texts are on two sides, near-duplicates included; without --hash they stay together")
    return parts


def stratified(
    rows: SplitRows, shingled: Shingled, fractions: Sequence[float], seed: int, case: LabelCase, notify: Notify
) -> Ids:
    """Goes through the clusters label by label, and gives each to the part that is furthest behind."""
    sources = join_near_duplicates(rows.lineage, shingled)
    if rows.groups.count(None) < len(rows.groups):
        sources = _clusters(rows.groups, sources.tolist())
    keys, cluster_of_row = np.unique(sources, return_inverse=True)
    label_set = LabelSet()
    label_set.add(count_spellings(rows.labels), case, notify)
    label_set.sort()
    cluster_strata = np.full(len(keys), np.iinfo(np.int64).max)
    np.minimum.at(cluster_strata, cluster_of_row, strata(label_set.number(rows.labels)))
    sizes = np.maximum(np.bincount(cluster_of_row, rows.lineage.originals), 1)
    ranks = np.array([_rank(seed, key) for key in keys.tolist()], np.uint64)
    distinct_strata, stratum_of = np.unique(cluster_strata, return_inverse=True)
    stratum_ranks = np.array([_rank(seed, stratum) for stratum in distinct_strata.tolist()], np.uint64)[stratum_of]

    parts = np.empty(len(keys), np.int64)
    behind = [0.0] * len(fractions)  # how many rows each part is short of its fraction
    order = np.lexsort((ranks, -sizes, stratum_ranks))
    for cluster, size in zip(order.tolist(), sizes[order].tolist(), strict=True):
        behind = [lag + fraction * size for lag, fraction in zip(behind, fractions, strict=True)]
        part = behind.index(max(behind))
        parts[cluster] = part
        behind[part] -= size
    if len(set(parts.tolist())) < len(fractions):
        raise DataError(f"a part would be empty: there are only {len(keys):,} distinct texts or groups to deal out")
    return parts[cluster_of_row]


def _clusters(groups: list[str | None], sources: list[int]) -> NDArray[np.uint64]:
    """For each row, the least source hash among all rows that a shared source or group ties it to, by union-find."""
    parents: dict[int, int] = {}

    def root(source: int) -> int:
        while (parent := parents.get(source, source)) != source:
            parents[source] = parents.get(parent, parent)  # halves the path
            source = parent
        return source

    firsts: dict[str, int] = {}
    for group, source in zip(groups, sources, strict=True):
        if group is not None:
            low, high = sorted([root(source), root(firsts.setdefault(group, source))])
            parents[high] = low
    return np.array(list(map(root, sources)), np.uint64)
