"""What a thesaurus supplies, and those that are lists: MyThes files and plain groups of synonyms."""

import codecs
import os
import re
import sys
from bisect import bisect
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Protocol

from textclf_cli.core.runtime import Notify
from textclf_cli.core.unicode import composed
from textclf_cli.errors import DataError, UsageError
from textclf_cli.io.blocks import read_whole

_MYTHES_START = re.compile(rb"([\w-]+)\s*\n[^\n|]*\|[0-9]+\s*\n")  # the encoding, and the first headword


class Thesaurus(Protocol):
    """A source of synonyms. Words and phrases are asked for in lower case, inflected as they stand in a text."""

    def synonyms(self, phrase: str) -> Sequence[str]:
        """The words and phrases that can take this one's place."""

    def phrases(self, first: str) -> Collection[str]:
        """The phrases that start with a word."""

    def is_name(self, phrase: str) -> bool:
        """Whether it may be a name, if written with a capital."""


def open_thesaurus(path: str | None, language: str, notify: Notify) -> Thesaurus:
    """Opens WordNet, a MyThes file or a file of groups, whichever is at the path. With no path, finds WordNet."""
    from textclf_cli.augmentation.wordnet import WordNet
    from textclf_cli.augmentation.wordnet_files import find_wordnet

    if path is None and language != "en":
        raise UsageError("WordNet is English; pass --thesaurus with a MyThes file, as in /usr/share/mythes")
    if path is None or os.path.isdir(path) or path.endswith(".zip"):
        return WordNet(path or find_wordnet(notify))
    data = read_whole(path).removeprefix(codecs.BOM_UTF8)
    mythes = _MYTHES_START.match(data)
    try:
        text = composed(data.decode(mythes[1].decode() if mythes else "utf-8"))
    except (UnicodeDecodeError, LookupError):
        raise DataError(
            f"{path}: the thesaurus is not in UTF-8, or in the encoding that its first line names"
        ) from None
    listed = _read_mythes(text) if mythes else _read_groups(text)
    if not any(len(words) > 1 for words in listed.values()):
        raise DataError(f"{path}: found no synonyms; give a MyThes .dat file, or one group a line with commas between")
    return ListThesaurus(listed)


class ListThesaurus:
    """A thesaurus held as a list of synonyms for each headword."""

    def __init__(self, groups: dict[str, list[str]]) -> None:
        self.groups = groups
        self.headwords = sorted(groups)

    def synonyms(self, phrase: str) -> Sequence[str]:
        # A note in brackets marks an antonym, a broader term or an unusual use.
        return [word for word in self.groups.get(phrase, []) if word and word.lower() != phrase and "(" not in word]

    def phrases(self, first: str) -> Collection[str]:
        prefix = first if is_unspaced(first) else first + " "
        return self.headwords[bisect(self.headwords, prefix) : bisect(self.headwords, prefix + chr(sys.maxunicode))]

    def is_name(self, phrase: str) -> bool:
        return False


def _read_mythes(text: str) -> dict[str, list[str]]:
    """Reads the first sense of each word. A line `word|n` comes before n lines `part of speech|synonym|...`."""
    entries = re.findall(r"^([^|\n]+)\|[0-9]+\s*\n[^|\n]*\|([^\r\n]*)", text, re.MULTILINE)
    return {word.lower(): [word, *sense.split("|")] for word, sense in reversed(entries)}


def _read_groups(text: str) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = defaultdict(list)
    for line in text.splitlines():
        if line.startswith("#"):
            continue
        group = [word.strip() for word in re.split(r"[,;|\t，]", line) if word.strip()]
        for word in group:
            groups[word.lower()] += group
    return groups


def is_unspaced(word: str) -> bool:
    """Whether this is one character of a script without spaces, whose real words are then looked up as phrases."""
    return len(word) == 1 and word.isalpha() and word == word.upper() == word.lower()
