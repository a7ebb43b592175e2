# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""Checks the syntax of JSON without decoding it, as strictly as RFC 8259 does. The bytes must be valid UTF-8.

Each `skip_` function takes a pointer to the start of something and returns one just past it, or NULL if it is not
valid. A newline is never valid, so nothing runs on into the next line, or past the PADDING at the end of the data.
"""

import cython
from cython import Py_ssize_t, bint
from cython.cimports.libc.stdint import int32_t, uint8_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcmp, memcpy
from cython.cimports.textclf_cli.io.json_kernel import Bytes, Member, Visit, trailing_zeros

HEX_VALUES = cython.declare(int32_t[256], ["0123456789abcdef".find(chr(byte).lower()) for byte in range(256)])
_ESCAPES = dict(zip(b'"\\/bfnrt', b'"\\/\b\f\n\r\t', strict=True))
UNESCAPED = cython.declare(uint8_t[256], [_ESCAPES.get(byte, 0) for byte in range(256)])


def skip_object(at: Bytes, visit: Visit, context: cython.p_void) -> Bytes:
    """Also calls `visit`, unless it is NULL, with each member. The caller must have checked the depth of nesting."""
    at = skip_spaces(at + 1)
    if at[0] == ord("}"):
        return at + 1
    member = cython.declare(Member)
    while at[0] == ord('"'):
        member.key = at
        member.key_end = at = skip_string(at, cython.address(member.key_is_plain))
        if not at:
            return cython.NULL
        at = skip_spaces(at)
        if at[0] != ord(":"):
            return cython.NULL
        member.value = skip_spaces(at + 1)
        member.value_end = at = skip_value(member.value, cython.address(member.value_is_plain))
        if not at:
            return cython.NULL
        if visit:
            visit(context, cython.address(member))
        at = skip_spaces(at)
        if at[0] != ord(","):
            return at + 1 if at[0] == ord("}") else cython.NULL
        at = skip_spaces(at + 1)
    return cython.NULL


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def skip_array(at: Bytes) -> Bytes:
    at = skip_spaces(at + 1)
    if at[0] == ord("]"):
        return at + 1
    is_plain: bint = False
    while True:
        at = skip_value(at, cython.address(is_plain))
        if not at:
            return cython.NULL
        at = skip_spaces(at)
        if at[0] != ord(","):
            return at + 1 if at[0] == ord("]") else cython.NULL
        at = skip_spaces(at + 1)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def skip_value(at: Bytes, is_plain: cython.pointer[bint]) -> Bytes:
    """For a string, it also sets `is_plain`."""
    first: uint8_t = at[0]
    if first == ord('"'):
        return skip_string(at, is_plain)
    if first == ord("{"):
        return skip_object(at, cython.NULL, cython.NULL)
    if first == ord("["):
        return skip_array(at)
    if first == ord("n"):
        return skip_word(at, b"null", 4)
    if first == ord("t"):
        return skip_word(at, b"true", 4)
    if first == ord("f"):
        return skip_word(at, b"false", 5)
    return skip_number(at)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def skip_word(at: Bytes, word: cython.p_const_char, size: Py_ssize_t) -> Bytes:
    return at + size if memcmp(at, word, size) == 0 else cython.NULL


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def skip_number(at: Bytes) -> Bytes:
    if at[0] == ord("-"):
        at += 1
    at = at + 1 if at[0] == ord("0") else skip_digits(at)
    if at and at[0] == ord("."):
        at = skip_digits(at + 1)
    if at and at[0] | 0x20 == ord("e"):
        has_sign: bint = at[1] == ord("+") or at[1] == ord("-")
        at = skip_digits(at + 1 + has_sign)
    return at


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def skip_digits(start: Bytes) -> Bytes:
    """There must be at least one."""
    at: Bytes = start
    while ord("0") <= at[0] <= ord("9"):
        at += 1
    return at if at > start else cython.NULL


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def skip_string(at: Bytes, is_plain: cython.pointer[bint]) -> Bytes:
    bits: uint64_t = 0
    at = skip_ordinary(at + 1, cython.address(bits))
    while at[0] == ord("\\"):
        bits = 0x80
        if UNESCAPED[at[1]]:
            at += 2
        elif at[1] == ord("u") and hex_value(at + 2) >= 0:
            at += 6
        else:
            return cython.NULL
        if at[0] != ord("\\"):
            at = skip_ordinary(at, cython.address(bits))
    is_plain[0] = is_ascii(bits)
    return at + 1 if at[0] == ord('"') else cython.NULL


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def skip_ordinary(at: Bytes, bits: cython.pointer[uint64_t]) -> Bytes:
    """Goes to the first quote, backslash or control character, eight bytes at a time. `bits` gets those of all."""
    word: uint64_t = 0
    while True:
        memcpy(cython.address(word), at, 8)
        bits[0] |= word
        if special_bytes(word):
            return at + (trailing_zeros(special_bytes(word)) >> 3)
        at += 8


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def special_bytes(word: uint64_t) -> uint64_t:
    """Sets the top bit of the first quote, backslash or control character among eight bytes, and maybe later ones."""
    each_byte: uint64_t = 0x0101010101010101
    # A subtraction sets the top bit of each byte that is too small. Flipping bit 1 puts the quote just above the
    # control characters.
    quotes_and_controls: uint64_t = (word ^ 2 * each_byte) - 0x21 * each_byte
    backslashes: uint64_t = (word ^ 0x5C * each_byte) - each_byte
    return (quotes_and_controls | backslashes) & ~word & 0x80 * each_byte


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def is_ascii(word: uint64_t) -> bint:
    each_byte: uint64_t = 0x0101010101010101
    return word & 0x80 * each_byte == 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def skip_spaces(at: Bytes) -> Bytes:
    while at[0] <= ord(" ") and (at[0] == ord(" ") or at[0] == ord("\t") or at[0] == ord("\r")):
        at += 1
    return at


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def hex_value(at: Bytes) -> int32_t:
    """The value of four hexadecimal digits. It is negative if any is something else."""
    return HEX_VALUES[at[0]] * 4096 | HEX_VALUES[at[1]] * 256 | HEX_VALUES[at[2]] * 16 | HEX_VALUES[at[3]]


def decode_string(at: Bytes, out: cython.pointer[uint32_t]) -> Py_ssize_t:
    """Writes the code points of a valid string, given its opening quote, and counts them."""
    word: uint64_t = 0
    octets = cython.declare(uint8_t[8])
    count: Py_ssize_t = 0
    place: Py_ssize_t
    at += 1
    while True:
        first: uint32_t = at[0]
        if first >= 0xF0:
            out[count] = (first & 0x07) << 18 | (at[1] & 0x3F) << 12 | (at[2] & 0x3F) << 6 | at[3] & 0x3F
            at += 4
        elif first >= 0xE0:
            out[count] = (first & 0x0F) << 12 | (at[1] & 0x3F) << 6 | at[2] & 0x3F
            at += 3
        elif first >= 0x80:
            out[count] = (first & 0x1F) << 6 | at[1] & 0x3F
            at += 2
        elif first == ord('"'):
            return count
        elif first == ord("\\"):
            at = decode_escape(at, out + count)
        else:
            memcpy(cython.address(word), at, 8)
            if is_ascii(word | special_bytes(word)):
                memcpy(octets, at, 8)
                for place in range(8):
                    out[count + place] = octets[place]
                at, count = at + 8, count + 8
                continue
            out[count] = first
            at += 1
        count += 1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def decode_escape(at: Bytes, out: cython.pointer[uint32_t]) -> Bytes:
    """Writes the code point of an escape, or of two that are a surrogate pair, and skips them."""
    if at[1] != ord("u"):
        out[0] = UNESCAPED[at[1]]
        return at + 2
    out[0] = hex_value(at + 2)
    if out[0] >> 10 == 0x36 and at[6] == ord("\\") and at[7] == ord("u") and hex_value(at + 8) >> 10 == 0x37:
        out[0] = 0x10000 + ((out[0] & 0x3FF) << 10 | hex_value(at + 8) & 0x3FF)
        return at + 12
    return at + 6
