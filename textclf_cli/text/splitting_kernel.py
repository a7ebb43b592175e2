# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""Splits folded letters (see alphabet.py) into tokens and hashes them. Saved models depend on every rule here."""

import cython
from cython import Py_ssize_t, bint
from cython.cimports.libc.stdint import int8_t, uint32_t, uint64_t
from cython.cimports.libc.string import memset
from cython.cimports.textclf_cli.machine import wide_void
from cython.cimports.textclf_cli.text.splitting_kernel import BLOCK

from textclf_cli.text import alphabet

CODE = cython.declare(uint32_t, alphabet.CODE)
VISIBLE = cython.declare(uint32_t, alphabet.VISIBLE)
WORD = cython.declare(uint32_t, alphabet.WORD)
ATTACHED = cython.declare(uint32_t, alphabet.ATTACHED)
UNSPACED = cython.declare(uint32_t, alphabet.UNSPACED)
LETTER_SPREAD = cython.declare(uint64_t, 0x9E3779B97F4A7C15)


def split(
    letters: cython.pointer[uint32_t],
    length: Py_ssize_t,
    scratch: cython.pointer[int8_t],
    hashes: cython.pointer[uint64_t],
    ends: cython.pointer[uint32_t],
    unspaced: cython.pointer[bint],
) -> Py_ssize_t:
    """Writes each token's hash and end, and whether any is of a script without spaces, and counts the tokens.

    Token ends are too irregular for a branch: every letter stores, and only an end moves on.
    """
    joins: cython.pointer[int8_t] = scratch
    closes: cython.pointer[int8_t] = joins + length + BLOCK + 1
    at: Py_ssize_t
    for at in range(0, BLOCK + 1, 8):  # in pieces that need no call
        memset(letters + length + at, 0, 4 * 8)
    every: uint32_t = 0
    mark_boundaries(letters, length, joins, closes, cython.address(every))
    unspaced[0] = every & UNSPACED != 0
    code_bits: uint32_t = CODE
    count: Py_ssize_t = 0
    state: uint64_t = absorb(0, letters[0] & code_bits)
    group: Py_ssize_t
    step: Py_ssize_t
    for group in range(0, length, 4):
        for step in range(4):  # the compiler unrolls this
            at = group + step + 1
            hashes[count] = state
            ends[count] = at
            count += closes[at]
            state = absorb(state & joins[at], letters[at] & code_bits)
    return count


def hash_of_ascii(token: cython.p_const_char) -> uint64_t:
    """The hash that `split` gives a token of these letters."""
    state: uint64_t = 0
    while token[0]:
        state = absorb(state, token[0])
        token += 1
    return state


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def absorb(state: uint64_t, code: uint32_t) -> uint64_t:
    """Adds a letter to a token's hash. The multiplication does not wait for the last letter, which is fast."""
    return (state << 23 | state >> 41) + code * LETTER_SPREAD


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def mark_boundaries(
    letters: cython.pointer[uint32_t],
    length: Py_ssize_t,
    joins: cython.pointer[int8_t],
    closes: cython.pointer[int8_t],
    every: cython.pointer[uint32_t],
) -> wide_void:
    """For letters 1 to `length`, sets `joins` to all ones if it joins the letter before, and `closes` to 1 if a token
    ends before it. `every` gets the bits of all letters. It runs on to the end of a BLOCK, which must be zeros.
    """
    word: uint32_t = WORD  # a compiler would fear that the stores change the globals
    attached: uint32_t = ATTACHED
    visible: uint32_t = VISIBLE
    bits: uint32_t = 0
    at: Py_ssize_t
    for at in range(1, ((length + BLOCK - 1) & -BLOCK) + 1):
        previous: uint32_t = letters[at - 1]
        apart: int8_t = letters[at] & (previous & word | attached) == 0
        joins[at] = apart - 1
        closes[at] = apart & (previous & visible != 0)
        bits |= previous
    every[0] = bits
