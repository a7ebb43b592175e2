from libc.stdint cimport int32_t, uint32_t, uint64_t

from textclf_cli.text.key_list_kernel cimport KeyList
from textclf_cli.text.scanner_kernel cimport Scanner

cdef enum:
    # Character n-grams come from a word's first letters only, which bounds their number.
    MAX_NGRAM_LETTERS = 32
    MAX_SUBWORDS = 4 * MAX_NGRAM_LETTERS

cdef class Features:
    cdef readonly Scanner scanner
    cdef Scanner categories
    cdef Py_ssize_t order
    cdef bint counted, sublinear, positional, char_ngrams, length, frequency, traced
    cdef const uint32_t[::1] stop_keys
    cdef KeyList list

    # Scratch space, with a place for each token.
    cdef uint64_t* hashes  # mixed, and 0 for `<unk>`. The start of the text has its own, at -1.
    cdef uint64_t* sequence  # some of those
    cdef uint64_t* grams[2]
    cdef uint32_t* new_keys  # on their way into the list
    cdef int32_t* places  # the token for each place in `sequence`

    # The text that was extracted last has `count` keys. The first `words` are single tokens, and n-grams follow.
    # If sublinear, the single tokens from `first_repeat` on are words that count again.
    # Categories start at `first_category`. Past the first `informative` keys come those that every text has.
    cdef Py_ssize_t count, first_repeat, words, first_category, informative
    # These arrays belong to the list.
    cdef uint32_t* keys
    cdef uint32_t* repeats  # if counted, or of a word that counts again: how often the key came before
    cdef int32_t* firsts  # of a word, or of any key if traced: its first token; or -1 - n for category n
    cdef int32_t* lasts

    # Of the word that was extracted last: so many of its first subwords are ones that almost any word has.
    cdef Py_ssize_t common_subwords

    cdef void extract(self, Py_ssize_t index) noexcept nogil
    cdef void extract_scanned(self, Py_ssize_t index) noexcept nogil
    cdef void _add_words(self) noexcept nogil
    cdef void _add_ngrams(self) noexcept nogil
    cdef void _add_positional(self) noexcept nogil
    cdef bint _is_stop_word(self, uint32_t key) noexcept nogil
    cdef Py_ssize_t extract_subwords(self, Py_ssize_t word, Py_ssize_t occurrences, uint32_t* subwords) noexcept nogil
