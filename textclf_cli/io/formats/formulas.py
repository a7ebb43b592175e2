"""The apostrophe that keeps a spreadsheet from running a cell of CSV, and its removal when the file is read again."""

import re

from textclf_cli.io.decoding import LENIENT

_FORMULA = re.compile(r"[\t\r]|\s*[-=+@－＝＋＠]")
_NUMBER = re.compile(r"[-+]?([0-9]+([.,][0-9]+)*|\.[0-9]+)([eE][-+]?[0-9]+)?%?")
_QUOTED_STRING = re.compile(rb"""(?<=[{,:])"'[^"\\]*(?:\\.[^"\\]*)*\"""")  # in compact JSON


def needs_apostrophe(cell: bytes) -> bool:
    """Whether a spreadsheet would run a cell, or the cell only looks like such a one with its apostrophe."""
    return _is_formula(cell.decode().lstrip("'"))


def _is_formula(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _NUMBER.fullmatch(text)


def without_apostrophes(jsonl: bytes) -> bytes:
    """Takes off the apostrophe that `needs_apostrophe` asked for, in the keys and strings of compact JSON."""

    def restored(string: re.Match[bytes]) -> bytes:
        text = LENIENT.decode(string[0].decode())
        return b'"' + string[0][2:] if _is_formula(text.lstrip("'")) else string[0]

    return _QUOTED_STRING.sub(restored, jsonl) if b"\"'" in jsonl else jsonl
