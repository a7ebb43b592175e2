"""The frozen Unicode table behind the tokenizers, so that a model reads text alike on every Python.

Each code point maps to a 32-bit *letter*: the code point that it folds to, flags for splitting, and a
role if it needs more than a look-up. tools/make_alphabet.py writes the table. Models depend on every
entry, so a changed table needs a new VERSION, kept beside this one.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

# Both versions share one table. Version 2 drops the dot that folding leaves on the i of Turkish "İ".
VERSION = 2
TABLE_FILE = Path(__file__).with_name("alphabet.safetensors")
CODE_POINTS = 0x110000

CODE = (1 << 21) - 1
VISIBLE = 1 << 21  # part of a token, unlike a space
WORD = 1 << 22  # joins a WORD letter before it
ATTACHED = 1 << 23  # joins whatever is before it
UNSPACED = 1 << 24  # of a script that is written without spaces
ROLE_SHIFT = 25

# Roles. A letter that EXPANDS holds an index into `expansions` in place of a code point.
EXPANDS, IGNORED, APOSTROPHE, CLOSING_ANGLE, FLAG_HALF, EMOJI = range(1, 7)
MARK = 7  # plus the rank of the mark's canonical combining class

# Each script's ten decimal digits follow its zero (Unicode 14). Full-width and styled digits fold to ASCII.
ZEROS = (
    0x0660, 0x06F0, 0x07C0, 0x0966, 0x09E6, 0x0A66, 0x0AE6, 0x0B66, 0x0BE6, 0x0C66, 0x0CE6, 0x0D66, 0x0DE6, 0x0E50,
    0x0ED0, 0x0F20, 0x1040, 0x1090, 0x17E0, 0x1810, 0x1946, 0x19D0, 0x1A80, 0x1A90, 0x1B50, 0x1BB0, 0x1C40, 0x1C50,
    0xA620, 0xA8D0, 0xA900, 0xA9D0, 0xA9F0, 0xAA50, 0xABF0, 0x104A0, 0x10D30, 0x11066, 0x110F0, 0x11136, 0x111D0,
    0x112F0, 0x11450, 0x114D0, 0x11650, 0x116C0, 0x11730, 0x118E0, 0x11950, 0x11C50, 0x11D50, 0x11DA0, 0x16A60,
    0x16AC0, 0x16B50, 0x1E140, 0x1E2F0, 0x1E950,
)  # fmt: skip

LONGEST_EXPANSION = 4
HANGUL = slice(0xAC00, 0xD7A4)


class Alphabet(NamedTuple):
    letters: NDArray[np.uint32]
    expansions: NDArray[np.uint32]  # LONGEST_EXPANSION letters a row, padded with zeros


@cache
def alphabet(keep_case: bool) -> Alphabet:
    """Unpacks the table, which is stored as runs of flags and a list of exceptions."""
    table = safetensors.numpy.load(TABLE_FILE.read_bytes())
    case = "kept" if keep_case else "folded"
    letters = np.arange(CODE_POINTS, dtype=np.uint32)
    letters |= np.repeat(table["run_flags"], table["run_lengths"])
    letters[table[f"{case}_sources"]] = table[f"{case}_letters"]
    expansions = table[f"{case}_expansions"]
    syllables = _hangul_syllables()
    letters[HANGUL] = np.arange(len(syllables)) + len(expansions) | EXPANDS << ROLE_SHIFT
    return Alphabet(letters, np.concatenate([expansions, syllables]))


def _hangul_syllables() -> NDArray[np.uint32]:
    """The jamo of each syllable, which Unicode gives by arithmetic (chapter 3.12)."""
    jamo = np.zeros((19, 21, 28, LONGEST_EXPANSION), np.uint32)
    jamo[..., 0] = np.arange(19)[:, None, None] + (0x1100 | VISIBLE | WORD)
    jamo[..., 1] = np.arange(21)[:, None] + (0x1161 | VISIBLE | MARK << ROLE_SHIFT)
    jamo[..., 1:, 2] = np.arange(27) + (0x11A8 | VISIBLE | MARK << ROLE_SHIFT)
    return jamo.reshape(-1, LONGEST_EXPANSION)
