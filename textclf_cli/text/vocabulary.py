"""Vocabulary files: one token a line, in order of id."""

import io
from collections import Counter

from textclf_cli.errors import DataError
from textclf_cli.io.blocks import read_whole
from textclf_cli.text.tokenizer import UNKNOWN


def read_vocabulary(path: str) -> list[str]:
    """Reads one token a line, ignoring what follows a tab, such as a count. A line of one space is a token."""
    try:
        with io.TextIOWrapper(io.BytesIO(read_whole(path)), "utf-8-sig") as file:
            tokens = [line.removesuffix("\n").partition("\t")[0] for line in file]
    except UnicodeDecodeError:
        raise DataError(f"{path}: the vocabulary is not UTF-8; it should have one token a line") from None
    if not any(tokens):
        raise DataError(f"{path}: the vocabulary is empty")
    return [token.strip() or token[:1] for token in tokens]


def by_frequency(counts: Counter[str], min_count: int) -> list[str]:
    """A vocabulary of `<unk>` and then the tokens that are common enough, commonest first."""
    ranked = sorted((-count, token) for token, count in counts.items() if count >= min_count and token != UNKNOWN)
    return [UNKNOWN, *(token for _, token in ranked)]


def encode_vocabulary(tokens: list[str]) -> bytes:
    return "".join(token + "\n" for token in tokens).encode(errors="replace")
