from libc.stdint cimport int8_t, uint8_t, uint16_t, uint32_t

# What one look-up needs, side by side in memory. `factors` is two bfloat16s: the quantization scale above the squared
# scale. The weights run on past the four declared. In the sparse layout they give way to two uint32s, the start and
# the end of the row's weights in separate arrays.
cdef struct Row:
    uint32_t key
    uint32_t factors
    int8_t weights[4]

cdef float squared_scale(Row* row) noexcept nogil

cdef class Table:
    cdef uint8_t[:, ::1] rows
    cdef uint32_t[::1] directory
    cdef Py_ssize_t size, outputs, width
    cdef bint normalised, sparse
    cdef const float[::1] bias
    cdef const uint16_t[::1] sparse_labels
    cdef const int8_t[::1] sparse_weights

    cdef void find(self, uint32_t* keys, Py_ssize_t count, Row** found) noexcept nogil
    cdef Py_ssize_t add(self, uint32_t* keys, Py_ssize_t count, Row** rows, float* sums, float* squared_norm) noexcept nogil
    cdef float weight(self, Row* row, Py_ssize_t output) noexcept nogil
