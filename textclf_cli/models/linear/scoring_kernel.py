# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""Scores texts with a linear model's table of weights, and splits a score among a text's features."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, bint, p_float
from cython.cimports.libc.math import sqrtf
from cython.cimports.libc.stdint import int32_t, int64_t, uint32_t
from cython.cimports.libc.stdlib import free
from cython.cimports.libc.string import memset
from cython.cimports.textclf_cli.machine import unlikely
from cython.cimports.textclf_cli.models.coverage_kernel import Rules, Verdict, rules_of, weigh_text
from cython.cimports.textclf_cli.models.linear.table_kernel import Row, Table, squared_scale
from cython.cimports.textclf_cli.text.features_kernel import Features
from cython.cimports.textclf_cli.text.scanner_kernel import allocate

from textclf_cli.text import alphabet

# A text's words, and how many of them are known. An unseen word counts by the fraction of its n-grams that are.
# One with a digit does so only if `reads_codes`, since a foreign word with a year in it has familiar digits.
Words = cython.struct(all=cython.float, known=cython.float, reads_codes=bint)

CODE = cython.declare(uint32_t, alphabet.CODE)
BEYOND_ASCII = cython.declare(uint32_t, alphabet.CODE & ~0x7F)
JOINED = cython.declare(uint32_t, alphabet.WORD | alphabet.ATTACHED)  # may be the end of a longer token
FIRST_HAN = cython.declare(uint32_t, 0x4E00)
HAN_COUNT = cython.declare(uint32_t, 0x5200)

CHUNK = cython.declare(Py_ssize_t, 256)


@cython.final
@cython.auto_pickle(False)
@cython.cclass
class Scoring:
    """One batch of texts on its way through a table."""

    table: Table
    features: Features
    is_discounted: bint
    rules: Rules

    # Of the text that was added last.
    sums: p_float
    squared_norm: cython.float
    verdict: Verdict
    # With no unknown token the count of words may be too low, though not 0, since the discount is the same.
    words = cython.declare(Words, visibility="readonly")

    def __init__(self, table: Table, features: Features, coverage: Any) -> None:
        self.table, self.features = table, features
        self.sums = cython.cast(p_float, allocate(table.width, 4))
        self.is_discounted = coverage is not None
        if self.is_discounted:
            self.rules = rules_of(coverage)
            self.words.reads_codes = self.rules.symbols_always or self.rules.symbols_alone

    def __dealloc__(self) -> None:
        free(self.sums)

    def scores(self, labels: Py_ssize_t) -> tuple[Any, Any, Any, Any]:
        """For each text: a score for each label, not yet discounted; its tokens; its known features; and its trust."""
        texts: Py_ssize_t = self.features.scanner.texts
        result, counts = np.empty((texts, labels), np.float32), np.empty((2, texts), np.int32)
        trust = np.empty(texts, np.float32)
        count_view: int32_t[:, ::1] = counts
        trust_view: cython.float[::1] = trust
        scores: cython.float[:, ::1] = result
        index: Py_ssize_t
        label: Py_ssize_t
        with cython.nogil:
            for index in range(texts):
                self._add_text(index)
                count_view[0, index], count_view[1, index] = self.features.scanner.count, self.verdict.known
                trust_view[index] = self.verdict.trust
                inverse_norm: cython.float = self._inverse_norm()
                for label in range(self.table.outputs):
                    scores[index, label] = self.sums[label] * inverse_norm + self.table.bias[label]
                if labels > self.table.outputs:  # the second of two labels
                    scores[index, 1] = -scores[index, 0]
        return result, counts[0], counts[1], trust

    def attribute(self, columns: int64_t[:, ::1], signs: cython.float[:, ::1]) -> tuple[Any, Any, Any, Any]:
        """What each key of each text adds to the signed sum of two of its columns. The features must be traced.

        Returns (text, first token, last token) for each, their weights, and each text's known features and trust.
        """
        features: Features = self.features
        places, weights = np.empty((3, features.max_keys()), np.int64), np.empty(features.max_keys(), np.float32)
        place_view: int64_t[:, ::1] = places
        weight_view: cython.float[::1] = weights
        known, trust = np.empty(features.scanner.texts, np.int32), np.empty(features.scanner.texts, np.float32)
        known_view: int32_t[::1] = known
        trust_view: cython.float[::1] = trust
        total: Py_ssize_t = 0
        index: Py_ssize_t
        at: Py_ssize_t
        with cython.nogil:
            for index in range(features.scanner.texts):
                self._add_text(index)
                known_view[index], trust_view[index] = self.verdict.known, self.verdict.trust
                own_weights: p_float = cython.address(weight_view[total])
                self._weigh_keys(cython.address(columns[index, 0]), cython.address(signs[index, 0]), own_weights)
                inverse_norm: cython.float = self._inverse_norm()
                count: Py_ssize_t = features.count
                for at in range(count):
                    own_weights[at] *= inverse_norm
                    place_view[0, total + at] = index
                    place_view[1, total + at], place_view[2, total + at] = features.firsts[at], features.lasts[at]
                total += count
        return places[:, :total], weights[:total], known, trust

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _add_text(self, index: Py_ssize_t) -> cython.void:
        """Extracts a text's features, sums their rows, and weighs how much of it is known."""
        self.features.extract(index)
        memset(self.sums, 0, 4 * self.table.width)
        self.squared_norm = self.words.all = self.words.known = 0
        known: int32_t = self._add_keys(0, self.features.informative)
        self._add_keys(self.features.informative, self.features.count)
        self.verdict = Verdict(1, known)
        if self.is_discounted:
            categories: Py_ssize_t = self._known_categories()
            self.verdict = weigh_text(self.rules, known, self.words.all + categories, self.words.known + categories)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _weigh_keys(self, columns: cython.pointer[int64_t], signs: p_float, weights: p_float) -> cython.void:
        """Writes each key's own part of the signed sum of two columns, and sums the squared norm anew."""
        rows = cython.declare(cython.pointer[Row][256])
        keys: cython.pointer[uint32_t] = self.features.keys
        has_subwords: bint = self.features.char_ngrams or self.features.frequency
        self.squared_norm = 0
        at: Py_ssize_t
        for at in range(self.features.count):
            if at % CHUNK == 0:
                self.table.find(keys + at, min(CHUNK, self.features.count - at), rows)
            row: cython.pointer[Row] = rows[at % CHUNK]
            found: bint = row.key == keys[at]
            is_special: bint = self.table.sparse or self.features.counted
            if at < self.features.words:
                is_special |= at >= self.features.first_repeat or (has_subwords and not found)
            if is_special:  # it is more than one dense row
                self.sums[columns[0]] = self.sums[columns[1]] = 0
                self._add_keys(at, at + 1)
                weights[at] = signs[0] * self.sums[columns[0]] + signs[1] * self.sums[columns[1]]
            else:
                first: cython.float = signs[0] * self.table.weight(row, columns[0])
                weights[at] = found * (first + signs[1] * self.table.weight(row, columns[1]))
                self.squared_norm += found * squared_scale(row)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _inverse_norm(self) -> cython.float:
        return 1 / sqrtf(self.squared_norm) if self.table.normalised and self.squared_norm > 0 else 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _known_categories(self) -> Py_ssize_t:
        row = cython.declare(cython.pointer[Row])
        known: Py_ssize_t = 0
        at: Py_ssize_t
        for at in range(self.features.first_category, self.features.informative):
            self.table.find(self.features.keys + at, 1, cython.address(row))
            known += row.key == self.features.keys[at]
        return known

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _add_keys(self, start: Py_ssize_t, end: Py_ssize_t) -> Py_ssize_t:
        """Adds the rows of some of a text's keys, tallies the words among them, and counts the known keys."""
        rows = cython.declare(cython.pointer[Row][256])
        keys: cython.pointer[uint32_t] = self.features.keys
        known: Py_ssize_t = 0
        while start < end:
            count: Py_ssize_t = min(CHUNK, end - start)
            self.table.find(keys + start, count, rows)
            known += self._add_extras(start, count, rows)
            known += self.table.add(keys + start, count, rows, self.sums, cython.address(self.squared_norm))
            start += count
        return known

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _add_extras(
        self, start: Py_ssize_t, count: Py_ssize_t, rows: cython.pointer[cython.pointer[Row]]
    ) -> Py_ssize_t:
        """Does all that some keys need besides their own rows: tallies, repeats and subwords. Counts known subwords."""
        keys: cython.pointer[uint32_t] = self.features.keys + start
        counted: bint = self.features.counted
        sparse: bint = self.table.sparse
        has_subwords: bint = self.features.char_ngrams or self.features.frequency
        # The keys start with the distinct tokens, and then those that count again.
        tokens: Py_ssize_t = max(min(count, self.features.first_repeat - start), 0)
        with_repeats: Py_ssize_t = max(min(count, self.features.words - start), 0)
        unseen: Py_ssize_t = tally_words(self.features, start, tokens, rows, cython.address(self.words))
        first: Py_ssize_t = 0 if counted or (has_subwords and (sparse or unseen)) else tokens
        known: Py_ssize_t = 0
        at: Py_ssize_t
        for at in range(first, count if counted else with_repeats):
            found: bint = rows[at].key == keys[at]
            repeats: cython.float = 0
            if counted or at >= tokens:
                # A key's nth repeat adds 2n + 1 times its squared scale, which squares its count.
                repeats = self.features.repeats[start + at]
                self.squared_norm += found * 2 * repeats * squared_scale(rows[at])
            # A known word's dense row holds its subwords already.
            if has_subwords and (sparse or not found) and at < with_repeats:
                own: cython.float = 0
                grams: Py_ssize_t = self._add_subwords(start + at, cython.address(own))
                known += grams
                self.squared_norm += (2 * repeats + 1) * own
                if not found and at < tokens:
                    tally_unseen_word(self.features, start + at, grams, cython.address(self.words))
        return known

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _add_subwords(self, word: Py_ssize_t, squared_norm: p_float) -> Py_ssize_t:
        """Adds the rows of a word's subwords, and counts the known ones, leaving out those that most words have."""
        rows = cython.declare(cython.pointer[Row][256])
        count: Py_ssize_t = self.features.extract_subwords(word, 0)
        common: Py_ssize_t = self.features.common_subwords
        keys: cython.pointer[uint32_t] = self.features.subwords
        self.table.find(keys, count, rows)
        self.table.add(keys, common, rows, self.sums, squared_norm)
        return self.table.add(keys + common, count - common, rows + common, self.sums, squared_norm)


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
