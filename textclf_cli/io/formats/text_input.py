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


def read_lines(source: Source) -> Iterator[Row]:
    for number, line in enumerate(source.lines(), 1):
        if text := line.removeprefix(BOM).strip():
            yield Row(source.name, number, text, {"text": text})


def read_fasttext(source: Source) -> Iterator[Row]:
    """Reads lines with `__label__` words. As in fastText, a label may stand anywhere in its line."""
    for row in read_lines(source):
        record: Record = {"text": _LABEL.sub("", row.written).rstrip()}
        if labels := _LABEL.findall(row.written):
            record["label"] = labels if len(labels) > 1 else labels[0]
        yield row._replace(record=record)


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
