"""Finds the texts that are nearly the same, so that they count as one source.

Two steps join texts. The first joins those with the same wording (see shingles.py), however short, or the same but
for a name, a signature or a footer (see footers.py). The second joins longer ones that share much of it, by MinHash.
There each text joins a leader that it is itself like, so no chain joins unlike texts. Time is linear but for sorting,
and the order of the rows has no part in the result.

What very many texts share is no sign of one source: it is a signature, a disclaimer or a template, and new
traffic will have it too. Both steps pass over it.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Rows
from textclf_cli.core.spill import SpillArray
from textclf_cli.data import minhash_kernel
from textclf_cli.data.footers import without_footers
from textclf_cli.data.inputs import source_hashes
from textclf_cli.data.shingle_store import DEFAULT_ROOM, TEXTS_AT_ONCE, Hashes, Shingled, ShingleStore, most_sharing
from textclf_cli.data.shingles import read_wordings
from textclf_cli.data.sources import Lineage
from textclf_cli.data.text_store import ROWS_AT_ONCE
from textclf_cli.io.fields import Text

# More than these are always "very many".
MOST_WITH_A_WORDING = 50
MOST_WITH_A_SHINGLE = 20

MEMORY_PARTS = 24  # under --memory, the room for shingles is one of so many parts


def join_near_duplicates(lineage: Lineage, texts: Shingled) -> Hashes:
    """Each row's source: the hash of its leader. A text with no near-duplicate keeps its own hash.

    Augmented copies go where their source goes. If it is absent, one copy stands for it.
    """
    copies = np.flatnonzero(~lineage.originals)
    preferred = np.concatenate([np.flatnonzero(lineage.originals), copies[np.argsort(texts.wordings[copies])]])
    hashes, firsts, places = np.unique(lineage.hashes[preferred], return_index=True, return_inverse=True)
    leaders = _leaders(texts.take(preferred[firsts]))
    sources = np.empty(len(preferred), np.uint64)
    sources[preferred] = hashes[leaders[places]]
    return sources


def sources_of(*collections: Sequence[Text], room: int = DEFAULT_ROOM) -> list[Hashes]:
    """For each collection, its texts' sources. Near-duplicates have the same one, across collections too."""
    sources = sources_of_originals(*read_collections(collections, room))
    return np.split(sources, np.cumsum([len(texts) for texts in collections])[:-1])


def read_collections(collections: Sequence[Sequence[Text]], room: int) -> tuple[Hashes, Shingled]:
    """The hashes and the shingles of all the texts, end to end."""
    store, parts = ShingleStore(room), [np.zeros(0, np.uint64)]
    for texts in collections:
        for start in range(0, len(texts), ROWS_AT_ONCE):
            batch = texts[start : start + ROWS_AT_ONCE]
            store.extend(read_wordings(batch))
            parts.append(source_hashes(batch)[0])
    return np.concatenate(parts), store.finish()


def sources_of_originals(hashes: Hashes, texts: Shingled) -> Hashes:
    """`join_near_duplicates` for texts of which none is an augmented copy."""
    lineage = Lineage(hashes, originals=np.ones(len(hashes), bool), followers=np.zeros(len(hashes), bool))
    return join_near_duplicates(lineage, texts)


def _leaders(texts: Shingled) -> Rows:
    """For each of these distinct texts, the text that leads it, which may be itself."""
    count = len(texts.wordings)
    wordings, firsts, places, variants = np.unique(
        texts.wordings, return_index=True, return_inverse=True, return_counts=True
    )
    kept, same_core = _shortest_with_each_core(texts.take(firsts))
    worded = texts.take(firsts := firsts[kept])
    shortest_first = np.argsort(worded.ends - worded.starts, kind="stable")
    _, shortest, groups = np.unique(without_footers(worded)[shortest_first], return_index=True, return_inverse=True)
    bare = firsts[shortest_first[shortest]]
    leaders = np.empty(len(firsts), np.int64)
    leaders[shortest_first] = bare[_minhash_leaders(texts.take(bare))][groups]
    stays_alone = (wordings == 0) | (variants > most_sharing(count, MOST_WITH_A_WORDING))
    return np.where(stays_alone[places], np.arange(count), leaders[same_core[places]])


def _shortest_with_each_core(texts: Shingled) -> tuple[Rows, Rows]:
    """Of these distinct wordings, the one that stands for each core; and for each wording, its place among those."""
    _, groups, sizes = np.unique(texts.cores, return_inverse=True, return_counts=True)
    keys = np.where(sizes[groups] > most_sharing(len(groups), MOST_WITH_A_WORDING), texts.wordings, texts.cores)
    shortest_first = np.argsort(texts.ends - texts.starts, kind="stable")
    kept = np.sort(shortest_first[np.unique(keys[shortest_first], return_index=True)[1]])
    by_key = np.argsort(keys[kept])
    return kept, by_key[np.searchsorted(keys[kept], keys, sorter=by_key)]


def _minhash_leaders(texts: Shingled) -> Rows:
    """For each text, the one that leads it by MinHash.

    The shortest texts go first, so that a message leads the replies that quote it.
    """
    count = len(texts.wordings)
    stored_order = np.argsort(texts.starts)
    signature_spill, sizes = _signatures(texts.take(stored_order))
    signatures = signature_spill.values.reshape(count, minhash_kernel.SIGNATURE_SIZE)
    lengths = texts.ends - texts.starts
    # Until the end, a text is known by its place in `stored_order`.
    turns = np.argsort(stored_order)[np.argsort(lengths, kind="stable")]
    common = lengths[stored_order] - sizes  # the shingles that its signature leaves out
    table = np.full(_power_of_two(4 * count), -1, np.int32)
    followed = np.arange(count)
    for start in range(0, count, TEXTS_AT_ONCE):
        part = turns[start : start + TEXTS_AT_ONCE]
        minhash_kernel.follow_leaders(part, signatures, sizes, common, table, followed)
        signature_spill.release()
    leaders = np.empty(count, np.int64)
    leaders[stored_order] = stored_order[followed]
    return leaders


def _signatures(texts: Shingled) -> tuple[SpillArray, NDArray[np.int32]]:
    """The MinHash signature of each text's rare shingles, and their number."""
    count, spill = len(texts.wordings), texts.spill
    parts = [slice(start, start + TEXTS_AT_ONCE) for start in range(0, count, TEXTS_AT_ONCE)]
    counts = np.zeros(_power_of_two(int((texts.ends - texts.starts).sum()) // 4), np.uint8)
    for part in parts:
        minhash_kernel.count_shingles(spill.values, texts.starts[part], texts.ends[part], counts)
        spill.release()

    most_count = most_sharing(count, MOST_WITH_A_SHINGLE)
    signatures, sizes = SpillArray(np.uint32, spill.room), np.empty(count, np.int32)
    for part in parts:
        signed = np.empty((len(sizes[part]), minhash_kernel.SIGNATURE_SIZE), np.uint32)
        minhash_kernel.sign(spill.values, texts.starts[part], texts.ends[part], counts, most_count, signed, sizes[part])
        signatures.append(signed)
        spill.release()
    return signatures.finish(), sizes


def _power_of_two(least: int) -> int:
    """The size of a hashed table. A roomy one costs little for small data."""
    return 1 << max(least.bit_length(), 18)
