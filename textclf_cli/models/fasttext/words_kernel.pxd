from libc.stdint cimport int8_t, int32_t, uint8_t, uint32_t, uint64_t

cdef struct Word:
    const uint8_t* start
    uint64_t key  # our hash, by which the dictionary knows it
    uint32_t fnv  # fastText's hash
    int32_t length
    int32_t token  # its number among the text's tokens, labels included
    int32_t row  # -1 if it is unknown

cdef struct Text:
    const uint8_t* data
    Py_ssize_t length

# FNV-1a, but for fastText's sign extension of each byte.
cdef inline uint32_t fnv_step(uint32_t state, uint8_t byte) noexcept nogil:
    return (state ^ <uint32_t><int8_t>byte) * <uint32_t>16777619

cdef class Dictionary:
    cdef const uint64_t[::1] keys
    cdef Py_ssize_t words
    cdef int32_t[::1] slots
    cdef int shift

    cdef Py_ssize_t home(self, uint64_t key) noexcept nogil
    cdef Py_ssize_t slot(self, uint64_t key) noexcept nogil

cdef class Words:
    cdef Dictionary dictionary
    cdef list strings
    cdef Text* sources
    cdef Py_ssize_t texts
    cdef Py_ssize_t longest
    cdef Word end_of_text

    # The text that was read last.
    cdef Word* found
    cdef Py_ssize_t count
    cdef Py_ssize_t tokens
    cdef bint cut

    cdef void read(self, Py_ssize_t index) noexcept nogil
    cdef Py_ssize_t _split(self, Text text) noexcept nogil
