"""Writes textclf_cli/text/alphabet.safetensors from the Unicode Character Database.

Tokenizer versions 1 and 2 share this table. It was made on Python 3.11 (case folding of Unicode 14)
with unicodedata2 18.0.0 and regex 2026.12.32.
"""

from functools import cache

import numpy as np
import regex
import safetensors.numpy
import unicodedata2 as ucd

from textclf_cli.text import alphabet as a

RANKS = sorted({ucd.combining(chr(code)) for code in range(a.CODE_POINTS)})
SPACE = regex.compile(r"[\p{White_Space}\p{Cc}\u200b]")
# Hangul vowels and finals attach to their syllable as marks do.
MARK = regex.compile(r"[\p{M}\u1160-\u11ff\p{Emoji_Modifier}\u200c\u200d\U000e0020-\U000e007f]")
IGNORED = regex.compile(r"\p{Default_Ignorable_Code_Point}")
UNSPACED = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Bopomofo}\p{Yi}\p{Line_Break=SA}\u30fc\U00020000-\U0003ffff]"
)
EMOJI = regex.compile(r"\p{Extended_Pictographic}")
FLAG_HALF = regex.compile(r"\p{Regional_Indicator}")
PUNCTUATION = {"'": a.APOSTROPHE, ">": a.CLOSING_ANGLE}
IOTA_SUBSCRIPT = "\u0345"  # the one mark that folds to a letter, which would undo the order of marks


@cache
def flags(char):
    if SPACE.match(char):
        return 0
    if MARK.match(char) or ucd.combining(char):
        return a.VISIBLE | (a.MARK + RANKS.index(ucd.combining(char))) << a.ROLE_SHIFT
    if IGNORED.match(char):
        return a.IGNORED << a.ROLE_SHIFT
    if UNSPACED.match(char):
        return a.VISIBLE | a.UNSPACED
    if FLAG_HALF.match(char):
        return a.VISIBLE | a.FLAG_HALF << a.ROLE_SHIFT
    if EMOJI.match(char):
        return a.VISIBLE | a.EMOJI << a.ROLE_SHIFT
    category = ucd.category(char)
    if category[0] in "LN" or category in ("Pc", "Cn"):  # most of what Unicode adds later is letters
        return a.VISIBLE | a.WORD
    return a.VISIBLE | PUNCTUATION.get(char, 0) << a.ROLE_SHIFT


def is_mark(char):
    return flags(char) >> a.ROLE_SHIFT >= a.MARK


def plain_form(char):
    """The compatibility form (full width, ligature, bold) if that stays one token, else the character."""
    if not flags(char) & a.VISIBLE or EMOJI.match(char):
        return char
    if char == "\u2019":
        return "'"
    form = ucd.normalize("NFKD", char)
    bases = [part for part in form if not is_mark(part)]
    if is_mark(form[0]) and ucd.category(char) == "Lo":  # a Hangul vowel alone, as in the emoticon ㅠㅠ
        return char
    single = all(map(is_mark, form[1:])) and not SPACE.search(form)
    word = flags(char) & a.WORD and all(flags(part) & a.WORD for part in bases)
    return form if (single or word) and len(form) <= a.LONGEST_EXPANSION else char


def fold(char, keep_case):
    form = "".join(map(plain_form, ucd.normalize("NFD", char)))
    if not keep_case:
        form = "".join(part if part == IOTA_SUBSCRIPT else part.casefold() for part in form)
    return ucd.normalize("NFD", form)


def mappings(keep_case):
    sources, letters, expansions = [], [], []
    for code in [*range(a.HANGUL.start), *range(a.HANGUL.stop, a.CODE_POINTS)]:
        form = " " if SPACE.match(chr(code)) else fold(chr(code), keep_case)
        if form == chr(code):
            continue
        parts = [ord(part) | flags(part) for part in form]
        sources.append(code)
        if len(parts) == 1:
            letters.append(parts[0])
        else:
            letters.append(len(expansions) | a.EXPANDS << a.ROLE_SHIFT)
            expansions.append(parts + [0] * (a.LONGEST_EXPANSION - len(parts)))
    return {"sources": sources, "letters": letters, "expansions": expansions}


def main():
    every = np.array([flags(chr(code)) for code in range(a.CODE_POINTS)])
    starts = np.flatnonzero(np.diff(every, prepend=-1))
    table = {"run_flags": every[starts], "run_lengths": np.diff(starts, append=a.CODE_POINTS)}
    for case in ("kept", "folded"):
        table |= {f"{case}_{name}": values for name, values in mappings(case == "kept").items()}
    tensors = {name: np.array(values, np.uint32) for name, values in table.items()}
    a.TABLE_FILE.write_bytes(safetensors.numpy.save(tensors))


if __name__ == "__main__":
    main()
