# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""The word and character tokenizers: fold a text into letters (see alphabet.py), then split and hash them.

Saved models depend on every rule and constant here.
"""

from functools import cache
from typing import Any
from unicodedata import normalize

import cython
import numpy as np
from cython import Py_ssize_t, bint
from cython.cimports.cpython.unicode import PyUnicode_FromKindAndData
from cython.cimports.libc.stdint import int8_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from cython.cimports.libc.stdlib import free, malloc
from cython.cimports.textclf_cli.machine import PyUnicode_DATA, PyUnicode_KIND, PyUnicode_READ, unlikely
from cython.cimports.textclf_cli.text.scanner_kernel import Source
from cython.cimports.textclf_cli.text.splitting_kernel import BLOCK, hash_of_ascii, split

from textclf_cli.core.unicode import composed
from textclf_cli.io.packed_strings import PackedStrings
from textclf_cli.text import alphabet

if not cython.compiled:
    raise ImportError("textclf's kernels are not compiled: run `pip install .`")

CODE = cython.declare(uint32_t, alphabet.CODE)
VISIBLE = cython.declare(uint32_t, alphabet.VISIBLE)
WORD = cython.declare(uint32_t, alphabet.WORD)
ATTACHED = cython.declare(uint32_t, alphabet.ATTACHED)
UNSPACED = cython.declare(uint32_t, alphabet.UNSPACED)
ROLE_SHIFT = cython.declare(uint32_t, alphabet.ROLE_SHIFT)
EXPANDS = cython.declare(uint32_t, alphabet.EXPANDS)
IGNORED = cython.declare(uint32_t, alphabet.IGNORED)
APOSTROPHE = cython.declare(uint32_t, alphabet.APOSTROPHE)
CLOSING_ANGLE = cython.declare(uint32_t, alphabet.CLOSING_ANGLE)
FLAG_HALF = cython.declare(uint32_t, alphabet.FLAG_HALF)
EMOJI = cython.declare(uint32_t, alphabet.EMOJI)
MARK = cython.declare(uint32_t, alphabet.MARK)
LONGEST_EXPANSION = cython.declare(Py_ssize_t, alphabet.LONGEST_EXPANSION)

# For each run of 16 code points, a bit for each that is a digit. No script's ten digits are in two runs.
_ZEROS = np.array([ord("0"), *alphabet.ZEROS])
DIGIT_BITS = cython.declare(uint16_t[::1], np.bincount(_ZEROS >> 4, 0x3FF << (_ZEROS & 15)).astype(np.uint16))

DOT_ABOVE = cython.declare(uint32_t, 0x307)
ZERO_WIDTH_JOINER = cython.declare(uint32_t, 0x200D)
TOKEN_SEPARATOR = cython.declare(uint32_t, 0xFFFF)  # a noncharacter: Unicode keeps it for such uses
LONGEST_MARK_RUN = cython.declare(Py_ssize_t, 30)  # Unicode's stream-safe limit; it keeps sorting linear
UNKNOWN = cython.declare(cython.p_const_char, b"<unk>")


def allocate(count: Py_ssize_t, size: Py_ssize_t) -> cython.p_void:
    """Allocates scratch space, or raises MemoryError. Ask for the worst case: pages never touched cost nothing."""
    memory: cython.p_void = malloc((count + 1) * size)
    if memory == cython.NULL:
        raise MemoryError
    return memory


def is_digit(code: uint32_t) -> bint:
    """Whether a folded code point is a decimal digit, of any script."""
    return code >> 4 < DIGIT_BITS.shape[0] and DIGIT_BITS[code >> 4] >> (code & 15) & 1


@cython.final
@cython.auto_pickle(False)
@cython.cclass
class AlphabetViews:
    """An alphabet's arrays as memoryviews, which take longer to make than a short text takes to scan."""

    letters: cython.const[uint32_t][::1]
    expansions: cython.const[uint32_t][:, ::1]

    def __init__(self, keep_case: bint) -> None:
        self.letters, self.expansions = alphabet.alphabet(keep_case)


alphabet_views = cache(AlphabetViews)


@cython.final
@cython.cclass
class Scanner:
    """A batch of texts, each a string or a list of ready-made tokens, to be scanned one at a time."""

    def __init__(self, texts: Any, keep_case: bint = False, by_character: bint = False, version: int = 1) -> None:
        self.by_character = by_character
        self.drops_dots = version >= 2 and not keep_case
        views: AlphabetViews = alphabet_views(keep_case)
        self.table, self.expansions = views.letters, views.expansions
        is_packed: bint = type(texts) is PackedStrings
        self.strings = [texts] if is_packed else list(texts)  # keeps the characters alive
        self.texts = len(texts) if is_packed else len(self.strings)
        self.sources = cython.cast(cython.pointer[Source], allocate(self.texts, cython.sizeof(Source)))
        if is_packed:
            point_at_packed(self.sources, texts.memory, texts.spans)
        else:
            point_at_strings(self.sources, self.strings)
        index: Py_ssize_t
        for index in range(self.texts):
            self.longest = max(self.longest, self.sources[index].length)
            self.characters += self.sources[index].length
        most_letters: Py_ssize_t = self.longest * LONGEST_EXPANSION + 2 * BLOCK
        self.letters = cython.cast(cython.pointer[uint32_t], allocate(most_letters, 4))
        self.hashes = cython.cast(cython.pointer[uint64_t], allocate(self.longest + BLOCK, 8))
        self.ends = cython.cast(cython.pointer[uint32_t], allocate(self.longest, 4))
        self.boundaries = cython.cast(cython.pointer[int8_t], allocate(most_letters, 2))
        self.unknown = hash_of_ascii(UNKNOWN)

    def __dealloc__(self) -> None:
        free(self.sources)
        free(self.letters)
        free(self.hashes)
        free(self.ends)
        free(self.boundaries)

    def tokens(self) -> list[list[str]]:
        """The folded tokens of each text, composed for reading."""
        result = []
        index: Py_ssize_t
        token: Py_ssize_t
        for index in range(self.texts):
            self.scan(index)
            tokens = []
            for token in range(self.count):
                tokens.append(self.token(token))
            result.append(tokens)
        return result

    def tokens_at(self, texts: cython.const[int64_t][::1], places: cython.const[int64_t][::1]) -> list[str]:
        """As `tokens`, for only token `places[i]` of text `texts[i]`. They must be in order, and each there once."""
        result = []
        at: Py_ssize_t
        for at in range(texts.shape[0]):
            if at == 0 or texts[at] != texts[at - 1]:
                self.scan(texts[at])
            result.append(self.token(places[at]))
        return result

    def token(self, token: Py_ssize_t) -> str:
        """One token as a string. It strips the letters of their flags, so tokens must be taken in order, once."""
        start: Py_ssize_t = self.start(token)
        every: uint32_t = 0
        at: Py_ssize_t
        for at in range(start, self.ends[token]):
            self.letters[at] &= CODE
            every |= self.letters[at]
        text: str = PyUnicode_FromKindAndData(4, self.letters + start, self.ends[token] - start)
        if every < 0x80:
            return text
        return normalize("NFC", text) if len(text) <= LONGEST_MARK_RUN else composed(text)

    def spans(self) -> tuple[Any, Any]:
        """The number of tokens of each text, and their starts and ends in code points of the text as given."""
        sizes, result = np.empty(self.texts, np.int64), np.empty((self.characters + 1, 2), np.int64)
        size_view: int64_t[::1] = sizes
        spans: int64_t[:, ::1] = result
        total: Py_ssize_t = 0
        index: Py_ssize_t
        with cython.nogil:
            for index in range(self.texts):
                self.scan(index)
                self._locate(self.sources[index], cython.address(spans[total, 0]))
                size_view[index] = self.count
                total += self.count
        return sizes, result[:total]

    def _locate(self, source: Source, bounds: cython.pointer[int64_t]) -> cython.void:
        """Writes the start and end of each token of the scanned text, as positions before folding."""
        folded: Py_ssize_t = 0  # how many letters the characters before `at` make
        at: Py_ssize_t = 0
        bound: Py_ssize_t
        part: Py_ssize_t
        for bound in range(2 * self.count):
            target: Py_ssize_t = self.ends[bound // 2] - 1 if bound % 2 else self.start(bound // 2)
            if self.in_step:
                at = target + 1
            while not self.in_step and folded <= target:
                letter: uint32_t = self.table[PyUnicode_READ(source.kind, source.data, at)]
                if letter >> ROLE_SHIFT == EXPANDS:
                    for part in range(LONGEST_EXPANSION):
                        expanded: uint32_t = self.expansions[letter & CODE, part]
                        folded += expanded != 0 and not self._is_dropped(expanded, folded)
                else:
                    folded += not self._is_dropped(letter, folded)
                at += 1
            bounds[bound] = at - 1 + bound % 2

    def scan(self, index: Py_ssize_t) -> cython.void:
        """Sets `count`, and for each token its hash and its end in `letters`."""
        length: Py_ssize_t = self._fold(self.sources[index])
        at: Py_ssize_t
        if self.sources[index].tokenized:
            for at in range(length):
                inside: bint = self.letters[at] & CODE != TOKEN_SEPARATOR
                self.letters[at] = (self.letters[at] & (CODE | UNSPACED) | VISIBLE | WORD) * inside
        elif self.by_character:
            self._part_characters(length)
        self._split(length)

    def start(self, token: Py_ssize_t) -> Py_ssize_t:
        """Where a token starts in `letters`."""
        at: Py_ssize_t = self.ends[token - 1] if token else 0
        while not self.letters[at] & VISIBLE:
            at += 1
        return at

    def is_word(self, token: Py_ssize_t) -> bint:
        """Whether a token has a letter or an emoji, unlike a number or a punctuation mark."""
        if self._is_letter(self.letters[self.ends[token] - 1] & CODE):  # nearly always, and needs no search
            return True
        at: Py_ssize_t
        for at in range(self.start(token), self.ends[token] - 1):  # noqa: SIM110 - any() would need the GIL
            if self._is_letter(self.letters[at] & CODE):
                return True
        return False

    def _is_letter(self, code: uint32_t) -> bint:
        if code < 0x80:
            return 0x61 <= code | 0x20 <= 0x7A
        letter: uint32_t = self.table[code]
        if letter & UNSPACED or letter >> ROLE_SHIFT == EMOJI or letter >> ROLE_SHIFT == FLAG_HALF:
            return True
        return letter & WORD != 0 and not is_digit(code)

    def digits(self, token: Py_ssize_t) -> Py_ssize_t:
        """How many digits a token has."""
        count: Py_ssize_t = 0
        at: Py_ssize_t
        for at in range(self.ends[token - 1] if token else 0, self.ends[token]):
            count += is_digit(self.letters[at] & CODE)
        return count

    def _is_dropped(self, letter: uint32_t, at: Py_ssize_t) -> bint:
        """Whether folding leaves out a letter that would go at `at`: an invisible one, or a dot above an i."""
        if letter >> ROLE_SHIFT == IGNORED:
            return True
        if letter & CODE != DOT_ABOVE or letter >> ROLE_SHIFT < MARK or not self.drops_dots:
            return False
        before: Py_ssize_t
        for before in range(at - 1, max(at - 1 - LONGEST_MARK_RUN, -1), -1):
            code: uint32_t = self.letters[before] & CODE
            if self.table[code] >> ROLE_SHIFT < MARK:
                return code == 0x69
        return False

    def _fold(self, source: Source) -> Py_ssize_t:
        """Normalises and case-folds a text into `letters`, and returns their number."""
        table: cython.pointer[cython.const[uint32_t]] = cython.address(self.table[0])
        letters: cython.pointer[uint32_t] = self.letters
        self.in_step = True
        length: Py_ssize_t = 0
        at: Py_ssize_t = 0
        while True:
            plain: Py_ssize_t
            if source.kind == 1:  # a constant lets the compiler trim the loop
                plain = fold_plain(source, 1, at, table, letters + length)
            elif source.kind == 2:
                plain = fold_plain(source, 2, at, table, letters + length)
            else:
                plain = fold_plain(source, 4, at, table, letters + length)
            at, length = at + plain, length + plain
            if at == source.length:
                return length
            letter: uint32_t = table[PyUnicode_READ(source.kind, source.data, at)]
            at += 1
            following: uint32_t = 0 if at == source.length else table[PyUnicode_READ(source.kind, source.data, at)]
            length = self._place(letter, length, following)
            self.in_step &= length == at

    def _place(self, letter: uint32_t, at: Py_ssize_t, following: uint32_t) -> Py_ssize_t:
        """Appends a letter whose flags depend on its neighbours, and returns the new length."""
        letters: cython.pointer[uint32_t] = self.letters
        previous: uint32_t = letters[at - 1] if at else 0
        role: uint32_t = letter >> ROLE_SHIFT
        part: Py_ssize_t
        if self._is_dropped(letter, at):
            return at
        if role == EXPANDS:
            for part in range(LONGEST_EXPANSION):
                if self.expansions[letter & CODE, part]:
                    at = self._place(self.expansions[letter & CODE, part] | ATTACHED * (part > 0), at, following)
            return at
        if role >= MARK:
            return place_mark(letters, at, letter)
        if role == APOSTROPHE:  # "don't" is one word
            if following >> ROLE_SHIFT == EXPANDS:
                following = self.expansions[following & CODE, 0]
            letter |= previous & following & WORD
        elif role == CLOSING_ANGLE:
            letter |= join_unknown(letters, at)
        elif (role == EMOJI and previous & CODE == ZERO_WIDTH_JOINER and not previous & WORD) or (
            role == FLAG_HALF and previous >> ROLE_SHIFT == FLAG_HALF and not previous & ATTACHED
        ):
            letter |= ATTACHED
        letters[at] = letter
        return at + 1

    def _part_characters(self, length: Py_ssize_t) -> cython.void:
        """Makes a token of each character with its marks, and of each space unless the text is blank."""
        every: uint32_t = 0
        at: Py_ssize_t
        for at in range(length):
            every |= self.letters[at]
        for at in range(length):
            self.letters[at] = self.letters[at] & ~WORD | every & VISIBLE | UNSPACED

    def _split(self, length: Py_ssize_t) -> cython.void:
        self.count = split(self.letters, length, self.boundaries, self.hashes, self.ends, cython.address(self.unspaced))


@cython.cfunc
def point_at_strings(sources: cython.pointer[Source], texts: list) -> Any:  # type: ignore[type-arg]
    """Makes a source of each text. A list of tokens is first replaced by one string."""
    index: Py_ssize_t
    for index in range(len(texts)):
        text = texts[index]
        tokenized: bint = not isinstance(text, str)
        if tokenized:
            text = texts[index] = chr(TOKEN_SEPARATOR).join(text)
        length: Py_ssize_t = str.__len__(text) if type(text) is not str else len(text)
        sources[index] = Source(PyUnicode_DATA(text), length, PyUnicode_KIND(text), tokenized)


@cython.cfunc
def point_at_packed(
    sources: cython.pointer[Source], memory: cython.const[uint8_t][::1], spans: cython.const[int64_t][:, ::1]
) -> Any:
    index: Py_ssize_t
    for index in range(spans.shape[0]):
        sources[index] = Source(cython.address(memory[spans[index, 0]]), spans[index, 1], spans[index, 2], False)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def fold_plain(
    source: Source,
    kind: cython.int,
    start: Py_ssize_t,
    table: cython.pointer[cython.const[uint32_t]],
    letters: cython.pointer[uint32_t],
) -> Py_ssize_t:
    """Folds the characters from `start` up to the first that has a role, and counts them."""
    first_role: uint32_t = 1 << ROLE_SHIFT
    at: Py_ssize_t
    for at in range(source.length - start):
        letter: uint32_t = table[PyUnicode_READ(kind, source.data, start + at)]
        if unlikely(letter >= first_role):
            return at
        letters[at] = letter
    return source.length - start


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def place_mark(letters: cython.pointer[uint32_t], length: Py_ssize_t, mark: uint32_t) -> Py_ssize_t:
    """Attaches a mark to the token before it, in canonical order, and returns the new length."""
    at: Py_ssize_t = length
    role: uint32_t = mark >> ROLE_SHIFT
    while role > MARK and at > max(0, length - LONGEST_MARK_RUN) and letters[at - 1] >> ROLE_SHIFT > role:
        letters[at] = letters[at - 1] | ATTACHED
        at -= 1
    if at and letters[at - 1] & VISIBLE:
        mark |= ATTACHED | letters[at - 1] & (WORD | UNSPACED)
    letters[at] = mark
    return length + 1


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def join_unknown(letters: cython.pointer[uint32_t], length: Py_ssize_t) -> uint32_t:
    """Makes one token of `<unk>`, given the letters before a `>`. Returns the flag for the `>`."""
    at: Py_ssize_t
    for at in range(4):
        if length < 4 or letters[length - 4 + at] & CODE != cython.cast(uint32_t, UNKNOWN[at]):
            return 0
    for at in range(1, 4):
        letters[length - at] |= ATTACHED
    return ATTACHED
