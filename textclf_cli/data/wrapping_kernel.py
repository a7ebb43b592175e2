# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""Finds the body of a scanned text: the tokens after any marks, tags and greeting, and before any signature.

Saved models and `split --hash` depend on every rule and constant of the body. They do not depend on the core, which is
the body without what only may be a name or a signature, and which serves to find near-duplicates.
"""

import cython
import numpy as np
from cython import Py_ssize_t, bint
from cython.cimports.libc.stdint import uint32_t, uint64_t
from cython.cimports.textclf_cli.data.wrapping_kernel import Match
from cython.cimports.textclf_cli.text.scanner_kernel import Scanner

from textclf_cli.text import alphabet

CODE = cython.declare(uint32_t, alphabet.CODE)
WORD = cython.declare(uint32_t, alphabet.WORD)
VISIBLE = cython.declare(uint32_t, alphabet.VISIBLE)
CHAINER = cython.declare(uint64_t, 0xA0761D6478BD642F)

MARK = cython.declare(cython.int, 1)
GREETING = cython.declare(cython.int, 2)
CLOSING = cython.declare(cython.int, 3)
FOOTER = cython.declare(cython.int, 4)
QUOTE = cython.declare(cython.int, 5)
KINDS = {"mark": MARK, "greeting": GREETING, "closing": CLOSING, "footer": FOOTER, "quote": QUOTE}

SLOT_BITS = cython.declare(cython.int, 12)
TAG_TOKENS = cython.declare(Py_ssize_t, 6)  # between the brackets
ADDRESSEE_TOKENS = cython.declare(Py_ssize_t, 3)
SENDER_WORDS = cython.declare(Py_ssize_t, 2)
SIGNATURE_TOKENS = cython.declare(Py_ssize_t, 120)
FEW_TOKENS = cython.declare(Py_ssize_t, 3)
NAME_WORDS = cython.declare(Py_ssize_t, 3)
LONG_CLOSING = cython.declare(Py_ssize_t, 6)  # letters; a shorter one, such as "best", often starts a sentence
SIGNATURE_WORDS = cython.declare(Py_ssize_t, 6)  # after two dashes within a line


@cython.final
@cython.auto_pickle(False)
@cython.cclass
class Phrases:
    """A hash table of phrases and their kinds. The beginnings of a phrase are in it too, with kind 0."""

    def __init__(self) -> None:
        self.keys = np.zeros(1 << SLOT_BITS, np.uint64)
        self.kinds = np.zeros(1 << SLOT_BITS, np.uint8)

    def add(self, scanner: Scanner, kind: str) -> None:
        """Adds each of the scanner's texts as a phrase."""
        index: Py_ssize_t
        token: Py_ssize_t
        for index in range(scanner.texts):
            scanner.scan(index)
            key: uint64_t = 0
            for token in range(scanner.count):
                key = (key + scanner.hashes[token]) * CHAINER
                self.keys[self._slot(key)] = key
            self.kinds[self._slot(key)] = KINDS[kind]

    def _slot(self, key: uint64_t) -> Py_ssize_t:
        slot: Py_ssize_t = key >> (64 - SLOT_BITS)
        while self.keys[slot] and self.keys[slot] != key:
            slot = (slot + 1) & ((1 << SLOT_BITS) - 1)
        return slot

    def match(self, scanner: Scanner, token: Py_ssize_t) -> Match:
        """The longest phrase that starts at the token: its kind, or 0, and the token after it."""
        found: Match = Match(0, token)
        key: uint64_t = 0
        at: Py_ssize_t
        for at in range(token, scanner.count):
            key = (key + scanner.hashes[at]) * CHAINER
            slot: Py_ssize_t = self._slot(key)
            if not self.keys[slot]:
                break
            if self.kinds[slot]:
                found = Match(self.kinds[slot], at + 1)
        return found


def keep_line_breaks(scanner: Scanner, table: cython.const[uint32_t][::1]) -> None:
    """Gives the scanner a table of letters in which a line feed is not a space, as `starts_line` needs."""
    scanner.table = table


def is_punctuation(scanner: Scanner, token: Py_ssize_t) -> bint:
    """Of ASCII."""
    letter: uint32_t = scanner.letters[scanner.ends[token] - 1]
    return letter & CODE < 0x80 and not letter & WORD


def starts_line(scanner: Scanner, token: Py_ssize_t) -> bint:
    """Whether a line break comes between the token and the one before."""
    at: Py_ssize_t = scanner.ends[token - 1] if token else 0
    while not scanner.letters[at] & VISIBLE:
        if scanner.letters[at] & CODE == ord("\n"):
            return True
        at += 1
    return False


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def is_sign(scanner: Scanner, token: Py_ssize_t, signs: cython.p_const_char) -> bint:
    """Whether there is such a token, and it is one of these punctuation marks."""
    if token >= scanner.count:
        return False
    code: uint32_t = scanner.letters[scanner.ends[token] - 1] & CODE
    at: Py_ssize_t = 0
    while signs[at] and cython.cast(uint32_t, signs[at]) != code:
        at += 1
    return signs[at] != 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def past_addressee(scanner: Scanner, token: Py_ssize_t) -> Py_ssize_t:
    """Given the token after "Dear", the token after "Ann Lee,". A few tokens must follow, or those were the message."""
    at: Py_ssize_t
    for at in range(token, min(token + ADDRESSEE_TOKENS + 1, scanner.count)):
        if starts_line(scanner, at):
            return at
        if is_sign(scanner, at, b",:!"):
            return at + 1 if at == token or at + FEW_TOKENS <= scanner.count else token
    return token


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def past_opener(scanner: Scanner, phrases: Phrases, start: Py_ssize_t) -> Py_ssize_t:
    """The token after one tag, mark or greeting at `start`, or else `start`."""
    token: Py_ssize_t = start
    at: Py_ssize_t
    while token < scanner.count and is_punctuation(scanner, token) and not is_sign(scanner, token, b"["):
        token += 1
    if is_sign(scanner, token, b"["):
        for at in range(token + 1, token + TAG_TOKENS + 2):
            if is_sign(scanner, at, b"]"):
                return at + 1
    found: Match = phrases.match(scanner, token)
    if found.kind == MARK and is_sign(scanner, found.end, b":*)"):
        return found.end + 1 + is_sign(scanner, found.end + 1, b"*")
    return past_addressee(scanner, found.end) if found.kind == GREETING else start


def body_start(scanner: Scanner, phrases: Phrases) -> Py_ssize_t:
    """The first token of the body. An opener that only punctuation follows is itself the body."""
    start: Py_ssize_t = 0
    while True:
        following: Py_ssize_t = past_opener(scanner, phrases, start)
        word: Py_ssize_t = following
        while word < scanner.count and is_punctuation(scanner, word):
            word += 1
        if following == start or word == scanner.count:
            return start
        start = following


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def signs_off(scanner: Scanner, start: Py_ssize_t, token: Py_ssize_t, after: Py_ssize_t, end: Py_ssize_t) -> bint:
    """Whether the closing from `token` to `after` stands apart, with no more than a name on the rest of its line."""
    opens_line: bint = starts_line(scanner, token)
    has_comma: bint = is_sign(scanner, after, b",!") and token >= start + FEW_TOKENS
    if not (opens_line or has_comma or is_sign(scanner, token - 1, b".,!?")):
        return False
    words: Py_ssize_t = 0
    at: Py_ssize_t
    for at in range(after, end):
        if starts_line(scanner, at):
            return opens_line or at == after + has_comma
        words += not is_punctuation(scanner, at)
        if words > SENDER_WORDS or (words and at == after):  # "Best film ever" is no closing
            return False
    return True


def body_end(scanner: Scanner, phrases: Phrases, start: Py_ssize_t) -> Py_ssize_t:
    """The token after the body, which starts at `start`."""
    end: Py_ssize_t = scanner.count
    token: Py_ssize_t
    for token in range(scanner.count - 1, max(start, scanner.count - SIGNATURE_TOKENS), -1):
        if is_punctuation(scanner, token):
            if not starts_line(scanner, token):
                continue
            if is_sign(scanner, token, b">"):
                break
            if is_sign(scanner, token, b"-") and is_sign(scanner, token + 1, b"-"):
                end = end if is_sign(scanner, token + 2, b"-") else token  # three dashes are a rule within the text
            continue
        found: Match = phrases.match(scanner, token)
        if found.kind == QUOTE:
            break
        if found.kind == FOOTER or (found.kind == CLOSING and signs_off(scanner, start, token, found.end, end)):
            end = token
    return end


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def follows_space(scanner: Scanner, token: Py_ssize_t) -> bint:
    return token >= scanner.count or not scanner.letters[scanner.ends[token - 1]] & VISIBLE


def core_start(scanner: Scanner, start: Py_ssize_t, end: Py_ssize_t) -> Py_ssize_t:
    """The token after an addressee that the body kept, as in "Dear Mary-Jane Smith," or "Hi Ann -", or else `start`."""
    if not start or is_punctuation(scanner, start - 1) or starts_line(scanner, start):
        return start
    found: Py_ssize_t = start
    words: Py_ssize_t = 0
    at: Py_ssize_t
    for at in range(start, end - FEW_TOKENS):
        if starts_line(scanner, at):
            return at
        if is_sign(scanner, at, b",:!"):
            return at + 1
        if is_sign(scanner, at, b".-") and follows_space(scanner, at + 1) and words < NAME_WORDS:
            found = at + 1
        words += not is_punctuation(scanner, at)
        if words > NAME_WORDS:
            break
    return found


def core_end(scanner: Scanner, phrases: Phrases, start: Py_ssize_t, end: Py_ssize_t) -> Py_ssize_t:
    """The first token of a signature that the body kept, such as "-- Ann, Acme" or "Regards Ann", or else `end`."""
    found: Py_ssize_t = end
    words: Py_ssize_t = 0  # from `token` on
    token: Py_ssize_t
    for token in range(end - 1, start, -1):
        words += not is_punctuation(scanner, token)
        if words > SIGNATURE_WORDS:
            break
        after_sentence: bint = is_sign(scanner, token - 1, b".!?") or starts_line(scanner, token)
        if is_sign(scanner, token, b"-") and follows_space(scanner, token):
            is_double: bint = is_sign(scanner, token + 1, b"-") and (after_sentence or token >= start + FEW_TOKENS)
            if is_double or (after_sentence and words <= NAME_WORDS):
                found = token
        elif words <= NAME_WORDS + 1:
            closing: Match = phrases.match(scanner, token)
            is_long: bint = scanner.ends[token] - scanner.start(token) >= LONG_CLOSING
            if closing.kind == CLOSING and ((after_sentence and is_long) or is_sign(scanner, closing.end, b",!")):
                found = token
    return found
