"""What counts as a label, and when two spellings are the same one."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain
from types import NoneType
from typing import Any, Literal

import numpy as np

from textclf_cli.core.csr import Csr
from textclf_cli.core.runtime import Notify
from textclf_cli.errors import DataError, quote
from textclf_cli.io.label_values import Label, Labelling, label_key

LabelCase = Literal["auto", "fold", "keep"]

FASTTEXT_PREFIX = "__label__"  # `import` drops it, but the data and scripts round a fastText model still have it
RARER = 5  # a case variant is a slip when the usual spelling is this many times as common
_SEPARATORS = re.compile(r"(?<=[^\W_])(?:\s+|_)(?=[^\W_])|(?<=[^\W\d_])-(?=[^\W\d_]{2})")  # between words
_JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")


def count_spellings(labellings: Iterable[Labelling]) -> Counter[tuple[type, Label]]:
    """Counts the rows of each spelling. The keys include the type, since Python takes True for 1."""
    labels = _flatten(labellings)
    if len(set(map(type, labels))) == 1:
        return Counter({(type(label), label): count for label, count in Counter(labels).items()})
    return Counter(zip(map(type, labels), labels, strict=True))


def _flatten(labellings: Iterable[Labelling]) -> list[Label]:
    """The labels of all rows, end to end."""
    rows: list[Any] = list(labellings)
    kinds = set(map(type, rows))
    if NoneType in kinds:
        rows = [row for row in rows if row is not None]
    if list not in kinds:
        return rows
    return list(chain.from_iterable(row if isinstance(row, list) else [row] for row in rows))


def _spaced(key: str) -> str:
    """The label with one space between its words, whether they had spaces, underscores or a hyphen."""
    return _SEPARATORS.sub(" ", key)


@lru_cache(maxsize=1 << 15)  # `find` folds every label for each one that it lacks
def _folded(key: str) -> str:
    """What the spellings of one label have in common."""
    return _spaced(key).casefold()


def _rival(family: list[str]) -> str | None:
    """Of spellings in order of frequency, the first that differs from the commonest in case."""
    return next((key for key in family if _spaced(key) != _spaced(family[0])), None)


class LabelSet:
    """Numbers labels. Those given at the start, a model's, keep their numbers and stay distinct."""

    def __init__(self, known: Sequence[Label] = ()) -> None:
        self.labels = list(known)
        self._ids = {label_key(label): index for index, label in enumerate(known)}

    def find(self, label: Label) -> int | None:
        """The number of this label, or else of the only one that differs from it just in case or separators."""
        key = self._without_prefix(label_key(label))
        if key in self._ids:
            return self._ids[key]
        for fold in (str.casefold, _folded):
            wanted = fold(key)
            alike = {index for other, index in self._ids.items() if fold(other) == wanted}
            if len(alike) == 1:
                return alike.pop()
        return None

    def _without_prefix(self, key: str) -> str:
        """The known label that this one is with fastText's prefix, or else the key itself."""
        bare = key.removeprefix(FASTTEXT_PREFIX)
        return bare if key not in self._ids and bare in self._ids else key

    def add(self, spellings: Counter[tuple[type, Label]], case: LabelCase, notify: Notify) -> None:
        """Takes in the labels of some data. A new one is spelt as the data mostly spells it."""
        aliases = _numeric_aliases([*self.labels, *(label for _, label in spellings)], self._ids)
        keys = {label_key(label) for _, label in spellings}
        aliases |= {key: bare for key in keys if (bare := self._without_prefix(key)) != key}
        counts: Counter[str] = Counter()
        usual: dict[str, Label] = {}
        for (_, label), count in sorted(spellings.items(), key=lambda item: (-item[1], repr(item[0][1]))):
            key = aliases.get(label_key(label), label_key(label))
            counts[key] += count
            if key == label_key(label):  # "1" rather than "1.0"
                usual.setdefault(key, label)
        families = self._families(counts, case)
        if case == "auto":
            self._refuse_doubtful_case(families, counts)
        merged = []
        for family in sorted(families, key=min):
            for key, target in self._merge(family).items():
                if target not in self._ids:
                    self._ids[target] = len(self.labels)
                    self.labels.append(usual[target])
                if key not in self._ids:
                    merged.append(f"{quote(key)} as {quote(target)} ({counts[key]:,})")
                self._ids[key] = self._ids[target]
        self._ids |= {alias: self._ids[key] for alias, key in aliases.items()}
        if merged and case == "auto":
            more = f" and {len(merged) - 5} more" if len(merged) > 5 else ""
            notify(f"read the label {', '.join(merged[:5])}{more}; --label-case keep tells them apart")

    def _families(self, counts: Counter[str], case: LabelCase) -> list[list[str]]:
        """Groups the spellings, known and new, that may be one label. In each group the commonest is first.

        Where only a separator tells two known labels apart, a new spelling must have that separator too.
        """
        sharing = Counter(_folded(label_key(label)) for label in self.labels)
        families = defaultdict(list)
        for key in sorted({*counts, *self._ids}, key=lambda key: (-counts[key], key)):
            if case == "keep":
                families[key].append(key)
            else:
                families[key.casefold() if sharing[_folded(key)] > 1 else _folded(key)].append(key)
        return list(families.values())

    def _refuse_doubtful_case(self, families: list[list[str]], counts: Counter[str]) -> None:
        """Stops at spellings that differ in case and may be two labels.

        A few rows cannot show whether a spelling is rare. They count as slips if other labels have clear ones.
        """
        rivals = [(family[0], _rival(family)) for family in families if sum(key in self._ids for key in family) < 2]
        pairs = [(usual, rival) for usual, rival in rivals if rival is not None]
        doubtful = [(usual, rival) for usual, rival in pairs if counts[rival] * RARER > counts[usual]]
        has_slips = len(doubtful) < len(pairs)
        for usual, rival in doubtful:
            if not has_slips or counts[rival] >= RARER:
                raise DataError(
                    f"the labels {quote(usual)} ({counts[usual]:,} rows) and {quote(rival)} "
                    f"({counts[rival]:,}) differ only in case; "
                    "pass --label-case fold if they are one label, or --label-case keep if they are two"
                )

    def _merge(self, family: list[str]) -> dict[str, str]:
        """Maps each of a label's spellings, the commonest first, to the label that it stands for."""
        known = [key for key in family if key in self._ids]
        if len({self._ids[key] for key in known}) > 1:
            return {key: key for key in family}
        return dict.fromkeys(family, known[0] if known else family[0])

    def sort(self) -> None:
        """Renumbers the labels: numbers by value, then strings."""
        order = sorted(range(len(self.labels)), key=lambda id: (isinstance(self.labels[id], str), self.labels[id]))
        new_ids = {old: new for new, old in enumerate(order)}
        self.labels = [self.labels[id] for id in order]
        self._ids = {key: new_ids[id] for key, id in self._ids.items()}

    def number(self, labellings: Sequence[Labelling]) -> Csr:
        """Each row's label numbers, ascending. The labels must have been added. None gives an empty row."""
        if set(map(type, labellings)) <= {str, NoneType}:
            return self._number_strings(labellings)
        labels = _flatten(labellings)
        ids_of = {spelling: self._ids[label_key(spelling[1])] for spelling in count_spellings(labels)}
        typed = zip(map(type, labels), labels, strict=True)
        ids = np.fromiter(map(ids_of.__getitem__, typed), np.int64, len(labels))
        sizes = np.array([len(row) if type(row) is list else row is not None for row in labellings], np.int64)
        if sizes.max(initial=0) > 1:  # sort each row's labels, and drop repeats
            pairs = np.unique(Csr.from_sizes(sizes, ids).owners * len(self.labels) + ids)
            sizes = np.bincount(pairs // len(self.labels), minlength=len(sizes))
            ids = pairs % len(self.labels)
        return Csr.from_sizes(sizes, ids)

    def _number_strings(self, labels: Sequence[Any]) -> Csr:
        """`number` for the usual case, in a third of the time."""
        ids_of = {label: -1 if label is None else self._ids[label_key(label)] for label in set(labels)}
        ids = np.fromiter(map(ids_of.__getitem__, labels), np.int64, len(labels))
        return Csr.from_sizes(ids >= 0, ids[ids >= 0])


def still_in_use(old_labels: Sequence[Label], spellings: Counter[tuple[type, Label]], may_join: bool) -> list[Label]:
    """The labels of an old model that some rows still spell its way. Retraining neither renames nor joins these.

    With `may_join`, of those that differ only in case or separators, just the commonest is listed.
    """
    used = [label for label in old_labels if isinstance(label, str) and spellings[str, label]]
    used.sort(key=lambda label: spellings[str, label])
    return list({_folded(label) if may_join else label: label for label in used}.values())


def lookalikes(labels: Sequence[Label]) -> list[list[int]]:
    """Groups of labels that differ only in case, width, spacing, or the punctuation of a sentence."""
    groups = defaultdict(list)
    for id, label in enumerate(labels):
        plain = re.sub(
            r"[\s_,;:!?'\"]|(?<=\D)[.-]", "", unicodedata.normalize("NFKC", label_key(label)[:1000]).casefold()
        )
        groups[plain or id].append(id)
    return [ids for ids in groups.values() if len(ids) > 1]


def _numeric_aliases(labels: list[Label], known: dict[str, int]) -> dict[str, str]:
    """Joins the spellings of a number, as keys. A label that is known already keeps its own.

    "1", "1.0" and "1.00" are one, since tables write a column with gaps so. "1.10" is 1.1 only if that is a number
    and no other string spells it.
    """
    numbers = {label_key(label) for label in labels if type(label) in (int, float)}
    strings = defaultdict(set)
    for label in labels:
        if isinstance(label, str) and len(label) < 18 and _JSON_NUMBER.fullmatch(label):
            strings[label_key(float(label))].add(label)
    aliases: dict[str, str] = {}
    for number, spellings in strings.items():
        is_whole = "." not in number and (number in numbers or number in spellings)
        if is_whole or (number in numbers and len(spellings) == 1):
            keys = sorted({number, *spellings})
            target = next((key for key in keys if key in known), number)
            aliases |= {key: target for key in keys if key != target and key not in known}
    return aliases
