from libc.stdint cimport uint16_t, uint32_t, uint64_t

# A look-up is `slot_of(hashing, key, pilots[bucket_of(hashing, key)])`. A key that is not in the set gets any slot.
cdef struct Hashing:
    uint32_t multiplier
    uint32_t bucket_shift
    uint32_t slots

cdef class PerfectHash:
    cdef Hashing hashing
    cdef uint16_t[::1] pilots


cdef inline uint32_t bucket_of(Hashing hashing, uint32_t key) noexcept nogil:
    return key * hashing.multiplier >> hashing.bucket_shift


cdef inline uint32_t slot_of(Hashing hashing, uint32_t key, uint32_t pilot) noexcept nogil:
    cdef uint32_t spread = (key ^ pilot) * pilot * 0x85EBCA6BU
    return <uint64_t>spread * hashing.slots >> 32
