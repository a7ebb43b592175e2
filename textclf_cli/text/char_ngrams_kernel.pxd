from libc.stdint cimport uint32_t

cdef Py_ssize_t write_char_ngrams(uint32_t* letters, Py_ssize_t length, uint32_t* keys) noexcept nogil
