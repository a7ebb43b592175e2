"""Hashes a text into 32-bit feature keys. A word's key is odd, every other key is even, and 0 is no key.

Saved models depend on every rule and constant here.
"""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, bint
from cython.cimports.libc.stdint import int64_t, uint32_t, uint64_t
from cython.cimports.libc.stdlib import free
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.textclf_cli.machine import unlikely
from cython.cimports.textclf_cli.text.features_kernel import (
    LONGEST_SPELLING,
    MOST_SPELLING_KEYS,
    SPELLING_WITH_EDGES,
)
from cython.cimports.textclf_cli.text.scanner_kernel import Scanner, allocate

from textclf_cli.text import alphabet

CODE = cython.declare(uint32_t, alphabet.CODE)
UNSPACED = cython.declare(uint32_t, alphabet.UNSPACED)

MIXER = cython.declare(uint64_t, 0xD6E8FEB86659FD93)
CHAINER = cython.declare(uint64_t, 0xA0761D6478BD642F)
TEXT_START = cython.declare(uint64_t, 0x2545F4914F6CDD1D)
OPENING = cython.declare(uint64_t, 0x8EBC6AF09C88C6E3)
SPELLING = cython.declare(uint64_t, 0x589965CC75374CC3)
OPENING_TOKENS = cython.declare(Py_ssize_t, 5)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def mix(value: uint64_t) -> uint64_t:
    value = (value ^ value >> 32) * MIXER
    return value ^ value >> 32


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def chain(first: uint64_t, second: uint64_t) -> uint64_t:
    return first * CHAINER + second


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def even_key(value: uint64_t) -> uint32_t:
    return cython.cast(uint32_t, value >> 33 << 1)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def is_new(seen: cython.pointer[uint32_t], mask: uint32_t, key: uint32_t) -> bint:
    """Adds a key to an open-addressing set that is sparse enough for the loop to be rare."""
    slot: uint32_t = key >> 1 & mask
    while unlikely(cython.cast(uint64_t, seen[slot]) * (seen[slot] ^ key) != 0):  # taken by another key
        slot = slot + 1 & mask
    new: bint = seen[slot] != key
    seen[slot] = key
    return new


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def set_size(tokens: Py_ssize_t) -> Py_ssize_t:
    size: Py_ssize_t = 256
    while size < min(16 * tokens, 4 * tokens + 4096):
        size *= 2
    return size


@cython.final
@cython.cclass
class Features:
    """The distinct features of each text of a batch."""

    def __init__(self, scanner: Scanner) -> None:
        self.scanner = scanner
        self.most_keys = 3 * scanner.longest + OPENING_TOKENS
        self.seen = cython.cast(cython.pointer[uint32_t], allocate(set_size(scanner.longest), 4))
        self.keys = cython.cast(cython.pointer[uint32_t], allocate(self.most_keys, 4))
        self.word_tokens = cython.cast(cython.pointer[uint32_t], allocate(scanner.longest, 4))

    def __dealloc__(self) -> None:
        free(self.seen)
        free(self.keys)
        free(self.word_tokens)

    def extract(self, index: Py_ssize_t) -> cython.void:
        """Words, bigrams, the opening words once more, and trigrams within unspaced scripts."""
        self.scanner.scan(index)
        tokens: Py_ssize_t = self.scanner.count
        hashes: cython.pointer[uint64_t] = self.scanner.hashes
        unknown: uint64_t = self.scanner.unknown
        keys: cython.pointer[uint32_t] = self.keys
        seen: cython.pointer[uint32_t] = self.seen
        mask: uint32_t = set_size(tokens) - 1
        memset(seen, 0, set_size(tokens) * 4)
        count: Py_ssize_t = 0
        token: Py_ssize_t
        for token in range(tokens):
            if unlikely(hashes[token] == unknown):
                hashes[token] = 0  # no feature holds `<unk>`
                continue
            hashes[token] = mix(hashes[token])
            keys[count] = even_key(hashes[token]) | 1
            self.word_tokens[count] = token
            count += is_new(seen, mask, keys[count])
        self.words = count
        previous: uint64_t = TEXT_START
        for token in range(tokens):
            if previous and hashes[token]:
                keys[count] = even_key(chain(previous, hashes[token]))
                count += is_new(seen, mask, keys[count])
            previous = hashes[token]
        for token in range(min(tokens, OPENING_TOKENS)):
            if hashes[token]:
                keys[count] = even_key(chain(OPENING, hashes[token]))
                count += is_new(seen, mask, keys[count])
        run: Py_ssize_t = 0
        for token in range(tokens if self.scanner.unspaced else 0):
            run = run + 1 if self.scanner.letters[self.scanner.ends[token] - 1] & UNSPACED else 0
            if run >= 3:
                keys[count] = even_key(chain(chain(hashes[token - 2], hashes[token - 1]), hashes[token]))
                count += is_new(seen, mask, keys[count])
        self.count = count

    def spell(self, word: Py_ssize_t) -> Py_ssize_t:
        """Puts the character 2- to 5-grams of the word at `keys[word]` in `spelling`, and counts them."""
        start: Py_ssize_t = self.scanner.start(self.word_tokens[word])
        length: Py_ssize_t = min(self.scanner.ends[self.word_tokens[word]] - start, LONGEST_SPELLING) + 2
        codes = cython.declare(uint64_t[SPELLING_WITH_EDGES])
        grams = cython.declare(uint64_t[SPELLING_WITH_EDGES])
        at: Py_ssize_t
        for at in range(length):
            edge: bint = at == 0 or at == length - 1
            codes[at] = mix(SPELLING + (0 if edge else self.scanner.letters[start + at - 1] & CODE))
            grams[at] = chain(SPELLING, codes[at])
        count: Py_ssize_t = 0
        last: Py_ssize_t
        for last in range(1, 5):
            for at in range(length - last):
                grams[at] = chain(grams[at], codes[at + last])
                self.spelling[count] = even_key(grams[at])
                count += 1
        self.pairs = length - 1
        return count

    def all_keys(self) -> tuple[Any, Any]:
        """The number of keys of each text, and all the keys end to end."""
        sizes = np.empty(self.scanner.texts, np.int64)
        keys = np.empty(3 * self.scanner.characters + OPENING_TOKENS * self.scanner.texts + 1, np.uint32)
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

    def all_spellings(self, texts: int64_t[::1], words: int64_t[::1]) -> tuple[Any, Any]:
        """As `all_keys`, for the character n-grams of key `words[i]` of text `texts[i]`, in text order."""
        sizes = np.empty(texts.shape[0], np.int64)
        keys = np.empty(texts.shape[0] * MOST_SPELLING_KEYS + 1, np.uint32)
        size_view: int64_t[::1] = sizes
        key_view: uint32_t[::1] = keys
        total: Py_ssize_t = 0
        at: Py_ssize_t
        with cython.nogil:
            for at in range(texts.shape[0]):
                if at == 0 or texts[at] != texts[at - 1]:
                    self.extract(texts[at])
                size_view[at] = self.spell(words[at])
                memcpy(cython.address(key_view[total]), self.spelling, size_view[at] * 4)
                total += size_view[at]
        return sizes, keys[:total].copy()


def fingerprints(scanner: Scanner) -> tuple[Any, Any]:
    """For each text, a 64-bit hash of its tokens and their number."""
    hashes, sizes = np.empty(scanner.texts, np.uint64), np.empty(scanner.texts, np.int64)
    hash_view: uint64_t[::1] = hashes
    size_view: int64_t[::1] = sizes
    index: Py_ssize_t
    token: Py_ssize_t
    with cython.nogil:
        for index in range(scanner.texts):
            scanner.scan(index)
            state: uint64_t = TEXT_START
            for token in range(scanner.count):
                state = chain(state, mix(scanner.hashes[token]))
            hash_view[index], size_view[index] = mix(state), scanner.count
    return hashes, sizes
