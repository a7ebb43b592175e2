from libc.stdint cimport int32_t, uint32_t, uint64_t

from textclf_cli.text.scanner_kernel cimport Scanner

cdef enum:
    # Character n-grams come from a word's first letters only, which bounds their number.
    LONGEST_SPELLING = 32
    SPELLING_WITH_EDGES = LONGEST_SPELLING + 2
    MOST_SPELLING_KEYS = 4 * SPELLING_WITH_EDGES + 1

cdef class Features:
    cdef readonly Scanner scanner
    cdef Scanner categories
    cdef Py_ssize_t order
    cdef bint counted, positional, char_ngrams, length, frequency, traced
    cdef const uint32_t[::1] stop_keys
    cdef uint32_t* seen
    cdef uint32_t* tallies

    # The text that was extracted last. Words come first, categories from `textual` on, and from `telling` on, keys
    # that every text has.
    cdef Py_ssize_t count, words, textual, telling
    cdef uint32_t* keys
    cdef uint32_t* repeats  # if counted: how often the key came before
    cdef int32_t* firsts  # of a word, or of any key if traced: its first token; or -1 - n for category n
    cdef int32_t* lasts

    # The word that was spelt last. Of its `spelt` keys, the first `vague` are ones that almost any word has.
    cdef Py_ssize_t spelt, vague
    cdef uint32_t spelling[MOST_SPELLING_KEYS]

    cdef void extract(self, Py_ssize_t index) noexcept nogil
    cdef bint _is_stop_word(self, uint32_t key) noexcept nogil
    cdef Py_ssize_t spell(self, Py_ssize_t word, Py_ssize_t occurrences) noexcept nogil
