from libc.stdint cimport uint8_t, uint32_t, uint64_t

cdef extern from *:
    int trailing_zeros "__builtin_ctzll"(uint64_t bits) noexcept nogil

ctypedef const uint8_t* Bytes

cdef enum:
    PADDING = 8  # newlines, which must follow the data

# One member of an object. A string's bounds include its quotes.
cdef struct Member:
    Bytes key, key_end, value, value_end
    bint key_is_plain, value_is_plain  # surely ASCII without escapes

ctypedef void (*Visit)(void* context, Member* member) noexcept nogil

cdef Bytes skip_object(Bytes at, Visit visit, void* context) noexcept nogil
cdef Py_ssize_t decode_string(Bytes at, uint32_t* out) noexcept nogil
