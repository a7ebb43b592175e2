from libc.stdint cimport uint32_t, uint64_t

from textclf_cli.text.scanner_kernel cimport Scanner

cdef enum:
    # Character n-grams come from a word's first letters only, which bounds their number.
    LONGEST_SPELLING = 32
    SPELLING_WITH_EDGES = LONGEST_SPELLING + 2
    MOST_SPELLING_KEYS = 4 * SPELLING_WITH_EDGES

cdef class Features:
    cdef readonly Scanner scanner
    cdef Py_ssize_t most_keys
    cdef uint32_t* seen

    # The text that was extracted last. Words come first.
    cdef Py_ssize_t count
    cdef Py_ssize_t words
    cdef uint32_t* keys
    cdef uint32_t* word_tokens

    # The word that was spelt last. Pairs of characters come first.
    cdef Py_ssize_t pairs
    cdef uint32_t spelling[MOST_SPELLING_KEYS]

    cdef void extract(self, Py_ssize_t index) noexcept nogil
    cdef Py_ssize_t spell(self, Py_ssize_t word) noexcept nogil
