from libc.stdint cimport int8_t, int64_t, uint32_t, uint64_t

cdef struct Source:
    const void* data
    Py_ssize_t length
    int kind
    bint tokenized

cdef void* allocate(Py_ssize_t count, Py_ssize_t size) except NULL
cdef bint is_digit(uint32_t code) noexcept nogil

cdef class Scanner:
    cdef list strings
    cdef Source* sources
    cdef const uint32_t[::1] table
    cdef const uint32_t[:, ::1] expansions
    cdef readonly Py_ssize_t texts
    cdef Py_ssize_t longest
    cdef Py_ssize_t characters
    cdef uint64_t unknown
    cdef bint by_character
    cdef bint drops_dots  # those above an i

    # The text that was scanned last.
    cdef uint32_t* letters
    cdef Py_ssize_t count
    cdef uint64_t* hashes
    cdef uint32_t* ends
    cdef int8_t* boundaries  # scratch space for `_split`
    cdef bint unspaced
    cdef bint in_step  # each character made one letter

    cdef void scan(self, Py_ssize_t index) noexcept nogil
    cdef Py_ssize_t start(self, Py_ssize_t token) noexcept nogil
    cdef void _locate(self, Source source, int64_t* bounds) noexcept nogil
    cdef bint is_word(self, Py_ssize_t token) noexcept nogil
    cdef Py_ssize_t digits(self, Py_ssize_t token) noexcept nogil
    cdef bint _is_letter(self, uint32_t code) noexcept nogil
    cdef bint _is_dropped(self, uint32_t letter, Py_ssize_t at) noexcept nogil
    cdef str token(self, Py_ssize_t token)
    cdef Py_ssize_t _fold(self, Source source) noexcept nogil
    cdef Py_ssize_t _place(self, uint32_t letter, Py_ssize_t at, uint32_t following) noexcept nogil
    cdef void _part_characters(self, Py_ssize_t length) noexcept nogil
    cdef void _split(self, Py_ssize_t length) noexcept nogil
