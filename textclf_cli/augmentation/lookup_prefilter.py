"""Rules out, with no Python loop, the many words that a thesaurus has nothing to say about."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from textclf_cli.augmentation.span_hash_kernel import span_hashes
from textclf_cli.augmentation.words import Indexes, Words, cut
from textclf_cli.core.csr import offsets

SEEN_BITS, WANTED_BITS = 19, 22


class LookupPrefilter:
    """A Bloom filter with one hash, filled as new words are met.

    It passes the lower-case words or phrases that `wanted` lists for their first word, and by chance a few others.
    """

    def __init__(self, wanted: Callable[[str], Iterable[str]]) -> None:
        self.wanted = wanted
        self.seen = np.zeros(1 << SEEN_BITS, np.uint64)  # first words; one that was pushed out is learned again
        self.wanted_bits = np.zeros(1 << WANTED_BITS, bool)

    def passes(self, words: Words, firsts: Indexes, length: int) -> NDArray[np.bool_]:
        """Whether the run of `length` words from each of `firsts` may be a wanted one."""
        starts, ends = words.starts.take(firsts, mode="clip"), words.ends.take(firsts, mode="clip")
        hashes = span_hashes(words.lowered, starts, ends)
        new = np.flatnonzero(self.seen[_slots(hashes, SEEN_BITS)] != hashes)
        self._learn(set(cut(words.lowered, starts[new], ends[new])), hashes[new])
        if length > 1:
            hashes = span_hashes(words.lowered, starts, words.ends.take(firsts + length - 1, mode="clip"))
        return self.wanted_bits[_slots(hashes, WANTED_BITS)]

    def _learn(self, words: set[str], hashes: NDArray[np.uint64]) -> None:
        wanted = [phrase for word in words for phrase in self.wanted(word)]
        bounds = offsets([len(phrase) for phrase in wanted])
        self.wanted_bits[_slots(span_hashes("".join(wanted), bounds[:-1], bounds[1:]), WANTED_BITS)] = True
        self.seen[_slots(hashes, SEEN_BITS)] = hashes  # last, so that no thread sees a half-learned word


def _slots(hashes: NDArray[np.uint64], bits: int) -> Indexes:
    return (hashes >> np.uint64(64 - bits)).view(np.int64)
