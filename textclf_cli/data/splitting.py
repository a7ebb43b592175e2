"""Assigns rows to parts, so that no source text and no group is on two sides."""

import hashlib
from collections.abc import Sequence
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


class Row(NamedTuple):
    """What decides the part of one record. The first three fields are as in `Lineage`."""

    source: int
    original: bool
    follower: bool
    label: Labelling
    group: str | None
    stable_hash: int  # that a reply mark or a ticket number does not change


def read_rows(
    batch: Batch, text: Sequence[str], reader: LabelReader, group: str | None, shingles: ShingleStore
) -> list[Row]:
    """The batch's good rows. Their wordings are added to `shingles`."""
    texts = read_texts(batch, text)
    (hashes, lengths), stable = source_hashes(texts), stable_hashes(texts)
    for row in np.flatnonzero(lengths == 0).tolist():  # empty texts are not each other's duplicates
        hashes[row] = stable[row] = _hash(batch.line(row))
    lineage = read_lineage(batch, hashes)
    labels = reader.read(batch)
    groups = (
        batch.convert(as_key, batch.required_columns([group], "--group")[0], None) if group else [None] * batch.size
    )
    shingles.extend(read_wordings(batch.good(texts)))
    sources, originals, followers = (values.tolist() for values in lineage)
    stable_list = stable.tolist()
    return [
        Row(
            source=sources[row],
            original=originals[row],
            follower=followers[row],
            label=labels[row],
            group=groups[row],
            stable_hash=stable_list[row],
        )
        for row in batch.good_rows()
    ]


def _hash(data: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest())


def _lineage(rows: list[Row]) -> Lineage:
    hashes = np.array([row.source for row in rows], np.uint64)
    originals, followers = np.array([row.original for row in rows]), np.array([row.follower for row in rows])
    return linked([Lineage(hashes, originals, followers)])


def _rank(seed: int, key: int | str) -> int:
    return _hash(ascii((seed, key)).encode())


def by_hash(rows: list[Row], shingled: Shingled, fractions: Sequence[float], seed: int, notify: Notify) -> Ids:
    """A row's part follows from its group, or else its source text, whatever other texts there are."""
    lineage = _lineage(rows)
    stable = {row.source: row.stable_hash for row in rows if row.original}
    keys = [row.group or stable.get(source, source) for row, source in zip(rows, lineage.hashes.tolist(), strict=True)]
    parts = np.searchsorted(np.cumsum(fractions)[:-1], [_rank(seed, key) / 2**64 for key in keys], side="right")
    sources = join_near_duplicates(lineage, shingled).tolist()
    if torn := len(set(zip(sources, parts.tolist(), strict=True))) - len(set(sources)):
        notify(f"{torn:,} texts are on two sides, near-duplicates included; without --hash they stay together")
    return parts


def stratified(
    rows: list[Row], shingled: Shingled, fractions: Sequence[float], seed: int, case: LabelCase, notify: Notify
) -> Ids:
    """Goes through the clusters label by label, and gives each to the part that is furthest behind."""
    sources = join_near_duplicates(_lineage(rows), shingled).tolist()
    keys, cluster_of_row = np.unique(_clusters(rows, sources), return_inverse=True)
    labellings = [row.label for row in rows]
    label_set = LabelSet()
    label_set.add(count_spellings(labellings), case, notify)
    label_set.sort()
    cluster_strata = np.full(len(keys), np.iinfo(np.int64).max)
    np.minimum.at(cluster_strata, cluster_of_row, strata(label_set.number(labellings)))
    sizes = np.maximum(np.bincount(cluster_of_row, [row.original for row in rows]), 1)
    ranks = np.array([_rank(seed, key) for key in keys.tolist()], np.uint64)
    stratum_ranks = np.array([_rank(seed, stratum) for stratum in cluster_strata.tolist()], np.uint64)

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


def _clusters(rows: list[Row], sources: list[int]) -> NDArray[np.uint64]:
    """For each row, the least source hash among all rows that a shared source or group ties it to, by union-find."""
    parents: dict[int, int] = {}

    def root(source: int) -> int:
        while (parent := parents.get(source, source)) != source:
            parents[source] = parents.get(parent, parent)  # halves the path
            source = parent
        return source

    firsts: dict[str, int] = {}
    for row, source in zip(rows, sources, strict=True):
        if row.group is not None:
            low, high = sorted([root(source), root(firsts.setdefault(row.group, source))])
            parents[high] = low
    return np.array(list(map(root, sources)), np.uint64)
