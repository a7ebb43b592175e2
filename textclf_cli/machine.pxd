# Compiler and interpreter primitives that the kernels use without the GIL.

cdef extern from *:
    void prefetch "__builtin_prefetch"(const void* address) noexcept nogil
    bint unlikely(bint condition) noexcept nogil

cdef extern from "Python.h":
    int PyUnicode_KIND(object text)
    void* PyUnicode_DATA(object text)
    unsigned int PyUnicode_READ(int kind, const void* data, Py_ssize_t index) noexcept nogil
