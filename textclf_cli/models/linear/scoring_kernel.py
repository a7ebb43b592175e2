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
from cython.cimports.textclf_cli.machine import wide_void
from cython.cimports.textclf_cli.models.coverage_kernel import Rules, Verdict, rules_of, weigh_text
from cython.cimports.textclf_cli.models.linear.subwords_kernel import WORDS_AT_ONCE, Subwords, Summary
from cython.cimports.textclf_cli.models.linear.table_kernel import LANES, Found, Table, count_known, squared_scale
from cython.cimports.textclf_cli.simd import whole_vectors
from cython.cimports.textclf_cli.text.features_kernel import MAX_SUBWORDS, Features
from cython.cimports.textclf_cli.text.scanner_kernel import allocate

from textclf_cli.text import alphabet

# A text's words, and how many of them are known. An unseen word counts by the fraction of its n-grams that are.
# One with a digit does so only if `reads_codes`, since a foreign word with a year in it has familiar digits.
Words = cython.struct(all=cython.float, known=cython.float, reads_codes=bint)
Tally = cython.struct(words=int32_t, known=int32_t, unsettled=int32_t)  # of some tokens

CODE = cython.declare(uint32_t, alphabet.CODE)
BEYOND_ASCII = cython.declare(uint32_t, alphabet.CODE & ~0x7F)
JOINED = cython.declare(uint32_t, alphabet.WORD | alphabet.ATTACHED)  # may be the end of a longer token


@cython.final
@cython.auto_pickle(False)
@cython.cclass
class Scoring:
    """One batch of texts on its way through a table."""

    table: Table
    features: Features
    subwords: Subwords  # None unless the features have any
    is_discounted: bint
    rules: Rules

    # Of the text that was added last.
    found: Found  # the row of each key
    split_words: cython.pointer[uint32_t]  # the places among the keys of the words that count by their subwords
    sums: p_float
    squared_norm: cython.double
    verdict: Verdict
    # With no unknown token the count of words may be too low, though not 0, since the discount is the same.
    words = cython.declare(Words, visibility="readonly")

    def __init__(self, table: Table, features: Features, coverage: Any) -> None:
        self.table, self.features = table, features
        self.sums = cython.cast(p_float, allocate(max(table.width, 4), 4))
        keys: Py_ssize_t = features.list.capacity + LANES
        self.split_words = cython.cast(cython.pointer[uint32_t], allocate(3 * keys, 4))
        self.found = Found(self.split_words + keys, self.split_words + 2 * keys)
        self.subwords = Subwords(table, features) if features.char_ngrams or features.frequency else None
        self.is_discounted = coverage is not None
        if self.is_discounted:
            self.rules = rules_of(coverage)
            self.words.reads_codes = self.rules.symbols_always or self.rules.symbols_alone

    def __dealloc__(self) -> None:
        free(self.sums)
        free(self.split_words)

    def scores(self, labels: Py_ssize_t, multi_label: bint = False) -> tuple[Any, Any, Any]:
        """For each text: a score for each label, discounted as `Discount` does; its tokens; and its known features."""
        texts: Py_ssize_t = self.features.scanner.texts
        result, counts = np.empty((texts, labels), np.float32), np.empty((2, texts), np.int32)
        count_view: int32_t[:, ::1] = counts
        scores: cython.float[:, ::1] = result
        index: Py_ssize_t
        label: Py_ssize_t
        with cython.nogil:
            for index in range(texts):
                self._add_text(index)
                count_view[0, index], count_view[1, index] = self.features.scanner.count, self.verdict.known
                trust: cython.float = self.verdict.trust
                neutral_share: cython.float = 1 - trust if multi_label else 0
                inverse_norm: cython.float = self._inverse_norm()
                for label in range(self.table.outputs):
                    bias: cython.float = self.table.bias[label]
                    scores[index, label] = (self.sums[label] * inverse_norm + bias) * trust + neutral_share * bias
                if labels > self.table.outputs:  # the second of two labels
                    scores[index, 1] = -scores[index, 0]
        return result, counts[0], counts[1]

    def attribute(self, columns: int64_t[:, ::1], signs: cython.float[:, ::1]) -> tuple[Any, Any, Any]:
        """What each key of each text adds to the signed sum of two of its columns. The features must be traced.

        Returns (text, first token, last token) for each, their discounted weights, and each text's trust. Unknown
        n-grams are left out.
        """
        features: Features = self.features
        places, weights = np.empty((3, features.max_keys()), np.int64), np.empty(features.max_keys(), np.float32)
        place_view: int64_t[:, ::1] = places
        weight_view: cython.float[::1] = weights
        trust = np.empty(features.scanner.texts, np.float32)
        trust_view: cython.float[::1] = trust
        total: Py_ssize_t = 0
        index: Py_ssize_t
        at: Py_ssize_t
        with cython.nogil:
            for index in range(features.scanner.texts):
                self._add_text(index)
                trust_view[index] = self.verdict.trust
                own_weights: p_float = cython.address(weight_view[total])
                self._weigh_keys(cython.address(columns[index, 0]), cython.address(signs[index, 0]), own_weights)
                inverse_norm: cython.float = self._inverse_norm()
                for at in range(features.count):
                    weight_view[total] = own_weights[at] * inverse_norm * self.verdict.trust
                    place_view[0, total] = index
                    place_view[1, total], place_view[2, total] = features.firsts[at], features.lasts[at]
                    total += (self.found.factors[at] != 0) | (at < features.words) | (at >= features.first_category)
        return places[:, :total], weights[:total], trust

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _add_text(self, index: Py_ssize_t) -> cython.void:
        """Extracts a text's features, sums their rows, and weighs how much of it is known."""
        self.features.extract(index)
        count: Py_ssize_t = self.features.count
        informative: Py_ssize_t = self.features.informative
        self.table.find(self.features.keys, count, self.found)
        known: int32_t = count_known(self.found, 0, informative)
        self._tally_words()
        memset(self.sums, 0, 4 * max(self.table.width, 4))
        self.table.add(self.found, count, self.sums)
        self.squared_norm = self.table.squared_norm(self.found, count) + self._norm_of_repeats()
        split_count: Py_ssize_t = self._list_split_words()
        start: Py_ssize_t = 0
        while start < split_count:
            known += self._add_subwords(self.split_words + start, min(WORDS_AT_ONCE, split_count - start))
            start += WORDS_AT_ONCE
        self.verdict = Verdict(1, known)
        if self.is_discounted:
            categories: Py_ssize_t = count_known(self.found, self.features.first_category, informative)
            self.verdict = weigh_text(self.rules, known, self.words.all + categories, self.words.known + categories)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _tally_words(self) -> cython.void:
        """Counts the words among the text's distinct tokens, and the known ones."""
        letters: cython.pointer[uint32_t] = self.features.scanner.letters
        ends: cython.pointer[uint32_t] = self.features.scanner.ends
        tokens: cython.pointer[int32_t] = self.features.firsts
        count: Py_ssize_t = self.features.first_repeat
        if count and count_known(self.found, 0, count) == count and self.features.scanner.is_word(tokens[0]):
            self.words.all = self.words.known = 1  # it only matters that there is a word at all
            return
        lasts: cython.pointer[uint32_t] = self.split_words
        at: Py_ssize_t
        for at in range(count):
            lasts[at] = letters[ends[tokens[at]] - 1]
        tally = cython.declare(Tally)
        tally_by_last_letter(lasts, self.found.factors, count, cython.address(tally))
        at = 0
        while tally.unsettled:
            if lasts[at]:
                is_word: bint = self.features.scanner.is_word(tokens[at])
                tally.words += is_word
                tally.known += is_word & (self.found.factors[at] != 0)
                tally.unsettled -= 1
            at += 1
        self.words.all, self.words.known = tally.words, tally.known

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _norm_of_repeats(self) -> cython.double:
        """What repeats add to the squared norm, beyond what every key does.

        A key's nth repeat adds 2n + 1 times its squared scale in all, which squares its count.
        """
        start: Py_ssize_t = 0 if self.features.counted else self.features.first_repeat
        end: Py_ssize_t = self.features.count if self.features.counted else self.features.words
        extra: cython.double = 0
        at: Py_ssize_t
        for at in range(start, end):
            extra += 2 * squared_scale(self.found.factors[at]) * self.features.repeats[at]
        return extra

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _repeats(self, key: Py_ssize_t) -> cython.float:
        """How often a word's key, or any key if counted, came before."""
        return self.features.repeats[key] if self.features.counted or key >= self.features.first_repeat else 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _list_split_words(self) -> Py_ssize_t:
        """Lists in `split_words` the words whose subwords must be added. A known word's dense row holds its own."""
        if self.subwords is None:
            return 0
        sparse: bint = self.table.sparse
        count: Py_ssize_t = 0
        at: Py_ssize_t
        for at in range(self.features.words):
            self.split_words[count] = at
            count += sparse | (self.found.factors[at] == 0)
        return count

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _add_subwords(self, words: cython.pointer[uint32_t], count: Py_ssize_t) -> Py_ssize_t:
        """Adds the rows of some words' subwords, and counts the known ones, leaving out those that most words have."""
        self.subwords.summarise(words, count, self.sums)
        known: Py_ssize_t = 0
        at: Py_ssize_t
        output: Py_ssize_t
        for at in range(count):
            summary: cython.pointer[Summary] = cython.address(self.subwords.summaries[at])
            for output in range(4):
                self.sums[output] += summary.sums[output]
            self.squared_norm += (2 * self._repeats(words[at]) + 1) * summary.squared_norm
            known += summary.known
            is_unseen: bint = not self.found.factors[words[at]] and words[at] < self.features.first_repeat
            self.words.known += summary.familiarity * (is_unseen & (self.words.reads_codes | (not summary.has_digits)))
        return known

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _weigh_keys(self, columns: cython.pointer[int64_t], signs: p_float, weights: p_float) -> cython.void:
        """Writes each key's own part of the signed sum of two columns. A word's includes those of its subwords."""
        key: Py_ssize_t
        at: Py_ssize_t
        self.table.weigh(self.found, self.features.count, columns, signs, weights)
        subwords = cython.declare(cython.float[MAX_SUBWORDS])
        for at in range(self._list_split_words()):
            word: Py_ssize_t = self.split_words[at]
            count: Py_ssize_t = self.subwords.find(word)
            self.table.weigh(self.subwords.found, count, columns, signs, subwords)
            for key in range(count):
                weights[word] += subwords[key]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _inverse_norm(self) -> cython.float:
        return (
            1 / sqrtf(cython.cast(cython.float, self.squared_norm))
            if self.table.normalised and self.squared_norm > 0
            else 1
        )


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def tally_by_last_letter(
    lasts: cython.pointer[uint32_t], factors: cython.pointer[uint32_t], count: int32_t, tally: cython.pointer[Tally]
) -> wide_void:
    """Tallies the tokens whose last letter shows what they are: ASCII words and punctuation, Chinese and Cyrillic.

    It replaces each letter by whether its token is still unsettled.
    """
    code_bits: uint32_t = CODE  # a compiler would fear that the stores change the globals
    other_bits: uint32_t = BEYOND_ASCII | JOINED
    total: Tally = Tally(0, 0, 0)
    at: int32_t
    for at in range(whole_vectors(count)):
        last: uint32_t = lasts[at] & -cython.cast(uint32_t, at < count)
        code: uint32_t = last & code_bits
        is_word: int32_t = within(code | 0x20, 0x61, 26) | within(code, 0x4E00, 0x5200) | within(code, 0x400, 0x82)
        is_unsettled: int32_t = (last & other_bits != 0) & ~is_word
        total.words += is_word
        total.known += is_word & (factors[at] != 0)
        total.unsettled += is_unsettled
        lasts[at] = is_unsettled
    tally[0] = total


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def within(code: uint32_t, first: uint32_t, count: uint32_t) -> bint:
    return code - first < count  # a lower code wraps round
