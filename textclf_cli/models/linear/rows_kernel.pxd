from libc.stdint cimport int32_t, int64_t, uint32_t

cdef class RowReader:
    cdef int64_t[::1] starts, word_starts
    cdef uint32_t[::1] entries, word_columns, scratch, found
    cdef Py_ssize_t columns
    cdef bint has_repeats
    cdef int32_t[::1] tally
    cdef double[::1] totals
    cdef uint32_t* current

    cdef Py_ssize_t read(self, Py_ssize_t row) noexcept nogil
    cdef float _squared_norm(self, uint32_t* entries, Py_ssize_t count, float[::1] squared_scales, bint repeats) noexcept nogil

cdef void gather(float[:, ::1] weights, uint32_t* columns, Py_ssize_t count, float* sums) noexcept nogil
