# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""fastText's bag of features: finds the rows of a text's words, subwords and word n-grams, and averages them.

Imported models depend on every rule and constant here. Rows are found and added in separate passes, a chunk at a
time, so that their cache misses overlap.
"""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, bint, double, p_float
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t, uint32_t, uint64_t
from cython.cimports.libc.stdlib import free
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.textclf_cli.machine import unlikely
from cython.cimports.textclf_cli.models.fasttext.gather_kernel import BitVector, add_rows
from cython.cimports.textclf_cli.models.fasttext.words_kernel import Dictionary, Word, Words, fnv_step
from cython.cimports.textclf_cli.text.scanner_kernel import allocate

FNV_START = cython.declare(uint32_t, 2166136261)
NGRAM_MULTIPLIER = cython.declare(uint64_t, 116049371)
CHUNK = cython.declare(Py_ssize_t, 1024)


@cython.final
@cython.cclass
class Table:
    """A model's rows: one for each word, which has its subwords added in, then one for each bucket."""

    dictionary: Dictionary
    rows: cython.const[cython.float][:, ::1]
    first_row: p_float
    word_sizes: cython.const[int32_t][::1]  # how many of fastText's rows each word's is the sum of
    buckets: uint32_t
    reciprocal: uint64_t  # 2**32 // buckets
    minn: Py_ssize_t
    maxn: Py_ssize_t
    word_ngrams: Py_ssize_t
    kept: BitVector  # the buckets that have a row; None if all have

    def __init__(self, settings: Any, word_hashes: Any, word_sizes: Any, rows: Any, kept_buckets: Any) -> None:
        self.dictionary = Dictionary(word_hashes, len(word_sizes))
        self.rows, self.word_sizes = rows, word_sizes
        self.buckets, self.minn = settings.buckets, settings.minn
        self.reciprocal = 2**32 // max(settings.buckets, 1)
        self.maxn = settings.maxn if self.buckets else 0
        self.word_ngrams = settings.word_ngrams if self.buckets else 1
        self.kept = BitVector(kept_buckets, settings.buckets) if settings.pruned else None
        if len(rows):
            self.first_row = cython.cast(p_float, cython.address(self.rows[0, 0]))

    def means(self, texts: list[bytes]) -> tuple[Any, Any, Any, Any]:
        """For each text: the mean of its rows, their number, its number of tokens, and whether `</s>` cut it short."""
        words: Words = Words(self.dictionary, texts)
        bag: Bag = Bag(self, words.longest)
        means = np.empty((len(texts), bag.width), np.float32)
        counts = np.empty((3, len(texts)), np.int64)
        mean_view: cython.float[:, ::1] = means
        count_view: int64_t[:, ::1] = counts
        text: Py_ssize_t
        column: Py_ssize_t
        with cython.nogil:
            for text in range(words.texts):
                words.read(text)
                bag.clear()
                bag.add_text(words)
                share: double = 1.0 / max(bag.size, 1)
                for column in range(bag.width):
                    mean_view[text, column] = bag.sums[column] * share
                count_view[0, text], count_view[1, text], count_view[2, text] = bag.size, words.tokens, words.cut
        return means, counts[0], counts[1], counts[2].astype(bool)

    def subword_sums(self, spellings: list[bytes]) -> tuple[Any, Any]:
        """For each word, the sum of its subwords' rows, and their number."""
        bag: Bag = Bag(self, max(map(len, spellings), default=0))
        sums, sizes = np.empty((len(spellings), bag.width), float), np.empty(len(spellings), np.int32)
        sum_view: double[:, ::1] = sums
        size_view: int32_t[::1] = sizes
        at: Py_ssize_t
        spelling: bytes
        for at, spelling in enumerate(spellings):
            bag.clear()
            bag.add_subwords(spelling, len(spelling))
            bag.flush()
            memcpy(cython.address(sum_view[at, 0]), bag.sums, bag.width * cython.sizeof(double))
            size_view[at] = bag.size
        return sums, sizes

    def attribute(self, texts: list[bytes], directions: double[:, ::1], tokens: Py_ssize_t) -> tuple[Any, Any]:
        """The dot product of each word's and word n-gram's rows with its text's direction.

        `tokens` is the number in all texts. Returns (text, first token, last token) for each, and the products.
        The `</s>` that ends a text has no entry, and its n-grams stop at the last word.
        """
        words: Words = Words(self.dictionary, texts)
        bag: Bag = Bag(self, words.longest)
        longest: Py_ssize_t = max(self.word_ngrams, 1)
        places, products = np.empty((3, tokens * longest), np.int64), np.empty(tokens * longest, float)
        place_view: int64_t[:, ::1] = places
        product_view: double[::1] = products
        total: Py_ssize_t = 0
        text: Py_ssize_t
        first: Py_ssize_t
        last: Py_ssize_t
        with cython.nogil:
            for text in range(words.texts):
                words.read(text)
                for first in range(words.count - 1):
                    state: uint64_t = 0
                    for last in range(first, min(first + longest, words.count)):
                        state = ngram_step(state, words.found[last].fnv)
                        bag.clear()
                        if last == first:
                            bag.add_word(words.found + first)
                        else:
                            bag.buckets[0], bag.bucket_count = state % self.buckets, 1
                        bag.flush()
                        product_view[total] = bag.dot(cython.address(directions[text, 0]))
                        place_view[0, total], place_view[1, total] = text, words.found[first].token
                        place_view[2, total] = words.found[min(last, words.count - 2)].token
                        total += 1
        return places[:, :total], products[:total]


@cython.final
@cython.cclass
class Bag:
    """A running sum of a table's rows. Each thread needs its own. The sums are whole only after `flush`."""

    table: Table
    width: Py_ssize_t
    sums: cython.p_double
    size: int64_t  # how many of fastText's rows are in the sums
    # What waits to be added.
    words: cython.pointer[uint32_t]
    word_count: Py_ssize_t
    buckets: cython.pointer[uint32_t]
    bucket_count: Py_ssize_t
    is_kept: cython.pointer[uint32_t]  # scratch space for pruning
    bracketed: cython.pointer[uint8_t]  # scratch space for <word>

    def __init__(self, table: Table, longest_word: Py_ssize_t) -> None:
        self.table, self.width = table, table.rows.shape[1]
        self.sums = cython.cast(cython.p_double, allocate(self.width, cython.sizeof(double)))
        self.words = cython.cast(cython.pointer[uint32_t], allocate(CHUNK, 4))
        most_buckets: Py_ssize_t = CHUNK + max(table.maxn, table.word_ngrams)
        self.buckets = cython.cast(cython.pointer[uint32_t], allocate(most_buckets, 4))
        self.is_kept = cython.cast(cython.pointer[uint32_t], allocate(most_buckets, 4))
        self.bracketed = cython.cast(cython.pointer[uint8_t], allocate(longest_word + 3, 1))

    def __dealloc__(self) -> None:
        free(self.sums)
        free(self.words)
        free(self.buckets)
        free(self.is_kept)
        free(self.bracketed)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def clear(self) -> cython.void:
        memset(self.sums, 0, self.width * cython.sizeof(double))
        self.size = 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def add_text(self, words: Words) -> cython.void:
        found: cython.pointer[Word] = words.found
        count: Py_ssize_t = words.count
        first: Py_ssize_t
        for first in range(count - 1):
            self.add_word(found + first)
        if found[count - 1].row >= 0:  # `</s>` has no subwords to stand in for it
            self.add_word(found + count - 1)
        if self.table.word_ngrams > 1:
            self._add_word_ngrams(found, count)
        self.flush()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _add_word_ngrams(self, words: cython.pointer[Word], count: Py_ssize_t) -> cython.void:
        longest: Py_ssize_t = self.table.word_ngrams
        modulus: uint64_t = self.table.buckets
        buckets: cython.pointer[uint32_t] = self.buckets
        waiting: Py_ssize_t = self.bucket_count
        first: Py_ssize_t
        last: Py_ssize_t
        for first in range(count - 1):
            state: uint64_t = ngram_step(0, words[first].fnv)
            for last in range(first + 1, min(first + longest, count)):
                state = ngram_step(state, words[last].fnv)
                buckets[waiting] = state % modulus
                waiting += 1
            waiting = self._make_room(waiting)
        self.bucket_count = waiting

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def add_word(self, word: cython.pointer[Word]) -> cython.void:
        if word.row >= 0:
            self.words[self.word_count] = word.row
            self.word_count += 1
            if unlikely(self.word_count == CHUNK):
                self.flush()
        elif self.table.maxn:
            self.add_subwords(word.start, word.length)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _make_room(self, waiting: Py_ssize_t) -> Py_ssize_t:
        """Flushes if a chunk of buckets waits, and returns how many wait then."""
        if unlikely(waiting >= CHUNK):
            self.bucket_count = waiting
            self.flush()
            return 0
        return waiting

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def add_subwords(self, spelling: cython.pointer[cython.const[uint8_t]], length: Py_ssize_t) -> cython.void:
        """Adds the n-grams of `minn` to `maxn` characters of <word>, except a lone bracket."""
        text: cython.pointer[uint8_t] = self.bracketed
        end: Py_ssize_t = length + 2
        text[0], text[end - 1], text[end] = ord("<"), ord(">"), 0
        memcpy(text + 1, spelling, length)
        minn: Py_ssize_t = self.table.minn
        maxn: Py_ssize_t = self.table.maxn
        modulus: uint32_t = self.table.buckets
        reciprocal: uint64_t = self.table.reciprocal
        buckets: cython.pointer[uint32_t] = self.buckets
        waiting: Py_ssize_t = self.bucket_count
        start: Py_ssize_t
        characters: Py_ssize_t
        for start in range(end - 1):
            if continues_character(text[start]):
                continue
            state: uint32_t = FNV_START
            at: Py_ssize_t = start
            for characters in range(1, maxn + 1):
                state = fnv_step(state, text[at])
                at += 1
                while continues_character(text[at]):
                    state = fnv_step(state, text[at])
                    at += 1
                if characters >= minn and (start > 0 or characters > 1):
                    buckets[waiting] = remainder(state, modulus, reciprocal)
                    waiting += 1
                if at == end:
                    break
            waiting = self._make_room(waiting)
        self.bucket_count = waiting

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def flush(self) -> cython.void:
        if self.table.kept is not None:
            self.bucket_count = self.table.kept.keep_ranks(self.buckets, self.bucket_count, self.is_kept)
        bucket_rows: p_float = self.table.first_row + self.table.word_sizes.shape[0] * self.width
        add_rows(self.table.first_row, self.width, self.words, self.word_count, self.sums)
        add_rows(bucket_rows, self.width, self.buckets, self.bucket_count, self.sums)
        size: int64_t = self.bucket_count
        at: Py_ssize_t
        for at in range(self.word_count):
            size += self.table.word_sizes[self.words[at]]
        self.size += size
        self.word_count = self.bucket_count = 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def dot(self, direction: cython.p_double) -> double:
        total: double = 0
        column: Py_ssize_t
        for column in range(self.width):
            total += self.sums[column] * direction[column]
        return total


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def ngram_step(state: uint64_t, fnv: uint32_t) -> uint64_t:
    """fastText keeps a word's hash as a signed number, so it is sign-extended."""
    return state * NGRAM_MULTIPLIER + cython.cast(uint64_t, cython.cast(int32_t, fnv))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def remainder(value: uint32_t, modulus: uint32_t, reciprocal: uint64_t) -> uint32_t:
    """`value % modulus` by Barrett reduction, which needs no division. Its quotient is at most one too low."""
    rest: uint32_t = value - (value * reciprocal >> 32) * modulus
    return min(rest, rest - modulus)  # the second wraps round unless it is the answer


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def continues_character(byte: uint8_t) -> bint:
    return byte & 0xC0 == 0x80
