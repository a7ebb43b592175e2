# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""Feature hashing: turns a text into 32-bit keys. A word's key is odd, every other key is even, and 0 is no key.

Saved models depend on every rule and constant here.
"""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, bint
from cython.cimports.libc.stdint import int32_t, int64_t, uint32_t, uint64_t
from cython.cimports.libc.stdlib import free
from cython.cimports.libc.string import memcpy
from cython.cimports.textclf_cli.machine import wide_void
from cython.cimports.textclf_cli.simd import whole_vectors
from cython.cimports.textclf_cli.text.char_ngrams_kernel import write_char_ngrams
from cython.cimports.textclf_cli.text.features_kernel import MAX_NGRAM_LETTERS, MAX_SUBWORDS
from cython.cimports.textclf_cli.text.hashing import chain, even_key, mix, text_start, word_key
from cython.cimports.textclf_cli.text.key_list_kernel import KeyList
from cython.cimports.textclf_cli.text.scanner_kernel import Scanner, allocate

from textclf_cli.text import alphabet

UNSPACED = cython.declare(uint32_t, alphabet.UNSPACED)

OPENING = cython.declare(uint64_t, 0x8EBC6AF09C88C6E3)
CATEGORY = cython.declare(uint64_t, 0x1D8E4E27C47D124F)
LENGTH = cython.declare(uint64_t, 0xE7037ED1A0B428DB)
FREQUENCY = cython.declare(uint64_t, 0x4D5A2DA51DE1AA47)
OPENING_TOKENS = cython.declare(Py_ssize_t, 5)
HUGE_TEXT = cython.declare(Py_ssize_t, 1 << 22)
SPARE = cython.declare(Py_ssize_t, 16)  # places at the end of each array, which vectorised loops run on into


@cython.cfunc
def max_tokens(scanner: Scanner) -> Py_ssize_t:
    """A bound on the tokens of any one text. Its length will do, but for a huge text that would ask for gigabytes."""
    if scanner.longest <= HUGE_TEXT:
        return scanner.longest
    most: Py_ssize_t = HUGE_TEXT
    index: Py_ssize_t
    for index in range(scanner.texts):
        if scanner.sources[index].length > HUGE_TEXT:
            scanner.scan(index)
            most = max(most, scanner.count)
    return most


@cython.final
@cython.cclass
class Features:
    """Extracts the features that a FeatureSpec asks for, from one text of a batch at a time. See the .pxd file."""

    def __init__(self, scanner: Scanner, spec: Any, stop_keys: Any, categories: Scanner | None, traced: bint) -> None:
        self.scanner, self.categories, self.stop_keys, self.traced = scanner, categories, stop_keys, traced
        self.order, self.counted, self.positional = spec.ngrams, spec.counted, spec.positional
        self.char_ngrams, self.length, self.frequency = spec.char_ngrams, spec.length, spec.frequency
        self.sublinear = spec.sublinear and not spec.counted
        if not 1 <= self.order <= 8 or (categories is not None and categories.texts != scanner.texts):
            raise AssertionError("the spec does not fit the scratch space")
        tokens: Py_ssize_t = max_tokens(scanner)
        self.list = KeyList(
            self.order * tokens + (0 if categories is None else categories.longest), self.counted, traced
        )
        self.keys, self.repeats = self.list.keys, self.list.repeats
        self.firsts, self.lasts = self.list.firsts, self.list.lasts
        size: Py_ssize_t = tokens + SPARE
        self.sequence = cython.cast(cython.pointer[uint64_t], allocate(5 * size, 8))
        self.grams[0], self.grams[1] = self.sequence + size, self.sequence + 2 * size
        self.hashes = self.sequence + 3 * size + 1
        self.new_keys = cython.cast(cython.pointer[uint32_t], self.sequence + 4 * size)
        self.places = cython.cast(cython.pointer[int32_t], self.new_keys + size)

    def __dealloc__(self) -> None:
        free(self.sequence)

    def extract(self, index: Py_ssize_t) -> cython.void:
        """Puts the keys of a text in `keys`."""
        self.scanner.scan(index)
        self.extract_scanned(index)

    def extract_scanned(self, index: Py_ssize_t) -> cython.void:
        """As `extract`, for the text that the scanner has just scanned."""
        tokens: Py_ssize_t = self.scanner.count
        categories: Py_ssize_t = 0
        if self.categories is not None:
            self.categories.scan(index)
            categories = self.categories.count
        self.list.clear(self.order * tokens + categories)
        self._add_words()
        self._add_ngrams()
        if self.positional:
            self._add_positional()
        self.first_category = self.list.count
        key: uint32_t = 0
        at: Py_ssize_t
        for at in range(categories):
            key = even_key(chain(CATEGORY, mix(self.categories.hashes[at])))
            self.list.add(cython.address(key), 1, -1 - at, 0)
        self.informative = self.list.count
        if self.length:
            key = bucket_key(LENGTH, tokens * tokens)  # two buckets for each doubling
            self.list.add(cython.address(key), 1, tokens, 0)
        self.count = self.list.count

    def _add_words(self) -> cython.void:
        """Fills `hashes`, and adds the key of each token but the stop words."""
        tokens: Py_ssize_t = self.scanner.count
        hash_words(self.scanner.hashes, tokens, self.scanner.unknown, self.hashes, self.new_keys)
        token: Py_ssize_t
        if self.stop_keys.shape[0]:
            for token in range(tokens):
                if self._is_stop_word(self.new_keys[token]):
                    self.new_keys[token] = self.hashes[token] = 0
        self.first_repeat = self.list.add_words(self.new_keys, tokens, self.sublinear)
        self.words = self.list.count

    def _add_ngrams(self) -> cython.void:
        """Adds the n-grams of 2 to `order` tokens. They pass over stop words, and end at `<unk>`."""
        sequence: cython.pointer[uint64_t] = self.hashes - 1
        length: Py_ssize_t = self.scanner.count + 1
        at: Py_ssize_t
        if self.stop_keys.shape[0] or self.traced:
            sequence, length = self.sequence, 1
            self.places[0] = 0
            for at in range(self.scanner.count):
                sequence[length], self.places[length] = self.hashes[at], at
                length += (self.hashes[at] != 0) | (self.scanner.hashes[at] == self.scanner.unknown)
        sequence[0] = text_start() if self.positional else 0
        shorter: cython.pointer[uint64_t] = sequence
        span: Py_ssize_t
        for span in range(1, min(self.order, length)):
            lengthen(shorter, sequence + span, length - span, self.grams[span & 1], self.new_keys)
            self.list.add(self.new_keys, length - span, 0, span)
            shorter = self.grams[span & 1]
        if self.traced:
            for at in range(self.words, self.list.count):
                self.firsts[at], self.lasts[at] = self.places[self.firsts[at]], self.places[self.lasts[at]]

    def _add_positional(self) -> cython.void:
        """Adds the opening words once more and, beside bigrams, trigrams within scripts that have no spaces."""
        tokens: Py_ssize_t = self.scanner.count
        token: Py_ssize_t
        for token in range(OPENING_TOKENS):
            self.new_keys[token] = even_key(chain(OPENING, self.hashes[token])) * (self.hashes[token] != 0)
        self.list.add(self.new_keys, min(tokens, OPENING_TOKENS), 0, 0)
        if self.order != 2 or tokens < 3 or not self.scanner.unspaced:
            return
        unspaced: cython.pointer[uint64_t] = self.sequence
        for token in range(tokens):
            unspaced[token] = self.hashes[token] * (self.scanner.letters[self.scanner.ends[token] - 1] & UNSPACED != 0)
        lengthen(unspaced, unspaced + 1, tokens - 1, self.grams[0], self.new_keys)
        lengthen(self.grams[0], unspaced + 2, tokens - 2, self.grams[1], self.new_keys)
        self.list.add(self.new_keys, tokens - 2, 0, 2)

    def _is_stop_word(self, key: uint32_t) -> bint:
        """A branchless binary search."""
        low: Py_ssize_t = 0
        size: Py_ssize_t = self.stop_keys.shape[0]
        while size > 1:
            low += size // 2 * (self.stop_keys[low + size // 2] <= key)
            size -= size // 2
        return self.stop_keys[low] == key

    def extract_subwords(
        self, word: Py_ssize_t, occurrences: Py_ssize_t, subwords: cython.pointer[uint32_t]
    ) -> Py_ssize_t:
        """Puts in `subwords` the keys that the word at `keys[word]` brings along, and returns their number.

        They are the bucket of its occurrences in the training data, and its character 2- to 5-grams.
        """
        if self.frequency:
            subwords[0] = bucket_key(FREQUENCY, occurrences)
        self.common_subwords = self.frequency
        if not self.char_ngrams:
            return self.frequency
        start: Py_ssize_t = self.scanner.start(self.firsts[word])
        length: Py_ssize_t = min(self.scanner.ends[self.firsts[word]] - start, MAX_NGRAM_LETTERS)
        self.common_subwords += length + 1
        return self.frequency + write_char_ngrams(self.scanner.letters + start, length, subwords + self.frequency)

    def max_keys(self) -> int:
        """An upper bound on the number of keys in the whole batch."""
        most: Py_ssize_t = (self.order + 1) * self.scanner.characters + (OPENING_TOKENS + 1) * self.scanner.texts
        return most + 1 + (0 if self.categories is None else self.categories.characters)

    def all_keys(self) -> tuple[Any, Any]:
        """The number of keys of each text, and all the keys end to end."""
        sizes, keys = np.empty(self.scanner.texts, np.int64), np.empty(self.max_keys(), np.uint32)
        size_view: int64_t[::1] = sizes
        key_view: uint32_t[::1] = keys
        total: Py_ssize_t = 0
        index: Py_ssize_t
        with cython.nogil:
            for index in range(self.scanner.texts):
                self.extract(index)
                memcpy(cython.address(key_view[total]), self.keys, self.count * 4)
                size_view[index] = self.count
                total += self.count
        return sizes, keys[:total].copy()

    def all_subwords(self, texts: int64_t[::1], words: int64_t[::1], occurrences: int32_t[::1]) -> tuple[Any, Any]:
        """As `all_keys`, for the subwords of key `words[i]` of text `texts[i]`, in text order."""
        sizes = np.empty(texts.shape[0], np.int64)
        keys = np.empty(texts.shape[0] * MAX_SUBWORDS + 1, np.uint32)
        size_view: int64_t[::1] = sizes
        key_view: uint32_t[::1] = keys
        total: Py_ssize_t = 0
        at: Py_ssize_t
        with cython.nogil:
            for at in range(texts.shape[0]):
                if at == 0 or texts[at] != texts[at - 1]:
                    self.extract(texts[at])
                size_view[at] = self.extract_subwords(words[at], occurrences[at], cython.address(key_view[total]))
                total += size_view[at]
        return sizes, keys[:total].copy()


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def hash_words(
    raw: cython.pointer[uint64_t],
    count: Py_ssize_t,
    unknown: uint64_t,
    hashes: cython.pointer[uint64_t],
    keys: cython.pointer[uint32_t],
) -> wide_void:
    """Writes the mixed hash and the key of each token. Both are 0 for `<unk>`."""
    at: Py_ssize_t
    for at in range(whole_vectors(count)):
        if_known: uint64_t = -cython.cast(uint64_t, raw[at] != unknown)  # all ones, or 0
        value: uint64_t = mix(raw[at]) & if_known
        hashes[at], keys[at] = value, word_key(value) & if_known


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def lengthen(
    grams: cython.pointer[uint64_t],
    nexts: cython.pointer[uint64_t],
    count: Py_ssize_t,
    longer: cython.pointer[uint64_t],
    keys: cython.pointer[uint32_t],
) -> wide_void:
    """Writes the hash and the key of each n-gram with its next token. Both are 0 if either hash is."""
    at: Py_ssize_t
    for at in range(whole_vectors(count)):
        value: uint64_t = chain(grams[at], nexts[at]) & -cython.cast(uint64_t, (grams[at] != 0) & (nexts[at] != 0))
        longer[at], keys[at] = value, even_key(value)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def bucket_key(kind: uint64_t, amount: uint64_t) -> uint32_t:
    """The key of an amount's bucket. There is one bucket for each doubling."""
    while amount > 1:
        kind += 1
        amount >>= 1
    return even_key(mix(mix(kind)))
