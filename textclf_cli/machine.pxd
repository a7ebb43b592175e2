# Compiler and interpreter primitives that the kernels use without the GIL.

cdef extern from *:
    void prefetch "__builtin_prefetch"(const void* address) noexcept nogil
    bint unlikely(bint condition) noexcept nogil

cdef extern from "Python.h":
    int PyUnicode_KIND(object text)
    void* PyUnicode_DATA(object text)
    unsigned int PyUnicode_READ(int kind, const void* data, Py_ssize_t index) noexcept nogil

# A function that returns `wide_void` is compiled twice, with all that it calls: for any x86-64, and for AVX2. The
# loader picks one. Both do the same operations on each value in the same order, so their results are identical.
# Elsewhere, and without GCC and glibc, it is plain `void`.
cdef extern from *:
    """
    #if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && !defined(TEXTCLF_NO_AVX2)
    #define wide_void __attribute__((target_clones("avx2", "default"), flatten)) void
    #else
    #define wide_void void
    #endif
    """
    ctypedef void wide_void
