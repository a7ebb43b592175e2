# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""Feature hashing: turns a text into 32-bit keys. A word's key is odd, every other key is even, and 0 is no key.

Saved models depend on every rule and constant here.
"""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, bint
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t, uint32_t, uint64_t
from cython.cimports.libc.stdlib import free
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.textclf_cli.machine import unlikely
from cython.cimports.textclf_cli.text.features_kernel import (
    MAX_LETTERS_WITH_EDGES,
    MAX_NGRAM_LETTERS,
    MAX_SUBWORDS,
    Occurrence,
    leading_zeros,
)
from cython.cimports.textclf_cli.text.scanner_kernel import Scanner, allocate

from textclf_cli.text import alphabet

CODE = cython.declare(uint32_t, alphabet.CODE)
UNSPACED = cython.declare(uint32_t, alphabet.UNSPACED)

MIXER = cython.declare(uint64_t, 0xD6E8FEB86659FD93)
CHAINER = cython.declare(uint64_t, 0xA0761D6478BD642F)
TEXT_START = cython.declare(uint64_t, 0x2545F4914F6CDD1D)
OPENING = cython.declare(uint64_t, 0x8EBC6AF09C88C6E3)
CHAR_NGRAM = cython.declare(uint64_t, 0x589965CC75374CC3)
CATEGORY = cython.declare(uint64_t, 0x1D8E4E27C47D124F)
LENGTH = cython.declare(uint64_t, 0xE7037ED1A0B428DB)
FREQUENCY = cython.declare(uint64_t, 0x4D5A2DA51DE1AA47)
OPENING_TOKENS = cython.declare(Py_ssize_t, 5)
HUGE_TEXT = cython.declare(Py_ssize_t, 1 << 22)
# In place of a token's hash.
UNKNOWN = cython.declare(uint64_t, 0)
STOPPED = cython.declare(uint64_t, 1)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def mix(value: uint64_t) -> uint64_t:
    """An xorshift-multiply finaliser, which spreads every bit of a hash over all the others."""
    value = (value ^ value >> 32) * MIXER
    return value ^ value >> 32


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def chain(first: uint64_t, second: uint64_t) -> uint64_t:
    """The hash of a sequence, from those of its start and of its last item."""
    return first * CHAINER + second


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def even_key(value: uint64_t) -> uint32_t:
    return cython.cast(uint32_t, value >> 33 << 1)


# Where `emit` puts a text's keys. A local copy of these fields stays in registers.
Sink = cython.struct(
    count=Py_ssize_t,
    mask=uint32_t,
    seen=cython.pointer[uint32_t],
    keys=cython.pointer[uint32_t],
    tallies=cython.pointer[uint32_t],  # NULL unless repeats are kept
    repeats=cython.pointer[uint32_t],
    firsts=cython.pointer[int32_t],
    lasts=cython.pointer[int32_t],  # NULL unless traced
)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def emit(sink: cython.pointer[Sink], key: uint32_t, first: Py_ssize_t, last: Py_ssize_t) -> uint32_t:
    """Appends a key that spans some tokens, unless it is a repeat and repeats are not kept. Returns its slot.

    Repeats are found in an open-addressing set that is sparse enough for the loop to be rare.
    """
    slot: uint32_t = (key >> 1) & sink.mask
    while unlikely(cython.cast(uint64_t, sink.seen[slot]) * (sink.seen[slot] ^ key) != 0):  # another key's
        slot = (slot + 1) & sink.mask
    new: bint = sink.seen[slot] != key
    sink.seen[slot] = sink.keys[sink.count] = key
    if unlikely(sink.lasts != cython.NULL):
        sink.firsts[sink.count], sink.lasts[sink.count] = first, last
    if unlikely(sink.tallies != cython.NULL):
        sink.repeats[sink.count] = sink.tallies[slot] = 0 if new or not key else sink.tallies[slot] + 1
        new = key != 0
    sink.count += new
    return slot


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def emit_ngrams(
    sink: cython.pointer[Sink], hashes: cython.pointer[uint64_t], tokens: Py_ssize_t, order: Py_ssize_t, start: uint64_t
) -> cython.void:
    """Appends the n-grams of 2 to `order` tokens. They pass over stop words, and end at `<unk>`.

    `start` is the hash of a token that stands before the text, or 0 for none.
    """
    grams = cython.declare(uint64_t[8])  # those that end at the token before, shortest first
    firsts = cython.declare(Py_ssize_t[8])
    grams[0], firsts[0] = start, 0
    run: Py_ssize_t = start != 0
    token: Py_ssize_t
    size: Py_ssize_t
    for token in range(tokens):
        if unlikely(hashes[token] <= STOPPED):
            if hashes[token] == UNKNOWN:
                run = 0
            continue
        for size in range(order - 1, 0, -1):
            if size <= run:
                grams[size], firsts[size] = chain(grams[size - 1], hashes[token]), firsts[size - 1]
                emit(sink, even_key(grams[size]), firsts[size], token)
        grams[0], firsts[0] = hashes[token], token
        run += 1


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def set_size(keys: Py_ssize_t) -> Py_ssize_t:
    """The size of a hash set for so many keys: a power of two, with room for over twice as many."""
    size: Py_ssize_t = 256
    while size < min(16 * keys, 2 * keys + 4096):
        size *= 2
    return size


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
        size: Py_ssize_t = set_size(
            self.order * max_tokens(scanner) + (0 if categories is None else categories.longest)
        )
        self.seen = cython.cast(cython.pointer[uint32_t], allocate(7 * size, 4))
        self.tallies, self.keys, self.repeats = self.seen + size, self.seen + 2 * size, self.seen + 3 * size
        self.firsts = cython.cast(cython.pointer[int32_t], self.seen + 4 * size)
        self.lasts = self.firsts + size
        self.waiting = cython.cast(cython.pointer[Occurrence], self.lasts + size)

    def __dealloc__(self) -> None:
        free(self.seen)

    def extract(self, index: Py_ssize_t) -> cython.void:
        """Puts the keys of a text in `keys`."""
        self.scanner.scan(index)
        self.extract_scanned(index)

    def extract_scanned(self, index: Py_ssize_t) -> cython.void:
        """As `extract`, for the text that the scanner has just scanned."""
        tokens: Py_ssize_t = self.scanner.count
        hashes: cython.pointer[uint64_t] = self.scanner.hashes
        categories: Py_ssize_t = 0
        if self.categories is not None:
            self.categories.scan(index)
            categories = self.categories.count
        size: Py_ssize_t = set_size(self.order * tokens + categories)
        memset(self.seen, 0, size * 4)
        sink: Sink = Sink(0, size - 1, self.seen, self.keys, self.tallies, self.repeats, self.firsts, self.lasts)
        out: cython.pointer[Sink] = cython.address(sink)
        unknown: uint64_t = self.scanner.unknown
        token: Py_ssize_t
        for token in range(tokens):
            hashes[token] = UNKNOWN if hashes[token] == unknown else mix(hashes[token])
        if self.stop_keys.shape[0]:
            for token in range(tokens):
                if hashes[token] != UNKNOWN and self._is_stop_word(even_key(hashes[token]) | 1):
                    hashes[token] = STOPPED
        start: uint64_t = TEXT_START if self.positional else 0
        if self.order == 2 and not self.counted and not self.traced:  # constants let the compiler trim the usual case
            sink.tallies, sink.lasts = cython.NULL, cython.NULL
            self.words = emit_words(out, hashes, tokens, self)
            emit_ngrams(out, hashes, tokens, 2, start)
            if self.positional:
                emit_positional(out, self.scanner, True)
        else:
            sink.tallies = self.tallies if self.counted else cython.NULL
            sink.lasts = self.lasts if self.traced else cython.NULL
            self.words = emit_words(out, hashes, tokens, self)
            emit_ngrams(out, hashes, tokens, self.order, start)
            if self.positional:
                emit_positional(out, self.scanner, self.order == 2)
        self.first_category = sink.count
        for token in range(categories):
            emit(out, even_key(chain(CATEGORY, mix(self.categories.hashes[token]))), -1 - token, -1 - token)
        self.informative = sink.count
        if self.length:
            emit(out, bucket_key(LENGTH, tokens * tokens), tokens, tokens)  # two buckets for each doubling
        self.count = sink.count

    def _is_stop_word(self, key: uint32_t) -> bint:
        """A branchless binary search."""
        low: Py_ssize_t = 0
        size: Py_ssize_t = self.stop_keys.shape[0]
        while size > 1:
            low += size // 2 * (self.stop_keys[low + size // 2] <= key)
            size -= size // 2
        return self.stop_keys[low] == key

    def extract_subwords(self, word: Py_ssize_t, occurrences: Py_ssize_t) -> Py_ssize_t:
        """Puts in `subwords` the keys that the word at `keys[word]` brings along, and returns their number.

        They are the bucket of its occurrences in the training data, and its character 2- to 5-grams.
        """
        self.subwords[0] = bucket_key(FREQUENCY, occurrences)
        count: Py_ssize_t = self.frequency
        self.subword_count = self.common_subwords = count
        if not self.char_ngrams:
            return count
        start: Py_ssize_t = self.scanner.start(self.firsts[word])
        length: Py_ssize_t = min(self.scanner.ends[self.firsts[word]] - start, MAX_NGRAM_LETTERS) + 2
        codes = cython.declare(uint64_t[MAX_LETTERS_WITH_EDGES])
        grams = cython.declare(uint64_t[MAX_LETTERS_WITH_EDGES])
        at: Py_ssize_t
        for at in range(length):
            edge: bint = at == 0 or at == length - 1
            codes[at] = mix(CHAR_NGRAM + (0 if edge else self.scanner.letters[start + at - 1] & CODE))
            grams[at] = chain(CHAR_NGRAM, codes[at])
        last: Py_ssize_t
        for last in range(1, 5):
            for at in range(length - last):
                grams[at] = chain(grams[at], codes[at + last])
                self.subwords[count] = even_key(grams[at])
                count += 1
        self.subword_count, self.common_subwords = count, self.common_subwords + length - 1
        return count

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
                size_view[at] = self.extract_subwords(words[at], occurrences[at])
                memcpy(cython.address(key_view[total]), self.subwords, size_view[at] * 4)
                total += size_view[at]
        return sizes, keys[:total].copy()


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def emit_words(
    sink: cython.pointer[Sink], hashes: cython.pointer[uint64_t], tokens: Py_ssize_t, features: Features
) -> Py_ssize_t:
    """Appends the key of each token, and returns how many keys there are then."""
    if features.sublinear:
        return emit_sublinear_words(sink, hashes, tokens, features)
    token: Py_ssize_t
    for token in range(tokens):
        if hashes[token] > STOPPED:
            sink.firsts[sink.count] = token
            emit(sink, even_key(hashes[token]) | 1, token, token)
    features.first_repeat = sink.count
    return sink.count


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def emit_sublinear_words(
    sink: cython.pointer[Sink], hashes: cython.pointer[uint64_t], tokens: Py_ssize_t, features: Features
) -> Py_ssize_t:
    """Appends the key of each distinct token, and then the key again for its 2nd, 4th, 8th... occurrence.

    A word thus counts `1 + floor(log2(occurrences))` times. Returns how many keys there are then.
    """
    tallies: cython.pointer[uint32_t] = features.tallies
    waiting: cython.pointer[Occurrence] = features.waiting
    repeats: Py_ssize_t = 0
    token: Py_ssize_t
    for token in range(tokens):
        if hashes[token] > STOPPED:
            before: Py_ssize_t = sink.count
            sink.firsts[before] = waiting[repeats].token = token
            waiting[repeats].slot = emit(sink, even_key(hashes[token]) | 1, token, token)
            repeats += sink.count == before  # without branches, which would be unforeseeable
    features.first_repeat = sink.count
    at: Py_ssize_t
    for at in range(repeats):
        tallies[waiting[at].slot] = 1
    for at in range(repeats):
        tallies[waiting[at].slot] += 1
        occurrences: uint32_t = tallies[waiting[at].slot]
        sink.keys[sink.count] = sink.seen[waiting[at].slot]
        sink.firsts[sink.count] = features.lasts[sink.count] = waiting[at].token
        sink.repeats[sink.count] = 31 - leading_zeros(occurrences)
        sink.count += occurrences & (occurrences - 1) == 0
    return sink.count


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def emit_positional(sink: cython.pointer[Sink], scanner: Scanner, trigrams: bint) -> cython.void:
    """Appends the opening words once more, and trigrams within scripts that have no spaces."""
    hashes: cython.pointer[uint64_t] = scanner.hashes
    token: Py_ssize_t
    for token in range(min(scanner.count, OPENING_TOKENS)):
        if hashes[token] > STOPPED:
            emit(sink, even_key(chain(OPENING, hashes[token])), token, token)
    if not (trigrams and scanner.unspaced):
        return
    run: Py_ssize_t = 0
    for token in range(scanner.count):
        run = run + 1 if hashes[token] > STOPPED and scanner.letters[scanner.ends[token] - 1] & UNSPACED else 0
        if run >= 3:
            emit(sink, even_key(chain(chain(hashes[token - 2], hashes[token - 1]), hashes[token])), token - 2, token)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def bucket_key(kind: uint64_t, amount: uint64_t) -> uint32_t:
    """The key of an amount's bucket. There is one bucket for each doubling."""
    while amount > 1:
        kind += 1
        amount >>= 1
    return even_key(mix(mix(kind)))


def token_keys(scanner: Scanner) -> tuple[Any, Any]:
    """The number of tokens of each text, and their word keys end to end; 0 for `<unk>`."""
    sizes, keys = np.empty(scanner.texts, np.int64), np.empty(scanner.characters + 1, np.uint32)
    size_view: int64_t[::1] = sizes
    key_view: uint32_t[::1] = keys
    total: Py_ssize_t = 0
    index: Py_ssize_t
    token: Py_ssize_t
    with cython.nogil:
        for index in range(scanner.texts):
            scanner.scan(index)
            for token in range(scanner.count):
                known: bint = scanner.hashes[token] != scanner.unknown
                key_view[total + token] = (even_key(mix(scanner.hashes[token])) | 1) * known
            size_view[index] = scanner.count
            total += scanner.count
    return sizes, keys[:total].copy()


def word_flags(scanner: Scanner) -> Any:
    """For all tokens end to end: whether it is a word or an emoji, and not a number, punctuation or `<unk>`."""
    flags = np.empty(scanner.characters + 1, np.uint8)
    flag_view: uint8_t[::1] = flags
    total: Py_ssize_t = 0
    index: Py_ssize_t
    token: Py_ssize_t
    with cython.nogil:
        for index in range(scanner.texts):
            scanner.scan(index)
            for token in range(scanner.count):
                flag_view[total + token] = scanner.hashes[token] != scanner.unknown and scanner.is_word(token)
            total += scanner.count
    return flags[:total].view(np.bool_)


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
