# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""Feature hashing: turns a text into 32-bit keys. A word's key is odd, every other key is even, and 0 is no key.

Saved models depend on every rule and constant here.
"""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, bint
from cython.cimports.libc.stdint import UINT32_MAX, int32_t, int64_t, uint32_t, uint64_t
from cython.cimports.libc.stdlib import free
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.textclf_cli.machine import unlikely, wide_void
from cython.cimports.textclf_cli.text.char_ngrams_kernel import write_char_ngrams
from cython.cimports.textclf_cli.text.features_kernel import MAX_NGRAM_LETTERS, MAX_SUBWORDS, Occurrence, leading_zeros
from cython.cimports.textclf_cli.text.hashing import chain, even_key, mix, text_start, word_key
from cython.cimports.textclf_cli.text.scanner_kernel import Scanner, allocate

from textclf_cli.text import alphabet
from textclf_cli.text.tokens_kernel import fingerprints as fingerprints
from textclf_cli.text.tokens_kernel import token_keys as token_keys
from textclf_cli.text.tokens_kernel import word_flags as word_flags

UNSPACED = cython.declare(uint32_t, alphabet.UNSPACED)

OPENING = cython.declare(uint64_t, 0x8EBC6AF09C88C6E3)
CATEGORY = cython.declare(uint64_t, 0x1D8E4E27C47D124F)
LENGTH = cython.declare(uint64_t, 0xE7037ED1A0B428DB)
FREQUENCY = cython.declare(uint64_t, 0x4D5A2DA51DE1AA47)
OPENING_TOKENS = cython.declare(Py_ssize_t, 5)
HUGE_TEXT = cython.declare(Py_ssize_t, 1 << 22)
# In place of a token's hash.
UNKNOWN = cython.declare(uint64_t, 0)
STOPPED = cython.declare(uint64_t, 1)


# Where `emit` puts a text's keys. A local copy of these fields stays in registers.
Sink = cython.struct(
    count=Py_ssize_t,
    mask=uint32_t,
    stamp=uint64_t,
    seen=cython.pointer[uint64_t],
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

    Repeats are found in an open-addressing set that is sparse enough for the loop to be rare. Each entry has its
    text's stamp above its key, so those of earlier texts count as free, and the set need not be cleared.
    """
    slot: uint32_t = (key >> 1) & sink.mask
    entry: uint64_t = sink.stamp | key
    while unlikely((sink.seen[slot] ^ entry) - 1 < UINT32_MAX):  # the same stamp, but another key
        slot = (slot + 1) & sink.mask
    new: bint = sink.seen[slot] != entry
    sink.seen[slot], sink.keys[sink.count] = entry, key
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
    size: Py_ssize_t = 2048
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
        self.capacity = size
        self.seen = cython.cast(cython.pointer[uint64_t], allocate(8 * size, 4))
        self.tallies = cython.cast(cython.pointer[uint32_t], self.seen + size)
        self.keys, self.repeats = self.tallies + size, self.tallies + 2 * size
        self.firsts = cython.cast(cython.pointer[int32_t], self.tallies + 3 * size)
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
        sink: Sink = empty_sink(self, set_size(self.order * tokens + categories))
        out: cython.pointer[Sink] = cython.address(sink)
        unknown: uint64_t = self.scanner.unknown
        token: Py_ssize_t
        for token in range(tokens):
            hashes[token] = UNKNOWN if hashes[token] == unknown else mix(hashes[token])
        if self.stop_keys.shape[0]:
            for token in range(tokens):
                if hashes[token] != UNKNOWN and self._is_stop_word(word_key(hashes[token])):
                    hashes[token] = STOPPED
        if self.order == 2 and not self.counted and not self.traced:
            emit_usual_keys(out, self)
        else:
            emit_token_keys(out, self, self.order)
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
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def empty_sink(features: Features, size: Py_ssize_t) -> Sink:
    """A sink for the next text, with a set of `size` slots."""
    if size > features.cleared:
        memset(features.seen, 0, 8 * size)
        features.cleared = size
    features.stamp += cython.cast(uint64_t, 1) << 32
    features.seen[0] = features.stamp  # as if key 0 had come already
    sink: Sink = Sink(
        0,
        size - 1,
        features.stamp,
        features.seen,
        features.keys,
        cython.NULL,
        features.repeats,
        features.firsts,
        cython.NULL,
    )
    if features.counted:
        sink.tallies = features.tallies
    if features.traced:
        sink.lasts = features.lasts
    return sink


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def emit_usual_keys(shared: cython.pointer[Sink], features: Features) -> wide_void:
    """`emit_token_keys` for the default features, untraced. Constants let the compiler trim its loops."""
    sink: Sink = shared[0]
    sink.tallies, sink.lasts = cython.NULL, cython.NULL
    emit_token_keys(cython.address(sink), features, 2)
    shared.count = sink.count


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def emit_token_keys(sink: cython.pointer[Sink], features: Features, order: Py_ssize_t) -> cython.void:
    """Appends the keys of the words, and then those of their n-grams."""
    hashes: cython.pointer[uint64_t] = features.scanner.hashes
    features.words = emit_words(sink, hashes, features.scanner.count, features)
    emit_ngrams(sink, hashes, features.scanner.count, order, text_start() if features.positional else 0)
    if features.positional:
        emit_positional(sink, features.scanner, order == 2)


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
            emit(sink, word_key(hashes[token]), token, token)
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
            waiting[repeats].slot = emit(sink, word_key(hashes[token]), token, token)
            repeats += sink.count == before  # without branches, which would be unforeseeable
    features.first_repeat = sink.count
    at: Py_ssize_t
    for at in range(repeats):
        tallies[waiting[at].slot] = 1
    for at in range(repeats):
        tallies[waiting[at].slot] += 1
        occurrences: uint32_t = tallies[waiting[at].slot]
        sink.keys[sink.count] = cython.cast(uint32_t, sink.seen[waiting[at].slot])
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
