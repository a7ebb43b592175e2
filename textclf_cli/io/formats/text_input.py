"""Reads plain lines, fastText's lines, and folders of text files."""

import os
import re
from collections.abc import Callable, Iterator

from textclf_cli.core.runtime import Notify
from textclf_cli.errors import DataError, quote
from textclf_cli.io.blocks import LINE_LIMIT, class_names
from textclf_cli.io.decoding import Record
from textclf_cli.io.formats.sniffing import LABEL_WORD
from textclf_cli.io.formats.source import BOM, Row, Source, utf8_size

_LABEL = re.compile(LABEL_WORD + r"\s*")
_OPENS_QUOTE = re.compile(r'(?:__label__\S+\s+)*+"')
_QUOTED = re.compile(r'((?:__label__\S+\s+)*+)"((?:[^"]++|"")*+)"((?:\s+__label__\S+)*+)')


def read_lines(source: Source) -> Iterator[Row]:
    for number, line in enumerate(source.lines(), 1):
        if text := line.removeprefix(BOM).strip():
            yield Row(source.name, number, text, {"text": text})


def read_fasttext(source: Source, multiline: bool | None = None) -> Iterator[Row]:
    """Reads lines with `__label__` words. As in fastText, a label may stand anywhere in its line.

    A line with no label between lines that have one may be a record, or more of a text. `multiline` says which.
    By default it is more of a text if quotes show that, and otherwise it stops the run.
    """
    if multiline is None:
        rows = _without_gaps(_quoted_texts(source), source)
    else:
        rows = _joined_texts(source) if multiline else read_lines(source)
    for row in rows:
        record: Record = {"text": _LABEL.sub("", row.written).strip()}
        if labels := _LABEL.findall(row.written):
            record["label"] = labels if len(labels) > 1 else labels[0]
        yield row._replace(record=record)


def _quoted_texts(source: Source) -> Iterator[Row]:
    """Each line, but one row for the lines of a text that a CSV writer has put in quotes."""
    held: list[str] = []  # from a line that opens a quote on
    first = size = 0
    for number, line in enumerate(source.lines(), 1):
        line = line.removeprefix(BOM)
        if held and line.startswith(("__label__", '"__label__')):  # so the quote was an ordinary character
            yield from _each_line(source, first, held)
            held = []
        if not held:
            first, size = number, 0
        held.append(line)
        size += utf8_size(line)
        if size > LINE_LIMIT:
            raise source.error(first, "the quoted text is over the limit of 64 MiB; close its quote")
        odd = line.count('"') % 2 == 1
        still_open = odd and bool(_OPENS_QUOTE.match(line)) if len(held) == 1 else not odd
        if not still_open:
            unquoted = _unquoted("".join(held).strip())
            yield from _each_line(source, first, [unquoted] if unquoted else held)
            held = []
    yield from _each_line(source, first, held)


def _unquoted(written: str) -> str | None:
    """A row without the quotes round its text, or None where they may be the text's own, as on one line."""
    found = _QUOTED.fullmatch(written)
    if not found or not ("\n" in written or "\r" in written or written.startswith('"__label__')):
        return None
    before, text, after = found.groups()
    if len(_LABEL.findall(text)) > len(_LABEL.findall(text.partition("\n")[0])):
        return None  # the quotes are stray, and hide labelled lines
    row = before + text.replace('""', '"') + after
    return row if _LABEL.search(row) else None


def _each_line(source: Source, first: int, lines: list[str]) -> Iterator[Row]:
    for number, line in enumerate(lines, first):
        if text := line.strip():
            yield Row(source.name, number, text, {"text": text})


def _without_gaps(rows: Iterator[Row], source: Source) -> Iterator[Row]:
    """Passes rows on, but stops once a line with no label turns out to stand between labelled ones."""
    labelled = False
    gap = 0
    for row in rows:
        if not _LABEL.search(row.written):
            gap = gap or (row.line if labelled else 0)
        elif gap:
            raise source.error(
                gap,
                "the line has no label, unlike those round it; pass --multiline if such lines are more of a "
                "labelled text, or --no-multiline if each is a record with no label",
            )
        else:
            labelled = True
        yield row


def _joined_texts(source: Source) -> Iterator[Row]:
    """One row for each labelled line and the lines after it, or before it in a file whose labels come last."""
    held: list[str] = []
    first = size = 0
    labels_last = None

    def joined() -> Iterator[Row]:
        written = "".join(held).strip()
        held.clear()
        return _each_line(source, first, [_unquoted(written) or written])

    for number, line in enumerate(source.lines(), 1):
        line = line.removeprefix(BOM)
        if not held and not line.strip():
            continue
        leads = line.lstrip('" ').startswith("__label__")
        labelled = leads or bool(_LABEL.search(line))
        if labelled and labels_last is None:
            labels_last = not leads
        if labelled and not labels_last:
            yield from joined()
        if not held:
            first, size = number, 0
        held.append(line)
        size += utf8_size(line)
        if size > LINE_LIMIT:
            raise source.error(first, "the text is over the limit of 64 MiB; pass --no-multiline")
        if labelled and labels_last:
            yield from joined()
    yield from joined()


def read_folder(folder: str, open_source: Callable[[str], Source], notify: Notify) -> Iterator[Row]:
    """Reads each file in the subfolders as one text, whose label is the name of its subfolder."""
    labels = class_names(folder)
    if not labels:
        raise DataError(f"{folder}: the folder has no subfolders, which would be the classes; name the files in it")
    files = [(label, name) for label in labels for name in _file_names(os.path.join(folder, label))]
    if loose := [name for name in _visible(folder) if name not in labels]:
        notify(f"{folder}: left out {quote(loose)}, which no class's subfolder holds")
    for label, name in files:
        source = open_source(os.path.join(folder, label, name))
        text = _whole_text(source)
        yield Row(source.name, 1, text, {"text": text.strip(), "label": label, "file": f"{label}/{name}"})


def _visible(folder: str) -> list[str]:
    return sorted(name for name in os.listdir(folder) if not name.startswith("."))


def _file_names(folder: str) -> list[str]:
    if inner := class_names(folder):
        raise DataError(
            f"{folder}: it holds the folders {quote(inner)}, so it is unclear which level names the class; "
            "give the folder whose subfolders hold the text files"
        )
    return _visible(folder)


def _whole_text(source: Source) -> str:
    texts = []
    size = 0
    for text in source.texts():
        texts.append(text)
        size += utf8_size(text)
        if size > LINE_LIMIT:
            raise source.error(1, "the text is over the limit of 64 MiB; move the file out of the folder")
    return "".join(texts)
