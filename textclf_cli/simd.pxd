# Eight numbers at once, for loops that compilers vectorise poorly. These are the portable vector types of GCC and clang.
# An operator works on each of the eight, with whatever instructions the target has, and rounds as it does on one.

from libc.stdint cimport int8_t, uint32_t

cdef extern from *:
    """
    typedef float floats8 __attribute__((vector_size(32), aligned(4), may_alias));
    typedef int ints8 __attribute__((vector_size(32), aligned(4), may_alias));
    #define floats8_at(address) ((floats8*)(address))
    #define ints8_at(address) ((ints8*)(address))
    #define ints8_of_bytes(b) ((ints8){(b)[0], (b)[1], (b)[2], (b)[3], (b)[4], (b)[5], (b)[6], (b)[7]})
    #if defined(__clang__) || __GNUC__ >= 9
    #define floats8_of(ints) __builtin_convertvector(ints, floats8)
    #else
    #define floats8_of(ints) ({ ints8 v = (ints); (floats8){v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7]}; })
    #endif
    #define first_lanes(count) ((ints8){0, 1, 2, 3, 4, 5, 6, 7} < (int)(count))
    #define floats8_with_bits(ints) ((floats8)(ints))
    """
    ctypedef float floats8
    ctypedef int ints8
    floats8* floats8_at(float* address) noexcept nogil
    ints8* ints8_at(uint32_t* address) noexcept nogil
    ints8 ints8_of_bytes(const int8_t* eight_bytes) noexcept nogil
    floats8 floats8_of(ints8 values) noexcept nogil
    ints8 first_lanes(Py_ssize_t count) noexcept nogil  # all ones in so many, and zeros in the rest
    floats8 floats8_with_bits(ints8 bits) noexcept nogil


cdef inline Py_ssize_t whole_vectors(Py_ssize_t count) noexcept nogil:
    # A count rounded up to a multiple of 8. A vectorised loop over so many has no slow last steps.
    return (count + 7) & -8
