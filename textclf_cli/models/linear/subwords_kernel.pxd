from libc.stdint cimport int32_t, uint16_t, uint32_t

from textclf_cli.models.linear.table_kernel cimport Found, Table
from textclf_cli.text.features_kernel cimport Features

cdef enum:
    WORDS_AT_ONCE = 32  # whose subwords are looked up together
    LONGEST_CACHED = 16  # letters

# What the subwords of one word come to. It fills a cache line.
cdef struct Summary:
    uint16_t spelling[LONGEST_CACHED]  # each letter's code point plus 1, and then zeros
    float sums[4]  # of a narrow table's weights
    float squared_norm
    int32_t known  # subwords, leaving out those that most words have
    float familiarity  # the fraction of those that are known; 0 for a token that is not a word
    bint has_digits

cdef class Subwords:
    cdef Table table
    cdef Features features
    cdef Summary* cache  # may be NULL, and always is unless the table is narrow
    cdef object cache_owner
    cdef uint32_t* keys  # of some words' subwords, end to end
    cdef Found found
    cdef Summary summaries[WORDS_AT_ONCE]

    cdef void summarise(self, uint32_t* words, Py_ssize_t count, float* sums) noexcept nogil
    cdef Py_ssize_t find(self, Py_ssize_t word) noexcept nogil
    cdef Summary* _entry(self, Py_ssize_t word) noexcept nogil
    cdef void _compute(self, uint32_t* words, Py_ssize_t* places, Py_ssize_t count, float* sums) noexcept nogil
