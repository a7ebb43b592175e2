from libc.stdint cimport int8_t, uint32_t, uint64_t

cdef enum:
    BLOCK = 32  # letters that vector instructions take at once. `letters` needs two to spare, and `scratch` twice its size.

cdef Py_ssize_t split(uint32_t* letters, Py_ssize_t length, int8_t* scratch, uint64_t* hashes, uint32_t* ends, bint* unspaced) noexcept nogil
cdef uint64_t hash_of_ascii(const char* token) noexcept nogil
