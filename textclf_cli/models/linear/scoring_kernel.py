# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""Scores texts with a table of 8-bit weight rows sorted by feature key."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, bint, p_float
from cython.cimports.libc.math import sqrtf
from cython.cimports.libc.stdint import int8_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from cython.cimports.libc.stdlib import free
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.textclf_cli.machine import prefetch, unlikely
from cython.cimports.textclf_cli.text.features_kernel import Features
from cython.cimports.textclf_cli.text.scanner_kernel import allocate

from textclf_cli.text import alphabet

# What one look-up needs, side by side in memory. `factors` is two bfloat16s: the quantization scale above the squared
# scale. The weights run on past the four declared. In the sparse layout they give way to two uint32s, the start and
# the end of the row's weights in separate arrays.
Row = cython.struct(key=uint32_t, factors=uint32_t, weights=int8_t[4])

# A text's words, and how many of them are known. An unseen word counts by the fraction of its n-grams that are.
# One with a digit does so only if `reads_codes`, since a foreign word with a year in it has familiar digits.
Words = cython.struct(all=cython.float, known=cython.float, reads_codes=bint)

CODE = cython.declare(uint32_t, alphabet.CODE)
BEYOND_ASCII = cython.declare(uint32_t, alphabet.CODE & ~0x7F)
JOINED = cython.declare(uint32_t, alphabet.WORD | alphabet.ATTACHED)  # may be the end of a longer token
FIRST_HAN = cython.declare(uint32_t, 0x4E00)
HAN_COUNT = cython.declare(uint32_t, 0x5200)

HUGE_PAGE = 1 << 21
CHUNK = cython.declare(Py_ssize_t, 256)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def from_bits(bits: uint32_t) -> cython.float:
    value: cython.float = 0
    memcpy(cython.address(value), cython.address(bits), 4)
    return value


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def quantization_scale(row: cython.pointer[Row]) -> cython.float:
    return from_bits(row.factors >> 16 << 16)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def squared_scale(row: cython.pointer[Row]) -> cython.float:
    return from_bits(row.factors << 16)


def _zeroed_memory(size: int) -> Any:
    """A large block starts on a huge page, which spares each look-up a walk through the page tables."""
    if size <= HUGE_PAGE // 2:
        return np.zeros(size, np.uint8)
    memory = np.zeros(size + 2 * HUGE_PAGE, np.uint8)  # NumPy asks for huge pages from 4 MB up
    start = -memory.ctypes.data % HUGE_PAGE
    return memory[start : start + size]


@cython.final
@cython.auto_pickle(False)
@cython.cclass
class Table:
    """A LinearScorer's weights, laid out for look-up by key.

    The rows are sorted, and keys are uniform, so a directory of their leading bits points at or just before each row.
    """

    rows: uint8_t[:, ::1]
    directory: uint32_t[::1]
    size: Py_ssize_t
    outputs: Py_ssize_t
    width: Py_ssize_t
    normalised: bint
    bias: cython.const[cython.float][::1]
    sparse: bint
    sparse_labels: cython.const[uint16_t][::1]
    sparse_weights: cython.const[int8_t][::1]

    def __init__(self, scorer: Any) -> None:
        self.size = len(scorer.keys)
        self.bias = scorer.bias
        self.normalised = scorer.normalised
        self.outputs = len(scorer.bias)
        self.sparse = scorer.sizes is not None
        if self.sparse:
            self.sparse_labels, self.sparse_weights = scorer.labels, scorer.weights
            ends = np.cumsum(scorer.sizes, dtype=np.uint32)
            payloads = np.stack([ends - scorer.sizes, ends], axis=1).view(np.int8)
        else:
            payloads = scorer.weights
        padded_payload = (payloads.shape[1] + 3) // 4 * 4
        self.width = self.outputs if self.sparse else padded_payload

        row_bytes = (self.size + 1) * (8 + padded_payload)
        memory = _zeroed_memory(row_bytes + 8 * (self.size + 1))
        self.rows = memory[:row_bytes].reshape(self.size + 1, -1)
        self.directory = memory[row_bytes:].view(np.uint32)
        self._fill(scorer.keys, scorer.quantization_scales, scorer.squared_scales, payloads)

    def _fill(
        self,
        keys: cython.const[uint32_t][::1],
        quantization_scales: cython.const[uint16_t][::1],
        squared_scales: cython.const[uint16_t][::1],
        weights: cython.const[int8_t][:, ::1],
    ) -> None:
        directory: cython.pointer[uint32_t] = cython.address(self.directory[0])
        at: Py_ssize_t
        column: Py_ssize_t
        with cython.nogil:
            for at in range(self.size):
                row: cython.pointer[uint8_t] = cython.address(self.rows[at, 0])
                as_row(row).key = keys[at]
                as_row(row).factors = cython.cast(uint32_t, quantization_scales[at]) << 16 | squared_scales[at]
                for column in range(weights.shape[1]):
                    row[8 + column] = weights[at, column]
                directory[bucket(keys[at], 2 * self.size + 1) + 1] = at + 1
            as_row(cython.address(self.rows[self.size, 0])).key = 0xFFFFFFFF  # ends every search
            highest: uint32_t = 0
            for at in range(self.directory.shape[0]):
                directory[at] = highest = max(highest, directory[at])

    def score(self, features: Features, labels: Py_ssize_t, reads_codes: bint) -> tuple[Any, Any, Any]:
        """For each text: a score for each label; its tokens and known features; its words and known words.

        A text with no unknown token may get too low a count of words, though not 0, since the discount is the same.
        """
        texts: Py_ssize_t = features.scanner.texts
        scores, found = np.empty((texts, labels), np.float32), np.empty((2, texts), np.int32)
        score_view: cython.float[:, ::1] = scores
        found_view: int32_t[:, ::1] = found
        word_counts = np.empty((2, texts), np.float32)
        word_view: cython.float[:, ::1] = word_counts
        sums: p_float = cython.cast(p_float, allocate(self.width, 4))
        index: Py_ssize_t
        label: Py_ssize_t
        with cython.nogil:
            for index in range(texts):
                features.extract(index)
                memset(sums, 0, 4 * self.width)
                squared_norm: cython.float = 0
                found_view[0, index] = features.scanner.count
                words: Words = Words(0, 0, reads_codes)
                tally: cython.pointer[Words] = cython.address(words)
                found_view[1, index] = self._add_keys(
                    features, 0, features.informative, sums, cython.address(squared_norm), tally
                )
                self._add_keys(
                    features, features.informative, features.count, sums, cython.address(squared_norm), tally
                )
                categories: Py_ssize_t = self._known_categories(features)
                word_view[0, index], word_view[1, index] = words.all + categories, words.known + categories
                inverse_norm: cython.float = self._inverse_norm(squared_norm)
                for label in range(self.outputs):
                    score_view[index, label] = sums[label] * inverse_norm + self.bias[label]
                if labels > self.outputs:  # the second of two labels
                    score_view[index, 1] = -score_view[index, 0]
        free(sums)
        return scores, found, word_counts

    def attribute(self, features: Features, columns: int64_t[:, ::1], signs: cython.float[:, ::1]) -> tuple[Any, Any]:
        """What each key of each text adds to the signed sum of two of its columns. `features` must be traced.

        Returns (text, first token, last token) for each, and their weights.
        """
        places, weights = np.empty((3, features.max_keys()), np.int64), np.empty(features.max_keys(), np.float32)
        place_view: int64_t[:, ::1] = places
        weight_view: cython.float[::1] = weights
        sums: cython.float[::1] = np.zeros(self.width, np.float32)
        unused: Words = Words(0, 0, False)
        total: Py_ssize_t = 0
        index: Py_ssize_t
        at: Py_ssize_t
        with cython.nogil:
            for index in range(features.scanner.texts):
                features.extract(index)
                squared_norm: cython.float = 0
                for at in range(features.count):
                    sums[columns[index, 0]] = sums[columns[index, 1]] = 0
                    self._add_keys(
                        features,
                        at,
                        at + 1,
                        cython.address(sums[0]),
                        cython.address(squared_norm),
                        cython.address(unused),
                    )
                    weight_view[total + at] = (
                        signs[index, 0] * sums[columns[index, 0]] + signs[index, 1] * sums[columns[index, 1]]
                    )
                inverse_norm: cython.float = self._inverse_norm(squared_norm)
                for at in range(features.count):
                    weight_view[total + at] *= inverse_norm
                    place_view[0, total + at] = index
                    place_view[1, total + at], place_view[2, total + at] = features.firsts[at], features.lasts[at]
                total += features.count
        return places[:, :total], weights[:total]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _inverse_norm(self, squared_norm: cython.float) -> cython.float:
        return 1 / sqrtf(squared_norm) if self.normalised and squared_norm > 0 else 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _known_categories(self, features: Features) -> Py_ssize_t:
        row = cython.declare(cython.pointer[Row])
        known: Py_ssize_t = 0
        at: Py_ssize_t
        for at in range(features.first_category, features.informative):
            self._find(features.keys + at, 1, cython.address(row))
            known += row.key == features.keys[at]
        return known

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _add_keys(
        self,
        features: Features,
        start: Py_ssize_t,
        end: Py_ssize_t,
        sums: p_float,
        squared_norm: p_float,
        words: cython.pointer[Words],
    ) -> Py_ssize_t:
        """Adds the rows of some of a text's keys, tallies the words among them, and counts the known keys."""
        rows = cython.declare(cython.pointer[Row][256])
        has_subwords: bint = features.char_ngrams or features.frequency
        known: Py_ssize_t = 0
        at: Py_ssize_t
        while start < end:
            count: Py_ssize_t = min(CHUNK, end - start)
            self._find(features.keys + start, count, rows)
            # The keys start with the distinct tokens, and then those that count again.
            tokens: Py_ssize_t = max(min(count, features.first_repeat - start), 0)
            with_repeats: Py_ssize_t = max(min(count, features.words - start), 0)
            unseen: Py_ssize_t = tally_words(features, start, tokens, rows, words)
            first_special: Py_ssize_t = tokens  # from here, keys may need more than their row added
            if features.counted or (has_subwords and (self.sparse or unseen)):
                first_special = 0
            for at in range(first_special, count if features.counted else with_repeats):
                # A key's nth repeat adds 2n + 1 times its squared scale, which squares its count.
                repeats: cython.float = features.repeats[start + at] if features.counted or at >= tokens else 0
                found: bint = rows[at].key == features.keys[start + at]
                if found:
                    squared_norm[0] += 2 * repeats * squared_scale(rows[at])
                # A known word's dense row holds its subwords already.
                if (self.sparse or not found) and has_subwords and start + at < features.words:
                    own: cython.float = 0
                    grams: Py_ssize_t = self._add_subwords(features, start + at, sums, cython.address(own))
                    known += grams
                    squared_norm[0] += (2 * repeats + 1) * own
                    if not found and at < tokens:
                        tally_unseen_word(features, start + at, grams, words)
            known += self._add(features.keys + start, count, rows, sums, squared_norm)
            start += count
        return known

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _add_subwords(self, features: Features, word: Py_ssize_t, sums: p_float, squared_norm: p_float) -> Py_ssize_t:
        """Adds the rows of a word's subwords, and counts the known ones, leaving out those that most words have."""
        rows = cython.declare(cython.pointer[Row][256])
        count: Py_ssize_t = features.extract_subwords(word, 0)
        common_subwords: Py_ssize_t = features.common_subwords
        self._find(features.subwords, count, rows)
        self._add(features.subwords, common_subwords, rows, sums, squared_norm)
        return self._add(
            features.subwords + common_subwords, count - common_subwords, rows + common_subwords, sums, squared_norm
        )

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _find(
        self, keys: cython.pointer[uint32_t], count: Py_ssize_t, found: cython.pointer[cython.pointer[Row]]
    ) -> cython.void:
        """Points at each key's row, or at the next one. Separate passes let the cache misses overlap."""
        directory: cython.pointer[uint32_t] = cython.address(self.directory[0])
        buckets: uint64_t = 2 * self.size + 1
        rows: cython.pointer[uint8_t] = cython.address(self.rows[0, 0])
        stride: Py_ssize_t = self.rows.shape[1]
        at: Py_ssize_t
        for at in range(count):
            found[at] = as_row(rows + directory[bucket(keys[at], buckets)] * stride)
            prefetch(found[at])
        for at in range(count):
            row: cython.pointer[uint8_t] = cython.cast(cython.pointer[uint8_t], found[at])
            row += stride * (as_row(row).key < keys[at])
            row += stride * (as_row(row).key < keys[at])
            while unlikely(as_row(row).key < keys[at]):
                row += stride
            found[at] = as_row(row)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _add(
        self,
        keys: cython.pointer[uint32_t],
        count: Py_ssize_t,
        rows: cython.pointer[cython.pointer[Row]],
        sums: p_float,
        squared_norm: p_float,
    ) -> Py_ssize_t:
        """Adds the rows of the keys that were found, and counts them. Overwrites `rows`."""
        hits: Py_ssize_t = 0
        at: Py_ssize_t
        column: Py_ssize_t
        for at in range(count):
            rows[hits] = rows[at]
            hits += rows[at].key == keys[at]
        total: cython.float = 0
        if self.sparse:
            for at in range(hits):
                span: cython.pointer[uint32_t] = cython.cast(cython.pointer[uint32_t], rows[at]) + 2
                scale: cython.float = quantization_scale(rows[at])
                for column in range(span[0], span[1]):
                    sums[self.sparse_labels[column]] += scale * self.sparse_weights[column]
                total += squared_scale(rows[at])
        elif self.outputs == 1:  # so few sums stay in a register
            one: cython.float = 0
            for at in range(hits):
                total += add_row(rows[at], cython.address(one), 1)
            sums[0] += one
        elif self.width == 4:
            four: cython.float[4] = [0, 0, 0, 0]
            for at in range(hits):
                total += add_row(rows[at], four, 4)
            for column in range(4):
                sums[column] += four[column]
        else:
            for at in range(hits):
                for column in range(64, self.width + 8, 64):
                    prefetch(cython.cast(cython.p_char, rows[at]) + column)
            for at in range(0, hits - 3, 4):
                total += add_four_rows(rows + at, sums, self.width)
            for at in range(hits - hits % 4, hits):
                total += add_row(rows[at], sums, self.width)
        squared_norm[0] += total
        return hits


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def tally_words(
    features: Features,
    start: Py_ssize_t,
    count: Py_ssize_t,
    rows: cython.pointer[cython.pointer[Row]],
    words: cython.pointer[Words],
) -> Py_ssize_t:
    """Tallies the words among some of a text's tokens, given each one's row, and counts the tokens that have none."""
    letters: cython.pointer[uint32_t] = features.scanner.letters
    ends: cython.pointer[uint32_t] = features.scanner.ends
    total: Py_ssize_t = 0
    known: Py_ssize_t = 0
    unseen: Py_ssize_t = 0
    at: Py_ssize_t
    for at in range(count):
        unseen += rows[at].key != features.keys[start + at]
    all_known: bint = (
        not unseen and count == features.first_repeat
    )  # then it only matters whether there is a word at all
    for at in range(count):
        token: Py_ssize_t = features.firsts[start + at]
        # The last letter settles the usual cases without a branch: ASCII words and punctuation, and Chinese.
        last: uint32_t = letters[ends[token] - 1]
        code: uint32_t = last & CODE
        is_word: bint = within(code | 0x20, 0x61, 26) | within(code, FIRST_HAN, HAN_COUNT)
        is_punctuation: bint = last & (BEYOND_ASCII | JOINED) == 0
        if unlikely(not (is_word | is_punctuation)):
            is_word = features.scanner.is_word(token)
        total += is_word
        known += is_word & (rows[at].key == features.keys[start + at])
        if all_known and total:
            break
    words.all += total
    words.known += known
    return unseen


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def tally_unseen_word(
    features: Features, word: Py_ssize_t, grams: Py_ssize_t, words: cython.pointer[Words]
) -> cython.void:
    """Counts an unseen word as known in part, by its known n-grams. One alone may be a hash collision."""
    token: Py_ssize_t = features.firsts[word]
    if grams > 1 and features.scanner.is_word(token) and (words.reads_codes or not features.scanner.digits(token)):
        words.known += cython.cast(cython.float, grams) / (features.subword_count - features.common_subwords)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def within(code: uint32_t, first: uint32_t, count: uint32_t) -> bint:
    return code - first < count  # a lower code wraps round


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def bucket(key: uint64_t, buckets: uint64_t) -> Py_ssize_t:
    return key * buckets >> 32


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def as_row(address: cython.pointer[uint8_t]) -> cython.pointer[Row]:
    return cython.cast(cython.pointer[Row], address)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def add_row(row: cython.pointer[Row], sums: p_float, width: Py_ssize_t) -> cython.float:
    """Adds a dense row's weights to `sums`, and returns its squared scale."""
    scale: cython.float = quantization_scale(row)
    weights: cython.pointer[int8_t] = cython.cast(cython.pointer[int8_t], row) + 8
    column: Py_ssize_t
    for column in range(width):
        sums[column] += scale * weights[column]
    return squared_scale(row)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def add_four_rows(rows: cython.pointer[cython.pointer[Row]], sums: p_float, width: Py_ssize_t) -> cython.float:
    """As `add_row`, with a quarter of the loads and stores of `sums`."""
    scales = cython.declare(cython.float[4])
    weights = cython.declare(cython.pointer[int8_t][4])
    squared_norm: cython.float = 0
    at: Py_ssize_t
    for at in range(4):
        scales[at] = quantization_scale(rows[at])
        weights[at] = cython.cast(cython.pointer[int8_t], rows[at]) + 8
        squared_norm += squared_scale(rows[at])
    for at in range(width):
        first: cython.float = scales[0] * weights[0][at] + scales[1] * weights[1][at]
        sums[at] += first + (scales[2] * weights[2][at] + scales[3] * weights[3][at])
    return squared_norm
