# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""Splits UTF-8 texts into words as fastText does, and looks them up in a dictionary of hashes.

Imported models depend on every rule and constant here.
"""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, bint
from cython.cimports.libc.stdint import int32_t, uint8_t, uint32_t, uint64_t
from cython.cimports.libc.stdlib import free
from cython.cimports.libc.string import memcmp
from cython.cimports.textclf_cli.machine import prefetch, unlikely
from cython.cimports.textclf_cli.models.fasttext.words_kernel import Text, Word, fnv_step
from cython.cimports.textclf_cli.text.scanner_kernel import allocate

if not cython.compiled:
    raise ImportError("textclf's kernels are not compiled: run `pip install .`")

END_OF_TEXT = cython.declare(cython.p_const_uchar, b"</s>")
LABEL_PREFIX = cython.declare(cython.p_const_char, b"__label__")
LABEL_PREFIX_LENGTH = cython.declare(Py_ssize_t, 9)

FNV_START = cython.declare(uint32_t, 2166136261)
KEY_MULTIPLIER = cython.declare(uint64_t, 0x9E3779B97F4A7C15)
# A bit for NUL, tab, newline, vertical tab, form feed, carriage return and space.
SEPARATOR_BITS = cython.declare(uint64_t, 0x1_0000_3E01)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def is_separator(byte: uint8_t) -> bint:
    return byte <= 32 and (SEPARATOR_BITS >> byte) & 1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def scan_word(start: cython.pointer[cython.const[uint8_t]], word: cython.pointer[Word]) -> cython.void:
    """Measures and hashes a word. Python ends every `bytes` with a NUL, which is a separator."""
    fnv: uint32_t = FNV_START
    key: uint64_t = KEY_MULTIPLIER
    length: Py_ssize_t = 0
    while not is_separator(start[length]):
        fnv = fnv_step(fnv, start[length])
        key = ((key << 27 | key >> 37) ^ start[length]) * KEY_MULTIPLIER
        length += 1
    word.start, word.length, word.fnv, word.key = start, length, fnv, key


def word_hashes(spellings: list[bytes]) -> Any:
    """A 64-bit hash of each word. With 32 bits, one unknown word in a few thousand would pass for a known one."""
    hashes = np.empty(len(spellings), np.uint64)
    view: uint64_t[::1] = hashes
    word = cython.declare(Word)
    at: Py_ssize_t
    spelling: bytes
    for at, spelling in enumerate(spellings):
        scan_word(spelling, cython.address(word))
        view[at] = word.key if word.length == len(spelling) else 0  # no text can hold a word with a space in it
    return hashes


@cython.final
@cython.auto_pickle(False)
@cython.cclass
class Dictionary:
    """A hash table with linear probing, from a key to its place in `keys`. Places past `words` are labels'."""

    def __init__(self, keys: Any, words: Py_ssize_t) -> None:
        self.keys, self.words = keys, words
        bits = int(2 * len(keys) + 1).bit_length()
        self.shift, self.slots = 64 - bits, np.full(1 << bits, -1, np.int32)
        at: Py_ssize_t
        with cython.nogil:
            for at in range(self.keys.shape[0]):
                self.slots[self.slot(self.keys[at])] = at

    def home(self, key: uint64_t) -> Py_ssize_t:
        return key >> self.shift

    def slot(self, key: uint64_t) -> Py_ssize_t:
        """The slot that holds the key, or the empty one where it would go."""
        at: Py_ssize_t = self.home(key)
        while self.slots[at] >= 0 and self.keys[self.slots[at]] != key:
            at = (at + 1) & (self.slots.shape[0] - 1)
        return at


@cython.final
@cython.cclass
class Words:
    """A batch of texts, to be read one at a time. Each thread needs its own."""

    def __init__(self, dictionary: Dictionary, texts: list[bytes]) -> None:
        self.dictionary = dictionary
        self.strings = list(texts)  # keeps the bytes alive
        self.texts = len(self.strings)
        self.sources = cython.cast(cython.pointer[Text], allocate(self.texts, cython.sizeof(Text)))
        index: Py_ssize_t
        text: bytes
        for index, text in enumerate(self.strings):
            self.sources[index].data, self.sources[index].length = text, len(text)
            self.longest = max(self.longest, len(text))
        if self.longest >= 2**31:
            raise MemoryError
        self.found = cython.cast(cython.pointer[Word], allocate(self.longest // 2 + 2, cython.sizeof(Word)))
        scan_word(END_OF_TEXT, cython.address(self.end_of_text))

    def __dealloc__(self) -> None:
        free(self.sources)
        free(self.found)

    def read(self, index: Py_ssize_t) -> cython.void:
        """Sets `found` to the text's words, without its labels. The last is always `</s>`."""
        self.tokens = self._split(self.sources[index])
        self.found[self.tokens] = self.end_of_text
        count: Py_ssize_t = 0
        token: Py_ssize_t
        for token in range(self.tokens):
            row: int32_t = self.dictionary.slots[self.dictionary.home(self.found[token].key)]
            prefetch(cython.address(self.dictionary.keys[max(row, 0)]))
        for token in range(self.tokens + 1):
            word: cython.pointer[Word] = self.found + token
            row = self.dictionary.slots[self.dictionary.slot(word.key)]
            word.row, word.token = row if row < self.dictionary.words else -1, token
            is_label: bint = row >= self.dictionary.words or (row < 0 and has_label_prefix(word))
            if unlikely(is_label and token < self.tokens):
                continue
            if unlikely(count < token):
                self.found[count] = word[0]
            count += 1
        self.count = count

    def _split(self, text: Text) -> Py_ssize_t:
        """Finds the tokens before the end, or before a `</s>`, and returns their number."""
        self.cut = False
        ended: bint = False
        count: Py_ssize_t = 0
        at: Py_ssize_t = 0
        while at < text.length:
            if is_separator(text.data[at]):
                at += 1
                continue
            if unlikely(ended):
                self.cut = True
                break
            word: cython.pointer[Word] = self.found + count
            scan_word(text.data + at, word)
            prefetch(cython.address(self.dictionary.slots[self.dictionary.home(word.key)]))
            at += word.length + 1
            ended = word.key == self.end_of_text.key
            count += not ended
        return count


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def has_label_prefix(word: cython.pointer[Word]) -> bint:
    return word.length >= LABEL_PREFIX_LENGTH and memcmp(word.start, LABEL_PREFIX, LABEL_PREFIX_LENGTH) == 0
