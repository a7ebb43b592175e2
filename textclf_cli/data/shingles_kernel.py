# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""Reduces a text to its wording, and hashes that whole and in shingles (runs of three words).

The wording is the text's tokens without reply marks at the start (`RE:`), numbers, a word such
as `ticket` before a number, and ASCII punctuation. Saved models and `split --hash` depend on every rule and
constant of the whole hashes.
"""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, bint
from cython.cimports.libc.stdint import int64_t, uint8_t, uint32_t, uint64_t
from cython.cimports.textclf_cli.data.shingles_kernel import Py_UNICODE_ISDECIMAL
from cython.cimports.textclf_cli.text.scanner_kernel import Scanner

from textclf_cli.text import alphabet

CODE = cython.declare(uint32_t, alphabet.CODE)
WORD = cython.declare(uint32_t, alphabet.WORD)
UNSPACED = cython.declare(uint32_t, alphabet.UNSPACED)

# As in features_kernel.fingerprints, so that a text with nothing to drop has its usual hash as its stable one.
MIXER = cython.declare(uint64_t, 0xD6E8FEB86659FD93)
CHAINER = cython.declare(uint64_t, 0xA0761D6478BD642F)
TEXT_START = cython.declare(uint64_t, 0x2545F4914F6CDD1D)

SHINGLE_WORDS = cython.declare(Py_ssize_t, 3)
SHINGLE_CHARACTERS = cython.declare(Py_ssize_t, 6)  # in scripts without spaces, where a token is a character
SHORT_NUMBER = cython.declare(Py_ssize_t, 3)  # digits; a longer one is taken for an id
FEW_WORDS = cython.declare(Py_ssize_t, 3)
SEVERAL_WORDS = cython.declare(Py_ssize_t, 5)
COLON = cython.declare(uint32_t, ord(":"))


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
def is_digit(letter: uint32_t) -> bint:
    """Of any script."""
    code: uint32_t = letter & CODE
    if code < 0x80:
        return cython.cast(uint32_t, code - 0x30) < 10
    return Py_UNICODE_ISDECIMAL(code)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def count_digits(scanner: Scanner, token: Py_ssize_t) -> Py_ssize_t:
    digits: Py_ssize_t = 0
    at: Py_ssize_t
    for at in range(scanner.ends[token - 1] if token else 0, scanner.ends[token]):
        digits += is_digit(scanner.letters[at])
    return digits


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def is_number(scanner: Scanner, token: Py_ssize_t) -> bint:
    """Whether the token is all digits, or has many. One such as `mp3` or `A320` is a word."""
    digits: Py_ssize_t = count_digits(scanner, token)
    return digits > SHORT_NUMBER or digits == scanner.ends[token] - scanner.start(token)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def next_digit(scanner: Scanner, at: Py_ssize_t) -> Py_ssize_t:
    """The place of the first digit from `at` on, or else the text's end. It is faster than a look at each token."""
    end: Py_ssize_t = scanner.ends[scanner.count - 1] if scanner.count else 0
    while at < end and not is_digit(scanner.letters[at]):
        at += 1
    return at


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def is_among(token_hash: uint64_t, hashes: cython.const[uint64_t][::1]) -> bint:
    found: bint = False
    at: Py_ssize_t
    for at in range(hashes.shape[0]):
        found |= token_hash == hashes[at]
    return found


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def is_reply_mark(scanner: Scanner, token: Py_ssize_t, marks: cython.const[uint64_t][::1]) -> bint:
    """Whether the token is one of `marks`, and a colon and more text follow it."""
    if token + 2 >= scanner.count or scanner.letters[scanner.ends[token + 1] - 1] & CODE != COLON:
        return False
    return is_among(scanner.hashes[token], marks)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def past_reply_marks(scanner: Scanner, marks: cython.const[uint64_t][::1]) -> Py_ssize_t:
    token: Py_ssize_t = 0
    while is_reply_mark(scanner, token, marks):
        token += 2
    return token


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def is_punctuation(letter: uint32_t) -> bint:
    return letter & CODE < 0x80 and not letter & WORD


def first_token_hashes(scanner: Scanner) -> Any:
    """The form in which the other functions take lists of words."""
    hashes = np.empty(scanner.texts, np.uint64)
    index: Py_ssize_t
    for index in range(scanner.texts):
        scanner.scan(index)
        hashes[index] = scanner.hashes[0]
    return hashes


def wordings(
    scanner: Scanner, marks: cython.const[uint64_t][::1], id_words: cython.const[uint64_t][::1]
) -> tuple[Any, Any, Any]:
    """For each text, the hash of its wording and its number of shingles; and all the shingles end to end.

    The hash is 0 if the text has no wording, or so little that its numbers are what it says ("error 404").
    """
    hashes, sizes = np.empty(scanner.texts, np.uint64), np.empty(scanner.texts, np.int64)
    shingles = np.empty(scanner.characters + 1, np.uint32)
    hash_view: uint64_t[::1] = hashes
    size_view: int64_t[::1] = sizes
    shingle_view: uint32_t[::1] = shingles
    width_view: uint8_t[::1] = np.empty(scanner.longest + 1, np.uint8)  # of the shingle that ends at each word
    total: Py_ssize_t = 0
    index: Py_ssize_t
    token: Py_ssize_t
    with cython.nogil:
        for index in range(scanner.texts):
            scanner.scan(index)
            words: Py_ssize_t = 0  # those kept so far take the place of the tokens already read
            numbers: Py_ssize_t = 0
            has_short_number: bint = False
            digit_at: Py_ssize_t = next_digit(scanner, 0)
            for token in range(past_reply_marks(scanner, marks), scanner.count):
                last: uint32_t = scanner.letters[scanner.ends[token] - 1]
                has_digit: bint = digit_at < scanner.ends[token]
                if has_digit:
                    digit_at = next_digit(scanner, scanner.ends[token])
                if has_digit and is_number(scanner, token):
                    numbers += 1
                    has_short_number |= count_digits(scanner, token) <= SHORT_NUMBER
                    if words and is_among(scanner.hashes[words - 1], id_words):
                        words -= 1
                elif not is_punctuation(last):
                    scanner.hashes[words] = scanner.hashes[token]
                    width_view[words] = SHINGLE_CHARACTERS if last & UNSPACED else SHINGLE_WORDS
                    words += 1

            whole: uint64_t = TEXT_START
            total_before: Py_ssize_t = total
            for token in range(words):
                scanner.hashes[token] = mix(scanner.hashes[token])
                whole = whole * CHAINER + scanner.hashes[token]
                width: Py_ssize_t = width_view[token]
                if token + 1 >= width:
                    shingle_view[total] = hash_run(scanner.hashes + token + 1 - width, width)
                    total += 1
            is_vague: bint = words == 0 or (words < FEW_WORDS and (has_short_number or numbers > words))
            hash_view[index] = 0 if is_vague else mix(whole)
            size_view[index] = total - total_before
    return hashes, sizes, shingles[:total].copy()


def stable_hashes(scanner: Scanner, marks: cython.const[uint64_t][::1]) -> Any:
    """For each text, a hash of its tokens after any reply marks. Numbers count only in a text of few words."""
    hashes = np.empty(scanner.texts, np.uint64)
    hash_view: uint64_t[::1] = hashes
    index: Py_ssize_t
    token: Py_ssize_t
    with cython.nogil:
        for index in range(scanner.texts):
            scanner.scan(index)
            with_numbers: uint64_t = TEXT_START
            without_numbers: uint64_t = TEXT_START
            words: Py_ssize_t = 0
            for token in range(past_reply_marks(scanner, marks), scanner.count):
                with_numbers = with_numbers * CHAINER + mix(scanner.hashes[token])
                if not is_number(scanner, token):
                    without_numbers = without_numbers * CHAINER + mix(scanner.hashes[token])
                    words += not is_punctuation(scanner.letters[scanner.ends[token] - 1])
            hash_view[index] = mix(without_numbers if words >= SEVERAL_WORDS else with_numbers)
    return hashes


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def hash_run(words: cython.pointer[uint64_t], count: Py_ssize_t) -> uint32_t:
    state: uint64_t = 0
    at: Py_ssize_t
    for at in range(count):
        state = (state + words[at]) * CHAINER
    return cython.cast(uint32_t, state >> 32)
