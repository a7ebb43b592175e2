# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""The loops of contexts.py, which tell the uses of a word that repeat an earlier use from those that do not."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, bint
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t, uint32_t, uint64_t
from cython.cimports.textclf_cli.data.wrapping_kernel import is_punctuation
from cython.cimports.textclf_cli.text.scanner_kernel import Scanner

from textclf_cli.text import alphabet

if not cython.compiled:
    raise ImportError("textclf's kernels are not compiled: run `pip install .`")

WORDS_EACH_SIDE = 4
WORDS_ALIKE = 3  # of the words round two uses, so many in the same places make one a repeat of the other
REACH = cython.declare(Py_ssize_t, WORDS_EACH_SIDE)
LEAST_EQUAL = cython.declare(Py_ssize_t, WORDS_ALIKE)
CODE = cython.declare(uint32_t, alphabet.CODE)
FIRST_OTHER_DIGIT = cython.declare(uint32_t, alphabet.ZEROS[0])
CHAINER = cython.declare(uint64_t, 0xA0761D6478BD642F)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def most_digits(scanner: Scanner) -> Py_ssize_t:
    """A quick upper bound on the digits of the scanned text."""
    count: Py_ssize_t = 0
    at: Py_ssize_t
    for at in range(scanner.ends[scanner.count - 1] if scanner.count else 0):
        code: uint32_t = scanner.letters[at] & CODE
        count += (cython.cast(uint32_t, code - 0x30) < 10) | (code >= FIRST_OTHER_DIGIT)
    return count


def read_words(scanner: Scanner, least_digits: Py_ssize_t = 0) -> tuple[Any, Any, Any]:
    """The number of words of each text; and for all words end to end, a key that is never 0 and the number of digits.

    Punctuation is passed over, since quoting puts a `>` wherever it breaks a line. Numbers in a row are one word.
    A text that surely has fewer than `least_digits` is taken to have no words.
    """
    sizes = np.empty(scanner.texts, np.int64)
    keys, digits = np.empty(scanner.characters + 1, np.uint32), np.empty(scanner.characters + 1, np.int32)
    size_view: int64_t[::1] = sizes
    key_view: uint32_t[::1] = keys
    digit_view: int32_t[::1] = digits
    total: Py_ssize_t = 0
    index: Py_ssize_t
    token: Py_ssize_t
    with cython.nogil:
        for index in range(scanner.texts):
            scanner.scan(index)
            start: Py_ssize_t = total
            after_number: bint = False
            digits_at_most: Py_ssize_t = most_digits(scanner)
            for token in range(scanner.count if digits_at_most >= least_digits else 0):
                if is_punctuation(scanner, token):
                    continue
                is_number: bint = not scanner.is_word(token)
                if not (is_number and after_number):
                    key_view[total] = digit_view[total] = 0
                    total += 1
                key_view[total - 1] = (key_view[total - 1] + scanner.hashes[token]) * CHAINER >> 32 | 1
                digit_view[total - 1] += scanner.digits(token) if digits_at_most else 0
                after_number = is_number
            size_view[index] = total - start
    return sizes, keys[:total], digits[:total]


def mark_repeats(
    sizes: int64_t[::1],
    keys: uint32_t[::1],
    ids: int32_t[::1],
    sources: int64_t[::1],
    contexts: uint32_t[:, :, ::1],
    counts: int32_t[::1],
    last_sources: int64_t[::1],
    repeating: uint8_t[::1],
) -> None:
    """Goes through the words of some texts, which have these `sizes` and `sources`. A source's texts come together.

    `keys` and `ids` have an entry for each word. Those with an id of -1 are only context.
    For each id, `contexts` keeps the first few uses that were no repeat, and `counts` their number.
    `repeating` marks the texts that have a repeat.
    """
    context = cython.declare(uint32_t[8])  # REACH on each side
    end: Py_ssize_t = 0
    text: Py_ssize_t
    word: Py_ssize_t
    at: Py_ssize_t
    use: Py_ssize_t
    with cython.nogil:
        for text in range(sizes.shape[0]):
            start: Py_ssize_t = end
            end += sizes[text]
            for word in range(start, end):
                id: Py_ssize_t = ids[word]
                if id < 0 or counts[id] == contexts.shape[1] or last_sources[id] == sources[text]:
                    continue
                last_sources[id] = sources[text]
                for at in range(REACH):
                    context[at] = keys[word - 1 - at] if word - 1 - at >= start else 0
                    context[REACH + at] = keys[word + 1 + at] if word + 1 + at < end else 0
                is_repeat: bint = False
                for use in range(counts[id]):
                    equal: Py_ssize_t = 0
                    for at in range(2 * REACH):
                        equal += (context[at] == contexts[id, use, at]) & (context[at] != 0)
                    is_repeat |= equal >= LEAST_EQUAL
                repeating[text] |= is_repeat
                if not is_repeat:
                    for at in range(2 * REACH):
                        contexts[id, counts[id], at] = context[at]
                    counts[id] += 1
