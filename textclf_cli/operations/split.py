"""Deals rows into parts, so that no source text and no group is on two sides."""

import hashlib
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.runtime import Notify
from textclf_cli.data.inputs import read_texts, source_hashes
from textclf_cli.data.labels import LabelCase, LabelSet, count_spellings
from textclf_cli.data.near_duplicates import Shingled, ShingleStore, join_near_duplicates
from textclf_cli.data.shingles import read_wordings, stable_hashes
from textclf_cli.data.sources import Lineage, linked, read_lineage
from textclf_cli.errors import DataError, UsageError, quote
from textclf_cli.io.batch import LineBatch
from textclf_cli.io.label_values import Labelling, as_key, as_labelling

Ids = NDArray[np.int64]


class Row(NamedTuple):
    source: int
    original: bool
    follower: bool
    label: Labelling
    group: str | None
    stable_hash: int  # that a reply mark or a ticket number does not change


def parse_parts(specs: Sequence[str]) -> dict[str, float]:
    """From `train=0.8,test=0.2`, or with percentages."""
    parts = {}
    for spec in ",".join(specs).split(","):
        name, _, share = (piece.strip() for piece in spec.partition("="))
        try:
            value = float(share.removesuffix("%"))
        except ValueError:
            value = math.nan
        if not value > 0 or name in parts or not name.replace("-", "").replace("_", "").isalnum():
            raise UsageError(f"--parts takes distinct names with shares, as in train=0.8,test=0.2, not {quote(spec)}")
        parts[name] = value
    total = sum(parts.values())
    if len(parts) < 2 or not (abs(total - 1) < 0.011 or abs(total - 100) < 1.1):
        raise UsageError("--parts needs two or more shares that add up to 1, or to 100")
    return {name: value / total for name, value in parts.items()}


def read_rows(
    batch: LineBatch, text: Sequence[str], label: str, group: str | None, shingles: ShingleStore
) -> list[Row]:
    """The batch's good rows. Their wordings are added to `shingles`."""
    texts = read_texts(batch, text)
    (hashes, lengths), stable = source_hashes(texts), stable_hashes(texts)
    for row in np.flatnonzero(lengths == 0).tolist():  # empty texts are not each other's duplicates
        hashes[row] = stable[row] = _hash(batch.block.line(row))
    lineage = read_lineage(batch, hashes)
    labels = batch.convert(as_labelling, batch.column(label), None)
    groups = (
        batch.convert(as_key, batch.required_columns([group], "--group")[0], None) if group else [None] * batch.size
    )
    shingles.extend(read_wordings(batch.good(texts)))
    return batch.good(list(map(Row, *(values.tolist() for values in lineage), labels, groups, stable.tolist())))


def _hash(data: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest())


def _lineage(rows: list[Row]) -> Lineage:
    hashes = np.array([row.source for row in rows], np.uint64)
    originals, followers = np.array([row.original for row in rows]), np.array([row.follower for row in rows])
    return linked([Lineage(hashes, originals, followers)])


def _rank(seed: int, key: int | str) -> int:
    return _hash(ascii((seed, key)).encode())


def by_hash(rows: list[Row], shingled: Shingled, shares: Sequence[float], seed: int, notify: Notify) -> Ids:
    """A row's part follows from its group, or else its source text, whatever other texts there are."""
    lineage = _lineage(rows)
    stable = {row.source: row.stable_hash for row in rows if row.original}
    keys = [row.group or stable.get(source, source) for row, source in zip(rows, lineage.hashes.tolist(), strict=True)]
    parts = np.searchsorted(np.cumsum(shares)[:-1], [_rank(seed, key) / 2**64 for key in keys], side="right")
    sources = join_near_duplicates(lineage, shingled).tolist()
    if torn := len(set(zip(sources, parts.tolist(), strict=True))) - len(set(sources)):
        notify(f"{torn:,} texts are on two sides, near-duplicates included; without --hash they stay together")
    return parts


def stratified(
    rows: list[Row], shingled: Shingled, shares: Sequence[float], seed: int, case: LabelCase, notify: Notify
) -> Ids:
    """Goes through the clusters label by label, and gives each to the part that is furthest behind."""
    sources = join_near_duplicates(_lineage(rows), shingled).tolist()
    keys, cluster_of_row = np.unique(_clusters(rows, sources), return_inverse=True)
    label_set, labellings = LabelSet(), [row.label for row in rows]
    label_set.add(count_spellings(labellings), case, notify)
    label_set.sort()
    strata = np.full(len(keys), np.iinfo(np.int64).max)
    np.minimum.at(strata, cluster_of_row, label_set.number(labellings).strata())
    sizes = np.maximum(np.bincount(cluster_of_row, [row.original for row in rows]), 1)
    ranks = np.array([_rank(seed, key) for key in keys.tolist()], np.uint64)
    stratum_ranks = np.array([_rank(seed, stratum) for stratum in strata.tolist()], np.uint64)

    parts, behind = np.empty(len(keys), np.int64), [0.0] * len(shares)
    order = np.lexsort((ranks, -sizes, stratum_ranks))
    for cluster, size in zip(order.tolist(), sizes[order].tolist(), strict=True):
        behind = [lag + share * size for lag, share in zip(behind, shares, strict=True)]
        parts[cluster] = part = behind.index(max(behind))
        behind[part] -= size
    if len(set(parts.tolist())) < len(shares):
        raise DataError(f"a part would be empty: there are only {len(keys):,} distinct texts or groups to deal out")
    return parts[cluster_of_row]


def _clusters(rows: list[Row], sources: list[int]) -> NDArray[np.uint64]:
    """For each row, the least source hash among all rows that a shared source or group ties it to."""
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
