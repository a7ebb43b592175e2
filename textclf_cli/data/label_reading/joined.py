"""Finds labels that are other labels joined together, or that have the start of a text stuck on."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from textclf_cli.data.label_reading.cells import split_labels
from textclf_cli.text.stop_words import STOP_WORDS

# These are seldom part of a name. Others, such as the space and the hyphen, need more evidence.
LIST_MARKS = set(",;|#\t\n，；、｜")
TABLE_DELIMITERS = (",", ";", "\t")
WORD_JOINTS = (" ", "_", "-")
SEPARATORS_TRIED = 8
LONGEST_LABEL = 1000  # characters that are looked at
FEWEST_TEXT_STARTS = 4

_SEPARATOR = re.compile(r" (?:and|AND) |[^\w'\"\u2018\u2019\u201c\u201d()\[\]{}.]+|_+")
_FIGURE = re.compile(r"[0-9]+([-/:][0-9]+)+")  # a date, a range, a fraction or a time
_FLAGS = re.compile(r"[01]( [01]){2,}")
_STUCK = re.compile(r"([\w.-]+)([,;:|\t，])(\S.*)")


class Joint(NamedTuple):
    separator: str
    examples: list[str]  # the commonest first


def find_joined(counts: Mapping[str, int], known: Collection[str]) -> Joint | None:
    """The separator between the parts of joined labels. `counts` has each label's rows, and `known` are real labels."""
    labels = [label for label in counts if label not in known and len(label) <= LONGEST_LABEL]
    labels.sort(key=lambda label: (-counts[label], label))
    if labels and len(labels) == len(counts) and all(map(_FLAGS.fullmatch, labels)):
        return Joint(" ", labels)
    separators = Counter(_bare(found) for label in labels for found in dict.fromkeys(_SEPARATOR.findall(label)))
    for separator, _ in separators.most_common(SEPARATORS_TRIED):
        parts = {label: split_labels(label, separator) for label in [*counts, *known]}
        compounds = [label for label in labels if len(parts[label]) > 1]
        if LIST_MARKS & set(separator):
            parts = {label: [part.casefold() for part in pieces] for label, pieces in parts.items()}
            free = _free_parts(parts.values())
            joined = [label for label in compounds if free.issuperset(parts[label][1:])]
        else:
            alone = {pieces[0] for pieces in parts.values() if len(pieces) == 1}
            distinct = [label for label in compounds if len(set(parts[label])) > 1]  # unlike the locale es-es
            joined = [label for label in distinct if alone.issuperset(parts[label]) and not _FIGURE.fullmatch(label)]
        if len(joined) > len(compounds) / 2 and (len(joined) > 1 or separator not in WORD_JOINTS):
            return Joint(separator, joined)
    return None


def _bare(separator: str) -> str:
    """A separator without the spaces round it, unless it is a word."""
    return separator if separator.strip().isalpha() else separator.strip(" ") or " "


def _free_parts(labels: Collection[list[str]]) -> set[str]:
    """The parts that seem to be labels of their own: some label starts with one, or it follows several lone labels.

    The lower level of a hierarchy does neither.
    """
    alone = {parts[0] for parts in labels if len(parts) == 1}
    follows: dict[str, set[str]] = defaultdict(set)
    for parts in labels:
        for part in parts[1:]:
            follows[part] |= alone & {parts[0]}
    return {parts[0] for parts in labels if parts} | {part for part, heads in follows.items() if len(heads) > 1}


def find_stuck_text(counts: Mapping[str, int], known: Collection[str]) -> Joint | None:
    """The mark after which labels go on with their text, as `__label__spam,Dear friend` gives the label "spam,Dear"."""
    found = [_STUCK.fullmatch(label) for label in sorted(counts, key=lambda label: (-counts[label], label))]
    stuck = [match for match in found if match and match[0] not in known]
    for separator, _ in Counter(match[2] for match in stuck).most_common(1):
        matches = [match for match in stuck if match[2] == separator]
        if sum(counts[match[0]] for match in matches) > sum(counts.values()) / 2 and _start_texts(matches, counts):
            return Joint(separator, [match[0] for match in matches])
    for match in stuck:  # a few lines, among others that have the label alone
        is_text = counts[match[0]] == 1 or _is_wordy(match[3])  # a real label, such as "billing,refunds", recurs
        if (match[1] in counts or match[1] in known) and (
            (match[2] in TABLE_DELIMITERS and is_text) or '"' in match[3]
        ):
            return Joint(match[2], [match[0]])
    return None


def _is_wordy(tail: str) -> bool:
    """Whether this is like the start of a sentence, and unlike a name."""
    word = tail.strip("\"',.").lower()
    return tail.count('"') % 2 == 1 or (word in STOP_WORDS and word not in ("other", "others", "all", "both"))


def _start_texts(matches: list[re.Match[str]], counts: Mapping[str, int]) -> bool:
    """Whether what follows the mark is more like the first words of texts than the lower level of a hierarchy."""
    tails = Counter(match[3] for match in matches)
    if len(tails) < FEWEST_TEXT_STARTS or len(matches) < 2 * len({match[1] for match in matches}):
        return False
    wordy = list(filter(_is_wordy, tails))
    single = sum(counts[match[0]] == 1 for match in matches)
    shared = sum(heads > 1 for heads in tails.values())
    is_list_mark = matches[0][2] in TABLE_DELIMITERS
    return len(wordy) > max(1, len(tails) / 5) or (is_list_mark and max(single, 2 * shared) > len(tails) / 2)
