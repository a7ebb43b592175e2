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
        member.key_end = at = skip_string(at, cython.address(member.key_has_escapes))
        if not at:
            return cython.NULL
        at = skip_spaces(at)
        if at[0] != ord(":"):
            return cython.NULL
        member.value = skip_spaces(at + 1)
        member.value_end = at = skip_value(member.value, cython.address(member.value_has_escapes))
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
    has_escapes: bint = False
    while True:
        at = skip_value(at, cython.address(has_escapes))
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
def skip_value(at: Bytes, has_escapes: cython.pointer[bint]) -> Bytes:
    """For a string, it also sets `has_escapes`."""
    first: uint8_t = at[0]
    if first == ord('"'):
        return skip_string(at, has_escapes)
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
def skip_string(at: Bytes, has_escapes: cython.pointer[bint]) -> Bytes:
    has_escapes[0] = False
    at = skip_plain(at + 1)
    while at[0] == ord("\\"):
        has_escapes[0] = True
        if UNESCAPED[at[1]]:
            at += 2
        elif at[1] == ord("u") and hex_value(at + 2) >= 0:
            at += 6
        else:
            return cython.NULL
        if at[0] != ord("\\"):
            at = skip_plain(at)
    return at + 1 if at[0] == ord('"') else cython.NULL


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def skip_plain(at: Bytes) -> Bytes:
    """Goes to the first quote, backslash or control character. It tests eight bytes at a time."""
    each_byte: uint64_t = 0x0101010101010101
    word: uint64_t = 0
    while True:
        memcpy(cython.address(word), at, 8)
        # A subtraction sets the top bit of each byte that is too small. Flipping bit 1 puts the quote just above the
        # control characters.
        quotes_and_controls: uint64_t = (word ^ 2 * each_byte) - 0x21 * each_byte
        backslashes: uint64_t = (word ^ 0x5C * each_byte) - each_byte
        found: uint64_t = (quotes_and_controls | backslashes) & ~word & 0x80 * each_byte
        if found:
            return at + (trailing_zeros(found) >> 3)
        at += 8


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


def unescape(at: Bytes, end: Bytes, out: cython.pointer[uint8_t]) -> Py_ssize_t:
    """Writes as UTF-8 what stands between the quotes of a valid string, and returns its size, which is no larger.

    A lone surrogate is encoded as if it were a character.
    """
    size: Py_ssize_t = 0
    while at < end:
        if at[0] != ord("\\"):
            plain: Py_ssize_t = skip_plain(at) - at
            memcpy(out + size, at, plain)
            at, size = at + plain, size + plain
        elif at[1] != ord("u"):
            out[size] = UNESCAPED[at[1]]
            at, size = at + 2, size + 1
        else:
            code: uint32_t = hex_value(at + 2)
            at += 6
            is_pair: bint = code >> 10 == 0x36 and at[0] == ord("\\") and at[1] == ord("u")
            if is_pair and hex_value(at + 2) >> 10 == 0x37:
                code = 0x10000 + ((code & 0x3FF) << 10 | hex_value(at + 2) & 0x3FF)
                at += 6
            size += write_utf8(code, out + size)
    return size


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def write_utf8(code: uint32_t, out: cython.pointer[uint8_t]) -> Py_ssize_t:
    if code < 0x80:
        out[0] = code
        return 1
    if code < 0x800:
        out[0], out[1] = 0xC0 | code >> 6, 0x80 | code & 0x3F
        return 2
    if code < 0x10000:
        out[0], out[1], out[2] = 0xE0 | code >> 12, 0x80 | code >> 6 & 0x3F, 0x80 | code & 0x3F
        return 3
    out[0], out[1] = 0xF0 | code >> 18, 0x80 | code >> 12 & 0x3F
    out[2], out[3] = 0x80 | code >> 6 & 0x3F, 0x80 | code & 0x3F
    return 4
