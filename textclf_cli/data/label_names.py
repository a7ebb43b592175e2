"""The `--label-names` file: reading it, and telling which of its names an encoder can learn from."""

import codecs
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from textclf_cli.errors import DataError, quote
from textclf_cli.io.label_values import label_key

# Words that say only that a name is a label.
FILLERS = {"label", "class", "category", "cluster", "group", "topic", "type", "tag", "intent", "code", "id"}
TOLERATED_CODES = 0.1  # as a share of the names: in a long list of real words, "w2" is more likely a form than a code
QUOTING = 'put a label that holds ": " in double quotes'
BLANK = " \t,;"  # what a line may end in, or consist of: a spreadsheet writes the separators of empty cells

_QUOTED_LINE = re.compile(r'("(?:[^"\\]|\\.)*")\s*(?:[:\t](.*))?')
_END_OF_LABEL = re.compile(r":(?:\s|$)|\t")  # a tab is what two columns of a spreadsheet are pasted with
_COMMENT = re.compile(r"\s*#+\s|```|sep=.$")  # or Markdown's fence, or Excel's hint; "#billing" is a hashtag
_BULLET = re.compile(r"^[-*•]\s+")
_HEADING = re.compile(r"(label|class|category) names?|labels?|class(es)?|categor(y|ies)|names?|descriptions?")
_CELL_BORDER = re.compile(r'[,;](?:"|[^\W\d])')  # not that of "arts, crafts" or "1,000"
_CAMEL_CASE_JOINT = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])|(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_SEPARATORS = re.compile(r"[\s_./:|>-]+")


class LabelName(NamedTuple):
    label: str
    description: str = ""


class Entry(NamedTuple):
    place: str  # for messages
    line: str


def read_label_names(path: str | Path) -> list[LabelName]:
    """The labels of a file that has one a line, each with an optional description after a colon and a space."""
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise DataError(f"cannot read {path} ({error.strerror}); give --label-names a file of labels") from None
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # as PowerShell writes
    try:
        text = data.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError:
        raise DataError(f"{path} is not UTF-8 text; save it as UTF-8, with one label a line") from None
    return parse_label_names(text, str(path))


def parse_label_names(text: str, source: str) -> list[LabelName]:
    """The labels in order. A repeated one counts once, unless its descriptions differ. `source` is for messages."""
    names: dict[str, LabelName] = {}
    for place, line in _json_entries(text, source) or _typed_entries(text, source):
        name = _parse_line(line, place)
        key = unicodedata.normalize("NFC", name.label)
        earlier = names.setdefault(key, name)
        if not earlier.description:
            names[key] = earlier._replace(description=name.description)
        elif name.description and name.description != earlier.description:
            raise DataError(f"{place}: {quote(name.label)} has a second description; join them, or {QUOTING}")
    if not names:
        raise DataError(f"{source} has no labels; write one a line")
    return list(names.values())


def _json_entries(text: str, source: str) -> list[Entry]:
    """The entries of a JSON list of labels or object of descriptions. There are none if the text is not JSON."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return []
    if not isinstance(value, list | dict):
        return []
    pairs = list(value.items()) if isinstance(value, dict) else [(label, "") for label in value]
    if not pairs or not all(isinstance(label, str | int) and isinstance(about, str) for label, about in pairs):
        raise DataError(f"{source} is JSON, but not a list of labels or an object of descriptions; write one a line")
    return [Entry(source, f"{json.dumps(label_key(label))}: {' '.join(about.split())}") for label, about in pairs]


def _typed_entries(text: str, source: str) -> list[Entry]:
    """The lines that hold labels, without comments and the punctuation of a list."""
    entries = []
    above = ""
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        if not line.strip().strip(BLANK) or _COMMENT.match(line):
            continue
        place = f"{source}, line {number}"
        if ":" in above and _indent(line) > _indent(above) + 1:
            advice = "keep each description on one line, and remove any heading"
            raise DataError(f"{place} is indented, so it may be a label or a part of the line above; {advice}")
        entries.append(Entry(place, _BULLET.sub("", line.strip()).rstrip(BLANK)))
        above = line
    if entries:
        _refuse_other_layouts(entries)
    return entries


def _indent(line: str) -> int:
    spaced = line.expandtabs()
    return len(spaced) - len(spaced.lstrip())


def _refuse_other_layouts(entries: list[Entry]) -> None:
    """Stops at a heading, a table or a list on one line, each of which would otherwise make labels nobody meant."""
    place, first = entries[0]
    if first.startswith('"'):
        return
    labels = [_END_OF_LABEL.split(entry.line)[0] for entry in entries]
    if all(_HEADING.fullmatch(as_words(cell)) for cell in re.split(r"[,;:\t]", first.rstrip(":"))):
        problem = "a heading; delete it"
    elif len(entries) == 1 and re.search("[,;]", labels[0]):
        problem = "several labels; write one a line"
    elif all(map(_CELL_BORDER.search, labels)):
        problem = 'a row of a table; write each as "label: description"'
    else:
        return
    raise DataError(f"{place}: {quote(first)} looks like {problem}, or put it in double quotes if it is a label")


def _parse_line(line: str, place: str) -> LabelName:
    if quoted := _QUOTED_LINE.fullmatch(line):
        try:
            label, description = json.loads(quoted[1]), quoted[2] or ""
        except ValueError:
            raise DataError(f"{place}: a label in quotes must be a JSON string; write \\\\ for a backslash") from None
    else:
        label, *rest = _END_OF_LABEL.split(line, maxsplit=1)
        description = "".join(rest)
    if not label.strip():
        raise DataError(f"{place}: there is no label; write one before the colon")
    return LabelName(label.strip(), description.strip())


def as_words(label: str) -> str:
    """A label as plain lower-case words: "cardNotWorking" and "CARD_NOT_WORKING" become "card not working"."""
    return _SEPARATORS.sub(" ", _CAMEL_CASE_JOINT.sub(" ", label)).strip().lower()


def find_codes(labels: Sequence[str]) -> list[bool]:
    """For each label, whether it says nothing of its texts.

    That is so if it has no word (`Q3`, `0`, `LABEL_1`), or if only a number or a letter tells it from another label
    (`team 1` and `team 2`).
    """
    stems = [_stem(label) for label in labels]
    counts = Counter(stems)
    codes = []
    for label, stem in zip(labels, stems, strict=True):
        is_numbered = stem != as_words(label)
        codes.append(not stem or (is_numbered and (counts[stem] > 1 or stem in FILLERS)))
    return codes


def _stem(label: str) -> str:
    """A label's words without digits, lone ASCII letters and bare punctuation."""
    words = re.sub(r"\d", "", as_words(label)).split()
    return " ".join(word for word in words if not word.isascii() or (len(word) > 1 and word.islower()))


def check_names(names: Sequence[LabelName], with_rows: Collection[str], notify: Callable[[str], None]) -> None:
    """Refuses names that say nothing and have neither a description nor labelled rows. `with_rows` are labels."""
    codes = find_codes([name.label for name in names])
    unknown = [
        name.label
        for name, is_code in zip(names, codes, strict=True)
        if is_code and not name.description and name.label not in with_rows
    ]
    if not unknown:
        return
    listed = ", ".join(map(quote, unknown[:5])) + (f" and {len(unknown) - 5:,} more" if len(unknown) > 5 else "")
    example = quote(f"{unknown[0]}: what its texts are about", 120)
    advice = f"add a description, as in {example}, or label some rows"
    if len(unknown) > TOLERATED_CODES * len(names):
        raise DataError(f"nothing says which texts belong to {listed}; {advice}")
    notify(f"little says which texts belong to {listed}; {advice}")
