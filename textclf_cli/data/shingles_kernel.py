# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""Reduces a text to its wording, and hashes that whole and in shingles (runs of three words).

The wording is the tokens of the text's body (see wrapping_kernel.py) without numbers, a word such
as `ticket` before a number, and ASCII punctuation. Saved models and `split --hash` depend on every rule and
constant of the whole hashes.
"""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, bint
from cython.cimports.libc.stdint import int64_t, uint8_t, uint32_t, uint64_t
from cython.cimports.textclf_cli.data.shingles_kernel import Py_UNICODE_ISDECIMAL
from cython.cimports.textclf_cli.data.wrapping_kernel import (
    Phrases,
    body_end,
    body_start,
    core_end,
    core_start,
    is_punctuation,
    starts_line,
)
from cython.cimports.textclf_cli.text.scanner_kernel import Scanner

from textclf_cli.text import alphabet

CODE = cython.declare(uint32_t, alphabet.CODE)
UNSPACED = cython.declare(uint32_t, alphabet.UNSPACED)

# As in features_kernel.fingerprints, so that a text with nothing to drop has its usual hash as its stable one.
MIXER = cython.declare(uint64_t, 0xD6E8FEB86659FD93)
CHAINER = cython.declare(uint64_t, 0xA0761D6478BD642F)
TEXT_START = cython.declare(uint64_t, 0x2545F4914F6CDD1D)

SHINGLE_WORDS = cython.declare(Py_ssize_t, 3)
SHINGLE_CHARACTERS = cython.declare(Py_ssize_t, 6)  # in scripts without spaces, where a token is a character
SHORT_NUMBER = cython.declare(Py_ssize_t, 3)  # digits; a longer one is taken for an id
PLAIN_RUN = cython.declare(Py_ssize_t, 16)  # letters that are tested for digits at once
FEW_WORDS = cython.declare(Py_ssize_t, 3)
SEVERAL_WORDS = cython.declare(Py_ssize_t, 5)

# What comes before a word, and the fewest words of a passage that has at least such a break at both its ends.
NO_BREAK = cython.declare(uint8_t, 0)
PUNCTUATION = cython.declare(uint8_t, 1)
LINE_BREAK = cython.declare(uint8_t, 2)
LEAST_WORDS = cython.declare(Py_ssize_t[3], [8, 5, 3])
MOST_BREAKS = cython.declare(Py_ssize_t, 16)  # that are tried at each end of a text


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
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def is_plain(letters: cython.pointer[uint32_t]) -> bint:
    """Whether the next PLAIN_RUN letters are ASCII, and none is a digit."""
    found: uint32_t = 0
    at: Py_ssize_t
    for at in range(PLAIN_RUN):
        code: uint32_t = letters[at] & CODE
        found |= (cython.cast(uint32_t, code - 0x30) < 10) | (code >= 0x80)
    return not found


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def next_digit(scanner: Scanner, at: Py_ssize_t) -> Py_ssize_t:
    """The place of the first digit from `at` on, or else the text's end. It is faster than a look at each token."""
    end: Py_ssize_t = scanner.ends[scanner.count - 1] if scanner.count else 0
    while at + PLAIN_RUN <= end and is_plain(scanner.letters + at):
        at += PLAIN_RUN
    while at < end and not is_digit(scanner.letters[at]):
        at += 1
    return at


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def has_line_feed(scanner: Scanner) -> bint:
    """With no early exit the compiler vectorises this, so it is much faster than a look at each token."""
    letters: cython.pointer[uint32_t] = scanner.letters
    found: uint32_t = 0
    at: Py_ssize_t
    for at in range(scanner.ends[scanner.count - 1] if scanner.count else 0):
        found |= letters[at] & CODE == ord("\n")
    return found


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def is_among(token_hash: uint64_t, hashes: cython.const[uint64_t][::1]) -> bint:
    found: bint = False
    at: Py_ssize_t
    for at in range(hashes.shape[0]):
        found |= token_hash == hashes[at]
    return found


def first_token_hashes(scanner: Scanner) -> Any:
    """The form in which the other functions take lists of words."""
    hashes = np.empty(scanner.texts, np.uint64)
    index: Py_ssize_t
    for index in range(scanner.texts):
        scanner.scan(index)
        hashes[index] = scanner.hashes[0]
    return hashes


@cython.final
@cython.auto_pickle(False)
@cython.cclass
class Wording:
    """The wording of one text after another."""

    scanner: Scanner
    phrases: Phrases
    id_words: cython.const[uint64_t][::1]
    count: Py_ssize_t
    words: uint64_t[::1]
    widths: uint8_t[::1]  # of the shingle that ends at each word
    breaks: uint8_t[::1]  # before each word, and after the last
    chained: uint64_t[::1]  # the state of the hash before each word, and after the last
    core: uint64_t  # the hash of the words of the core, which is that of the wording if they are the same
    is_vague: bint  # it has no words, or so few that its numbers are what it says ("error 404")

    def __init__(self, scanner: Scanner, phrases: Phrases, id_words: cython.const[uint64_t][::1]) -> None:
        self.scanner, self.phrases, self.id_words = scanner, phrases, id_words
        self.words, self.chained = np.empty((2, scanner.longest + 1), np.uint64)
        self.widths, self.breaks = np.empty((2, scanner.longest + 1), np.uint8)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def read(self, index: Py_ssize_t) -> cython.void:
        self.scanner.scan(index)
        start: Py_ssize_t = body_start(self.scanner, self.phrases)
        count: Py_ssize_t = 0
        numbers: Py_ssize_t = 0
        has_short_number: bint = False
        before: uint8_t = LINE_BREAK
        last_word: uint64_t = 0
        digit_at: Py_ssize_t = next_digit(self.scanner, self.scanner.ends[start - 1] if start else 0)
        end: Py_ssize_t = body_end(self.scanner, self.phrases, start)
        core_from: Py_ssize_t = core_start(self.scanner, start, end)
        core_to: Py_ssize_t = core_end(self.scanner, self.phrases, core_from, end)
        before_core: Py_ssize_t = 0  # words
        after_core: Py_ssize_t = 0
        has_lines: bint = has_line_feed(self.scanner)
        token: Py_ssize_t
        for token in range(start, end):
            has_digit: bint = digit_at < self.scanner.ends[token]
            if has_digit:
                digit_at = next_digit(self.scanner, self.scanner.ends[token])
            if has_lines and starts_line(self.scanner, token):
                before = LINE_BREAK
            if has_digit and is_number(self.scanner, token):
                numbers += 1
                has_short_number |= count_digits(self.scanner, token) <= SHORT_NUMBER
                if is_among(last_word, self.id_words):
                    count -= 1
                    before = max(before, self.breaks[count])
                    last_word = self.words[count - 1] if count else 0
            elif is_punctuation(self.scanner, token):
                before = max(before, PUNCTUATION)
            else:
                is_unspaced: bint = self.scanner.letters[self.scanner.ends[token] - 1] & UNSPACED != 0
                last_word = self.words[count] = self.scanner.hashes[token]
                self.widths[count] = SHINGLE_CHARACTERS if is_unspaced else SHINGLE_WORDS
                self.breaks[count] = before
                before = NO_BREAK
                count += 1
                before_core += token < core_from
                after_core += token >= core_to
        self.count = count
        self.breaks[count] = LINE_BREAK
        self.is_vague = count == 0 or (count < FEW_WORDS and (has_short_number or numbers > count))
        self.chained[0] = TEXT_START
        for token in range(count):
            self.words[token] = mix(self.words[token])
            self.chained[token + 1] = self.chained[token] * CHAINER + self.words[token]
        self.core = self.chained[count]
        core_words: Py_ssize_t = count - before_core - after_core
        if core_words < count and core_words >= (FEW_WORDS if numbers else 1):
            self.core = TEXT_START
            for token in range(before_core, count - after_core):
                self.core = self.core * CHAINER + self.words[token]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def two_bits(value: uint64_t) -> uint8_t:
    return 1 << (value & 7) | 1 << (value >> 3 & 7)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def may_be_in(bloom: cython.pointer[cython.const[uint8_t]], mask: uint64_t, value: uint64_t) -> bint:
    return bloom[value >> 6 & mask] & two_bits(value) == two_bits(value)


def bloom_filter(values: cython.const[uint64_t][::1]) -> Any:
    """A power of two of bytes, in which each value sets two bits of one byte."""
    bloom = np.zeros(1 << int(4 * values.shape[0]).bit_length(), np.uint8)
    view: uint8_t[::1] = bloom
    at: Py_ssize_t
    for at in range(values.shape[0]):
        view[values[at] >> 6 & (view.shape[0] - 1)] |= two_bits(values[at])
    return bloom


@cython.final
@cython.auto_pickle(False)
@cython.cclass
class PassageFinder:
    """Looks in a text for a passage that is the whole wording of another text, known only by its hash."""

    wording: Wording
    known: cython.const[uint64_t][::1]
    shift: cython.int
    present: cython.const[uint8_t][::1]
    powers: uint64_t[::1]

    def __init__(self, wording: Wording, known: Any, shift: int, present: Any) -> None:
        """`known` has hashes without their lowest `shift` bits, ascending.

        `present` is a Bloom filter of them, as `bloom_filter` makes it, which spares most searches.
        """
        self.wording, self.known, self.shift, self.present = wording, known, shift, present
        self.powers = np.cumprod(np.full(wording.scanner.longest + 1, CHAINER, np.uint64))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def has_passage(self) -> bint:
        """Tries every passage at the start or the end of the text, and those between an early and a late break."""
        count: Py_ssize_t = self.wording.count
        starts = cython.declare(Py_ssize_t[16])  # MOST_BREAKS
        found: Py_ssize_t = 0
        word: Py_ssize_t
        at: Py_ssize_t
        chained: cython.pointer[uint64_t] = cython.address(self.wording.chained[0])
        powers: cython.pointer[uint64_t] = cython.address(self.powers[0])
        present: cython.pointer[cython.const[uint8_t]] = cython.address(self.present[0])
        mask: uint64_t = self.present.shape[0] - 1
        shift: cython.int = self.shift
        for word in range(1, count):
            head: uint64_t = mix(chained[word]) >> shift
            tail: uint64_t = mix(chained[count] - (chained[word] - TEXT_START) * powers[count - word - 1]) >> shift
            is_likely: bint = may_be_in(present, mask, head) | may_be_in(present, mask, tail)
            if is_likely and (self.is_known(0, word) or self.is_known(word, count)):
                return True
            if found < MOST_BREAKS:
                starts[found] = word
                found += self.wording.breaks[word] != NO_BREAK
        tried: Py_ssize_t = 0
        for word in range(count - 1, 0, -1):
            if self.wording.breaks[word] and tried < MOST_BREAKS:
                tried += 1
                for at in range(found):
                    if self.is_known(starts[at], word):
                        return True
        return False

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def is_known(self, start: Py_ssize_t, end: Py_ssize_t) -> bint:
        least: Py_ssize_t = LEAST_WORDS[min(self.wording.breaks[start], self.wording.breaks[end])]
        if (end - start) * SHINGLE_WORDS < least * self.wording.widths[start]:  # two unspaced characters make a word
            return False
        lead: uint64_t = (self.wording.chained[start] - TEXT_START) * self.powers[end - start - 1]
        value: uint64_t = mix(self.wording.chained[end] - lead) >> self.shift
        if not may_be_in(cython.address(self.present[0]), self.present.shape[0] - 1, value):
            return False
        low: Py_ssize_t = 0
        size: Py_ssize_t = self.known.shape[0]
        while size > 1:  # a binary search without branches
            low += size // 2 * (self.known[low + size // 2] <= value)
            size -= size // 2
        return self.known[low] == value


def wordings(wording: Wording, finder: PassageFinder | None) -> tuple[Any, Any, Any, Any, Any]:
    """Returns five things: for each text the hashes of its wording and its core, or 0 if vague; its number of shingles;
    all the shingles; and for each text whether `finder`, if there is one, finds a passage in it.
    """
    texts: Py_ssize_t = wording.scanner.texts
    hashes, cores, sizes = np.empty(texts, np.uint64), np.empty(texts, np.uint64), np.empty(texts, np.int64)
    core_view: uint64_t[::1] = cores
    shingles = np.empty(wording.scanner.characters + 1, np.uint32)
    hash_view: uint64_t[::1] = hashes
    size_view: int64_t[::1] = sizes
    shingle_view: uint32_t[::1] = shingles
    found = np.zeros(texts, np.uint8)
    found_view: uint8_t[::1] = found
    total: Py_ssize_t = 0
    index: Py_ssize_t
    word: Py_ssize_t
    with cython.nogil:
        for index in range(texts):
            wording.read(index)
            total_before: Py_ssize_t = total
            for word in range(wording.count):
                width: Py_ssize_t = wording.widths[word]
                if word + 1 >= width:
                    shingle_view[total] = hash_run(cython.address(wording.words[word + 1 - width]), width)
                    total += 1
            hash_view[index] = 0 if wording.is_vague else mix(wording.chained[wording.count])
            core_view[index] = 0 if wording.is_vague else mix(wording.core)
            size_view[index] = total - total_before
            found_view[index] = finder is not None and finder.has_passage()
    return hashes, cores, sizes, shingles[:total].copy(), found.view(np.bool_)


def stable_hashes(scanner: Scanner, phrases: Phrases) -> Any:
    """For each text, a hash of the tokens of its body. Numbers count only in a text of few words."""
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
            start: Py_ssize_t = body_start(scanner, phrases)
            for token in range(start, body_end(scanner, phrases, start)):
                with_numbers = with_numbers * CHAINER + mix(scanner.hashes[token])
                if not is_number(scanner, token):
                    without_numbers = without_numbers * CHAINER + mix(scanner.hashes[token])
                    words += not is_punctuation(scanner, token)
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
