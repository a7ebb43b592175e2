from libc.stdint cimport int32_t, uint32_t, uint64_t

cdef extern from *:
    int leading_zeros "__builtin_clz"(unsigned int bits) noexcept nogil

# An open-addressing set of keys, sparse enough for a search to be rare. Each entry has its text's stamp above its key,
# so those of earlier texts count as free, and the set need not be cleared. A local copy stays in registers.
cdef struct Seen:
    uint64_t* entries
    uint64_t stamp
    size_t mask

cdef struct Occurrence:
    uint32_t token
    uint32_t slot  # of its word in the set

cdef class KeyList:
    cdef bint counted, traced
    cdef Py_ssize_t capacity  # of every array; well over the number of keys of any text
    cdef Seen seen
    cdef uint32_t* tallies  # of occurrences, for each slot
    cdef Occurrence* dropped  # the tokens whose words came before

    cdef Py_ssize_t count
    cdef uint32_t* keys
    cdef uint32_t* repeats  # if counted, or of a word that counts again: how often the key came before
    cdef int32_t* firsts  # of a word, or of any key if traced: its first token
    cdef int32_t* lasts  # if traced

    cdef void clear(self, Py_ssize_t expected) noexcept nogil
    cdef void add(self, uint32_t* keys, Py_ssize_t count, Py_ssize_t first, Py_ssize_t span) noexcept nogil
    cdef Py_ssize_t add_words(self, uint32_t* keys, Py_ssize_t count, bint sublinear) noexcept nogil
    cdef void _add_fully(self, uint32_t* keys, Py_ssize_t count, Py_ssize_t first, Py_ssize_t span) noexcept nogil
    cdef void _add_repeated_words(self, uint32_t* keys, Py_ssize_t count) noexcept nogil
