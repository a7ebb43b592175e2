from libc.stdint cimport int32_t

# The settings of a Coverage.
cdef struct Rules:
    bint symbols_always, symbols_alone
    float unknown_weight

# The trust in a text, and its number of known features, or 0 if those are not knowledge.
cdef struct Verdict:
    float trust
    int32_t known

cdef Rules rules_of(object coverage) except *
cdef Verdict weigh_text(Rules rules, int32_t features, float words, float known_words) noexcept nogil
