cdef extern from "Python.h":
    bint Py_UNICODE_ISDECIMAL(unsigned int code) noexcept nogil
