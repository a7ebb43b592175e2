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

VERSION = 1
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

LONGEST_EXPANSION = 4
HANGUL = slice(0xAC00, 0xD7A4)


class Alphabet(NamedTuple):
    letters: NDArray[np.uint32]
    expansions: NDArray[np.uint32]  # LONGEST_EXPANSION letters a row, padded with zeros


@cache
def alphabet(keep_case: bool) -> Alphabet:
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
