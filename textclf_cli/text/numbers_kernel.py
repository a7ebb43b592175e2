# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""Finds the features and tokens that have digits in them, which could give away a PIN or a card number."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, bint
from cython.cimports.libc.stdint import int64_t, uint8_t, uint32_t
from cython.cimports.libc.string import memset
from cython.cimports.textclf_cli.machine import unlikely
from cython.cimports.textclf_cli.text.features_kernel import MAX_NGRAM_LETTERS, MAX_SUBWORDS, Features
from cython.cimports.textclf_cli.text.scanner_kernel import Scanner, Source, is_digit

from textclf_cli.text import alphabet

CODE = cython.declare(uint32_t, alphabet.CODE)
FIRST_OTHER_DIGIT = cython.declare(uint32_t, alphabet.ZEROS[0])  # after the ASCII ones
IN_NGRAM = cython.declare(Py_ssize_t, 255)  # in place of a number of digits, and higher than any


def digit_counts(scanner: Scanner) -> Any:
    """For all tokens end to end: how many digits it has."""
    counts = np.empty(scanner.characters + 1, np.uint8)
    count_view: uint8_t[::1] = counts
    total: Py_ssize_t = 0
    index: Py_ssize_t
    token: Py_ssize_t
    with cython.nogil:
        for index in range(scanner.texts):
            scanner.scan(index)
            for token in range(scanner.count):
                count_view[total + token] = min(scanner.digits(token), IN_NGRAM)
            total += scanner.count
    return counts[:total]


def number_keys(features: Features) -> tuple[Any, Any, Any]:
    """How many of each text's features have a digit; their keys end to end; and how many digits each has.

    Only a word or a category gets its true number of digits. `features` must be traced.
    """
    scanner: Scanner = features.scanner
    sizes = np.zeros(scanner.texts, np.int64)
    # A word of n letters has at most 4n character n-grams. Pages that are never touched cost nothing.
    char_ngrams: Py_ssize_t = 4 * scanner.characters if features.char_ngrams else 0
    keys = np.empty(features.max_keys() + char_ngrams + MAX_SUBWORDS, np.uint32)
    counts = np.empty(len(keys), np.uint8)
    count_view: uint8_t[::1] = counts
    size_view: int64_t[::1] = sizes
    key_view: uint32_t[::1] = keys
    before: int64_t[::1] = np.zeros(scanner.longest + 2, np.int64)  # the digits before each token
    total: Py_ssize_t = 0
    index: Py_ssize_t
    at: Py_ssize_t
    with cython.nogil:
        for index in range(scanner.texts):
            if features.categories is None and not may_have_digits(scanner.sources[index]):
                continue
            scanner.scan(index)
            count_digits_before(scanner, cython.address(before[0]))
            if not before[scanner.count] and features.categories is None:
                continue
            features.extract_scanned(index)
            start: Py_ssize_t = total
            for at in range(features.informative):
                first: Py_ssize_t = features.firsts[at]
                digits: Py_ssize_t
                if first < 0:
                    digits = features.categories.digits(-1 - first)
                else:
                    digits = before[features.lasts[at] + 1] - before[first]
                if not digits:
                    continue
                alone: bint = at < features.words or first < 0
                key_view[total] = features.keys[at]
                count_view[total] = min(digits, IN_NGRAM) if alone else IN_NGRAM
                total += 1
                if at < features.words and features.char_ngrams:
                    grams: Py_ssize_t = copy_digit_grams(features, at, cython.address(key_view[total]))
                    count_view[total : total + grams] = IN_NGRAM
                    total += grams
            size_view[index] = total - start
    return sizes, keys[:total].copy(), counts[:total].copy()


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def may_have_digits(source: Source) -> bint:
    """A quick test before a scan: false only for ASCII without digits. Other characters, such as ², may fold to one."""
    if source.kind != 1:
        return True
    characters: cython.pointer[uint8_t] = cython.cast(cython.pointer[uint8_t], source.data)
    found: uint8_t = 0
    at: Py_ssize_t
    for at in range(source.length):  # with no early exit, the compiler vectorises it
        found |= (cython.cast(uint8_t, characters[at] - 0x30) < 10) | (characters[at] >> 7)
    return found


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def count_digits_before(scanner: Scanner, before: cython.pointer[int64_t]) -> cython.void:
    """Sets how many digits come before each token of the scanned text, and then how many there are in all.

    One loop over all letters is much faster than one for each token, whose end the processor cannot foresee.
    """
    memset(before, 0, 8 * (scanner.count + 1))
    if not scanner.count:
        return
    letters: cython.pointer[uint32_t] = scanner.letters
    token: Py_ssize_t = 0
    at: Py_ssize_t
    for at in range(scanner.ends[scanner.count - 1]):
        code: uint32_t = letters[at] & CODE
        if unlikely((cython.cast(uint32_t, code - 0x30) < 10) | (code >= FIRST_OTHER_DIGIT)) and is_digit(code):
            while scanner.ends[token] <= at:
                token += 1
            before[token + 1] += 1
    for token in range(scanner.count):
        before[token + 1] += before[token]


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def copy_digit_grams(features: Features, word: Py_ssize_t, keys: cython.pointer[uint32_t]) -> Py_ssize_t:
    """Copies those of a word's character n-grams that have a digit, and counts them.

    `extract_subwords` lists the n-grams by size, then by place, and the word's two edges count as places.
    """
    subwords = cython.declare(uint32_t[MAX_SUBWORDS])
    features.extract_subwords(word, 0, subwords)
    start: Py_ssize_t = features.scanner.start(features.firsts[word])
    letters: cython.pointer[uint32_t] = features.scanner.letters + start
    length: Py_ssize_t = min(features.scanner.ends[features.firsts[word]] - start, MAX_NGRAM_LETTERS)
    gram: Py_ssize_t = features.frequency
    count: Py_ssize_t = 0
    size: Py_ssize_t
    place: Py_ssize_t
    at: Py_ssize_t
    for size in range(2, 6):
        for place in range(-1, length + 2 - size):
            has_digit: bint = False
            for at in range(max(place, 0), min(place + size, length)):
                has_digit |= is_digit(letters[at] & CODE)
            keys[count] = subwords[gram]
            count += has_digit
            gram += 1
    return count
