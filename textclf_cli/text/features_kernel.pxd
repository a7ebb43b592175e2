from libc.stdint cimport int32_t, uint32_t, uint64_t

from textclf_cli.text.scanner_kernel cimport Scanner

cdef enum:
    # Character n-grams come from a word's first letters only, which bounds their number.
    MAX_NGRAM_LETTERS = 32
    MAX_SUBWORDS = 4 * MAX_NGRAM_LETTERS

cdef extern from *:
    int leading_zeros "__builtin_clz"(unsigned int bits) noexcept nogil

cdef struct Occurrence:
    uint32_t token
    uint32_t slot  # of its word in `seen`

cdef class Features:
    cdef readonly Scanner scanner
    cdef Scanner categories
    cdef Py_ssize_t order
    cdef bint counted, sublinear, positional, char_ngrams, length, frequency, traced
    cdef const uint32_t[::1] stop_keys
    cdef Py_ssize_t capacity  # over the number of keys of any text
    cdef uint64_t* seen  # a hash set of the keys so far; see `emit`
    cdef Py_ssize_t cleared  # how much of it is initialised
    cdef uint64_t stamp
    cdef uint32_t* tallies
    cdef Occurrence* waiting  # the occurrences of words that came before

    # The text that was extracted last has `count` keys. The first `words` are single tokens, and n-grams follow.
    # If sublinear, the single tokens from `first_repeat` on are words that count again.
    # Categories start at `first_category`. Past the first `informative` keys come those that every text has.
    cdef Py_ssize_t count, first_repeat, words, first_category, informative
    cdef uint32_t* keys
    cdef uint32_t* repeats  # if counted, or of a word that counts again: how often the key came before
    cdef int32_t* firsts  # of a word, or of any key if traced: its first token; or -1 - n for category n
    cdef int32_t* lasts

    # Of the word that was extracted last: so many of its first subwords are ones that almost any word has.
    cdef Py_ssize_t common_subwords

    cdef void extract(self, Py_ssize_t index) noexcept nogil
    cdef void extract_scanned(self, Py_ssize_t index) noexcept nogil
    cdef bint _is_stop_word(self, uint32_t key) noexcept nogil
    cdef Py_ssize_t extract_subwords(self, Py_ssize_t word, Py_ssize_t occurrences, uint32_t* subwords) noexcept nogil
