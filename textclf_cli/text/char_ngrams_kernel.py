# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""Hashes the character n-grams of a word. Saved models depend on every rule and constant here."""

import cython
from cython import Py_ssize_t
from cython.cimports.libc.stdint import uint32_t, uint64_t
from cython.cimports.textclf_cli.text.hashing import chain, even_key, mix

from textclf_cli.text import alphabet

CODE = cython.declare(uint32_t, alphabet.CODE)
CHAR_NGRAM = cython.declare(uint64_t, 0x589965CC75374CC3)


def write_char_ngrams(
    letters: cython.pointer[uint32_t], length: Py_ssize_t, keys: cython.pointer[uint32_t]
) -> Py_ssize_t:
    """Writes the keys of a word's 2- to 5-grams, by size and then by place, and counts them. Its edges are letters too.

    Each letter ends one n-gram of each size. Those that would start before the word land just before their size's
    keys, where real ones overwrite them.
    """
    threes: cython.pointer[uint32_t] = keys + length + 1
    fours: cython.pointer[uint32_t] = threes + length
    fives: cython.pointer[uint32_t] = fours + length - 1
    edge: uint64_t = mix(CHAR_NGRAM)
    one: uint64_t = chain(CHAR_NGRAM, edge)
    two: uint64_t = 0
    three: uint64_t = 0
    four: uint64_t = 0
    at: Py_ssize_t
    for at in range(length + 1):
        code: uint64_t = mix(CHAR_NGRAM + (letters[at] & CODE) * (at < length))
        fives[at - 3] = even_key(chain(four, code))
        four, three, two, one = chain(three, code), chain(two, code), chain(one, code), chain(CHAR_NGRAM, code)
        fours[at - 2] = even_key(four)
        threes[at - 1] = even_key(three)
        keys[at] = even_key(two)
    return fives - keys + max(length - 2, 0)
