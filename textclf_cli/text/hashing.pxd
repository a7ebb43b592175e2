# The hash functions behind every key. They are here so that each kernel inlines them. Saved models depend on them.

from libc.stdint cimport uint32_t, uint64_t


cdef inline uint64_t mix(uint64_t value) noexcept nogil:
    # An xorshift-multiply finaliser, which spreads every bit of a hash over all the others.
    value = (value ^ value >> 32) * 0xD6E8FEB86659FD93ULL
    return value ^ value >> 32


cdef inline uint64_t chain(uint64_t first, uint64_t second) noexcept nogil:
    # The hash of a sequence, from those of its start and of its last item.
    return first * 0xA0761D6478BD642FULL + second


cdef inline uint64_t text_start() noexcept nogil:
    # The hash of a token that stands before every text.
    return 0x2545F4914F6CDD1DULL


cdef inline uint32_t even_key(uint64_t value) noexcept nogil:
    # The key of any feature but a word.
    return <uint32_t>(value >> 33 << 1)


cdef inline uint32_t word_key(uint64_t value) noexcept nogil:
    return even_key(value) | 1
