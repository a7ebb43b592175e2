from libc.stdint cimport uint8_t, uint64_t

from textclf_cli.text.scanner_kernel cimport Scanner

cdef struct Match:
    int kind
    Py_ssize_t end

cdef class Phrases:
    cdef uint64_t[::1] keys
    cdef uint8_t[::1] kinds

    cdef Py_ssize_t _slot(self, uint64_t key) noexcept nogil
    cdef Match match(self, Scanner scanner, Py_ssize_t token) noexcept nogil

cdef bint is_punctuation(Scanner scanner, Py_ssize_t token) noexcept nogil
cdef bint starts_line(Scanner scanner, Py_ssize_t token) noexcept nogil
cdef Py_ssize_t body_start(Scanner scanner, Phrases phrases) noexcept nogil
cdef Py_ssize_t body_end(Scanner scanner, Phrases phrases, Py_ssize_t start) noexcept nogil
cdef Py_ssize_t core_start(Scanner scanner, Py_ssize_t start, Py_ssize_t end) noexcept nogil
cdef Py_ssize_t core_end(Scanner scanner, Phrases phrases, Py_ssize_t start, Py_ssize_t end) noexcept nogil
