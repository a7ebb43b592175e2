from libc.stdint cimport int8_t, int32_t, int64_t, uint16_t, uint32_t

from textclf_cli.models.linear.perfect_hash_kernel cimport PerfectHash
from textclf_cli.simd cimport whole_vectors

cdef enum:
    KNOWN = 0x8000  # in the factors of every row. It is the sign of the squared scale, which is otherwise unused.
    LANES = 8  # of a vector. Arrays of keys and of Found need so many spare places at their ends.

# What one look-up needs, side by side in memory.
cdef struct Row:
    uint32_t key
    uint32_t factors  # two bfloat16s: the quantization scale above the squared scale
    uint32_t payload  # the weights if there are at most four, and otherwise their number in `weights` or `starts`

# The rows of some keys, a column at a time. An unknown key's factors are 0.
cdef struct Found:
    uint32_t* factors
    uint32_t* payloads

cdef class Table:
    cdef PerfectHash hash
    cdef Row[::1] rows  # one for each slot of the hash

    cdef Py_ssize_t outputs, width  # the width is the outputs and their padding
    cdef bint normalised, sparse
    cdef bint narrow  # the weights are in the payloads
    cdef list spare_caches  # of subwords' sums, which no batch is using now
    cdef const float[::1] bias
    cdef const int8_t[::1] weights
    # In the sparse layout, a key's weights and their labels run from its start to the next.
    cdef const uint32_t[::1] starts
    cdef const uint16_t[::1] labels

    cdef void find(self, uint32_t* keys, Py_ssize_t count, Found found) noexcept nogil
    cdef void add(self, Found found, Py_ssize_t count, float* sums) noexcept nogil
    cdef float squared_norm(self, Found found, Py_ssize_t count) noexcept nogil
    cdef void weigh(self, Found found, Py_ssize_t count, int64_t* outputs, float* signs, float* weights) noexcept nogil
    cdef int _weight(self, uint32_t payload, Py_ssize_t output) noexcept nogil

cdef float squared_scale(uint32_t factors) noexcept nogil


cdef inline Found rest_of(Found found, Py_ssize_t start) noexcept nogil:
    return Found(found.factors + start, found.payloads + start)


cdef inline int32_t count_known(Found found, Py_ssize_t start, Py_ssize_t end) noexcept nogil:
    cdef int32_t count = end - start, known = 0, at
    for at in range(whole_vectors(count)):
        known += (found.factors[start + at] != 0) & (at < count)
    return known
