from libc.stdint cimport uint32_t

cdef class BitVector:
    cdef uint32_t[::1] bits
    cdef uint32_t[::1] ranks  # for each 32 bits, how many are set before them

    cdef Py_ssize_t keep_ranks(self, uint32_t* numbers, Py_ssize_t count, uint32_t* scratch) noexcept nogil

cdef void add_rows(float* rows, Py_ssize_t width, uint32_t* numbers, Py_ssize_t count, double* sums) noexcept nogil
