# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""Sums the rows of words' subwords, and remembers the sums. See the .pxd file.

An unseen word takes about 25 look-ups, and most unseen words come again. A word is always summed by itself and
recognised by its whole spelling, so a text's scores are the same to the last bit whatever texts came before it.

A batch borrows a cache from the table and gives it back, so a service's memory does not grow with its threads.
"""

import cython
from cython import Py_ssize_t, bint, p_float
from cython.cimports.libc.stdint import int8_t, uint16_t, uint32_t
from cython.cimports.libc.stdlib import free
from cython.cimports.libc.string import memcmp, memset
from cython.cimports.textclf_cli.machine import prefetch, wide_void
from cython.cimports.textclf_cli.models.linear.subwords_kernel import LONGEST_CACHED, WORDS_AT_ONCE, Summary
from cython.cimports.textclf_cli.models.linear.table_kernel import LANES, Found, Table, count_known, rest_of
from cython.cimports.textclf_cli.text.features_kernel import MAX_SUBWORDS, Features
from cython.cimports.textclf_cli.text.scanner_kernel import Scanner, allocate

from textclf_cli.models.linear.table_kernel import zeroed_memory
from textclf_cli.text import alphabet

CODE = cython.declare(uint32_t, alphabet.CODE)
CACHE_BITS = cython.declare(cython.int, 15)  # 2 MB
WORTH_A_CACHE = cython.declare(Py_ssize_t, 10_000)  # characters in a batch


@cython.final
@cython.auto_pickle(False)
@cython.cclass
class Subwords:
    """The subwords of the text that `features` extracted last. A word is named by its place among that text's keys."""

    def __init__(self, table: Table, features: Features) -> None:
        self.table, self.features = table, features
        size: Py_ssize_t = WORDS_AT_ONCE * MAX_SUBWORDS + LANES
        self.keys = cython.cast(cython.pointer[uint32_t], allocate(3 * size, 4))
        self.found = Found(self.keys + size, self.keys + 2 * size)
        if table.spare_caches:  # the GIL is held from here to the `pop`
            self.cache_owner = table.spare_caches.pop()
        elif table.narrow and features.scanner.characters >= WORTH_A_CACHE:
            self.cache_owner = zeroed_memory(cython.sizeof(Summary) << CACHE_BITS)
        if self.cache_owner is not None:
            memory: int8_t[::1] = self.cache_owner
            self.cache = cython.cast(cython.pointer[Summary], cython.address(memory[0]))

    def __del__(self) -> None:
        if self.cache_owner is not None:
            self.table.spare_caches.append(self.cache_owner)

    def __dealloc__(self) -> None:
        free(self.keys)

    def summarise(self, words: cython.pointer[uint32_t], count: Py_ssize_t, sums: p_float) -> cython.void:
        """Fills `summaries` for at most WORDS_AT_ONCE words. Unless the table is narrow, the weights go to `sums`."""
        missing = cython.declare(Py_ssize_t[WORDS_AT_ONCE])
        misses: Py_ssize_t = 0
        at: Py_ssize_t
        if self.cache:
            for at in range(count):
                prefetch(self._entry(words[at]))
                spell(self.features.scanner, self.features.firsts[words[at]], self.summaries[at].spelling)
        for at in range(count):
            if self.cache and is_same_word(cython.address(self.summaries[at]), self._entry(words[at])):
                self.summaries[at] = self._entry(words[at])[0]
            else:
                missing[misses] = at
                misses += 1
        if misses:
            self._compute(words, missing, misses, sums)

    def find(self, word: Py_ssize_t) -> Py_ssize_t:
        """Puts the rows of one word's subwords in `found`, and counts them."""
        count: Py_ssize_t = self.features.extract_subwords(word, 0, self.keys)
        self.table.find(self.keys, count, self.found)
        return count

    def _entry(self, word: Py_ssize_t) -> cython.pointer[Summary]:
        return self.cache + (self.features.keys[word] >> 32 - CACHE_BITS)

    def _compute(
        self, words: cython.pointer[uint32_t], places: cython.pointer[Py_ssize_t], count: Py_ssize_t, sums: p_float
    ) -> cython.void:
        """`summarise`, for the words at some places, which are not in the cache."""
        starts = cython.declare(Py_ssize_t[WORDS_AT_ONCE])
        commons = cython.declare(Py_ssize_t[WORDS_AT_ONCE])
        sizes = cython.declare(Py_ssize_t[WORDS_AT_ONCE])
        total: Py_ssize_t = 0
        at: Py_ssize_t
        for at in range(count):
            sizes[at] = self.features.extract_subwords(words[places[at]], 0, self.keys + total)
            starts[at], commons[at] = total, self.features.common_subwords
            total += sizes[at]
        self.table.find(self.keys, total, self.found)
        if not self.table.narrow:
            self.table.add(self.found, total, sums)
        for at in range(count):
            summary: cython.pointer[Summary] = cython.address(self.summaries[places[at]])
            own: Found = rest_of(self.found, starts[at])
            size: Py_ssize_t = sizes[at]
            memset(summary.sums, 0, cython.sizeof(summary.sums))
            summary.squared_norm = self.table.squared_norm(own, size)
            summary.known = count_known(own, commons[at], size)
            summary.familiarity, summary.has_digits = 0, False
            token: Py_ssize_t = self.features.firsts[words[places[at]]]
            if summary.known > 1 and self.features.scanner.is_word(token):  # one n-gram alone may be a hash collision
                summary.familiarity = cython.cast(cython.float, summary.known) / (size - commons[at])
                summary.has_digits = self.features.scanner.digits(token) > 0
            if self.table.narrow:
                self.table.add(own, size, summary.sums)
            if self.cache:
                self._entry(words[places[at]])[0] = summary[0]


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def spell(scanner: Scanner, token: Py_ssize_t, spelling: cython.pointer[uint16_t]) -> wide_void:
    """Writes a token's spelling. It starts with 0 if the token is too long, or has a letter that needs over 16 bits."""
    start: Py_ssize_t = scanner.start(token)
    length: uint32_t = scanner.ends[token] - start
    letters: cython.pointer[uint32_t] = scanner.letters + start
    code_bits: uint32_t = CODE
    every: uint32_t = 0
    at: uint32_t
    for at in range(LONGEST_CACHED):
        letter: uint32_t = ((letters[at] & code_bits) + 1) & -cython.cast(uint32_t, at < length)
        spelling[at] = letter
        every |= letter
    if length > LONGEST_CACHED or every >> 16:
        spelling[0] = 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def is_same_word(one: cython.pointer[Summary], other: cython.pointer[Summary]) -> bint:
    return one.spelling[0] != 0 and memcmp(one.spelling, other.spelling, 2 * LONGEST_CACHED) == 0
