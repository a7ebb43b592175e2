# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""The tokens of a batch of texts as arrays: their keys, which of them are words, and one hash for each text."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, bint
from cython.cimports.libc.stdint import int64_t, uint8_t, uint32_t, uint64_t
from cython.cimports.textclf_cli.text.hashing import chain, mix, text_start, word_key
from cython.cimports.textclf_cli.text.scanner_kernel import Scanner


def token_keys(scanner: Scanner) -> tuple[Any, Any]:
    """The number of tokens of each text, and their word keys end to end; 0 for `<unk>`."""
    sizes, keys = np.empty(scanner.texts, np.int64), np.empty(scanner.characters + 1, np.uint32)
    size_view: int64_t[::1] = sizes
    key_view: uint32_t[::1] = keys
    total: Py_ssize_t = 0
    index: Py_ssize_t
    token: Py_ssize_t
    with cython.nogil:
        for index in range(scanner.texts):
            scanner.scan(index)
            for token in range(scanner.count):
                known: bint = scanner.hashes[token] != scanner.unknown
                key_view[total + token] = word_key(mix(scanner.hashes[token])) * known
            size_view[index] = scanner.count
            total += scanner.count
    return sizes, keys[:total].copy()


def word_flags(scanner: Scanner) -> Any:
    """For all tokens end to end: whether it is a word or an emoji, and not a number, punctuation or `<unk>`."""
    flags = np.empty(scanner.characters + 1, np.uint8)
    flag_view: uint8_t[::1] = flags
    total: Py_ssize_t = 0
    index: Py_ssize_t
    token: Py_ssize_t
    with cython.nogil:
        for index in range(scanner.texts):
            scanner.scan(index)
            for token in range(scanner.count):
                flag_view[total + token] = scanner.hashes[token] != scanner.unknown and scanner.is_word(token)
            total += scanner.count
    return flags[:total].view(np.bool_)


def fingerprints(scanner: Scanner) -> tuple[Any, Any]:
    """For each text, a 64-bit hash of its tokens and their number."""
    hashes, sizes = np.empty(scanner.texts, np.uint64), np.empty(scanner.texts, np.int64)
    hash_view: uint64_t[::1] = hashes
    size_view: int64_t[::1] = sizes
    index: Py_ssize_t
    token: Py_ssize_t
    with cython.nogil:
        for index in range(scanner.texts):
            scanner.scan(index)
            state: uint64_t = text_start()
            for token in range(scanner.count):
                state = chain(state, mix(scanner.hashes[token]))
            hash_view[index], size_view[index] = mix(state), scanner.count
    return hashes, sizes
