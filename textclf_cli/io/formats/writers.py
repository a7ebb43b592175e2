"""Writes records as JSONL, as fastText's lines, or as a table."""

import csv
import io
import json
import re
from collections.abc import Callable, Sequence
from typing import Any

from textclf_cli.core.runtime import Notify
from textclf_cli.core.spill import Extent, SpillFile
from textclf_cli.errors import quote
from textclf_cli.io.decoding import BadRecord, Record
from textclf_cli.io.fields import MISSING, as_text, find, no_such_field
from textclf_cli.io.formats.sniffing import LABEL_WORD
from textclf_cli.io.formats.values import to_json, with_python_numbers
from textclf_cli.io.label_values import as_labelling, label_key

Write = Callable[[bytes], object]

_FORMULA = re.compile(r"[\t\r]|\s*[-=+@－＝＋＠]")
_NUMBER = re.compile(r"[-+]?([0-9]+([.,][0-9]+)*|\.[0-9]+)([eE][-+]?[0-9]+)?%?")


class Writer:
    """Writes JSONL. Lines gather until `flush`, which the reader calls before it waits for input."""

    def __init__(self, write: Write) -> None:
        self.write = write
        self.lines: list[bytes] = []

    def add(self, record: Record) -> None:
        self.lines.append(to_json(record))

    def flush(self) -> None:
        lines, self.lines = self.lines, []
        if lines:
            self.write(b"\n".join(lines) + b"\n")

    def finish(self) -> None:
        self.flush()


class FastTextWriter(Writer):
    """Writes each record as one line for fastText: its `__label__` words, then its text."""

    def __init__(self, write: Write, text_fields: Sequence[str], label_field: str, notify: Notify) -> None:
        super().__init__(write)
        self.text_fields = text_fields
        self.label_field = label_field
        self.notify = notify
        self.label_of_word: dict[str, str] = {}
        self.unlabelled = 0

    def add(self, record: Record) -> None:
        record = with_python_numbers(record)
        values = [find(record, field) for field in self.text_fields]
        if values.count(MISSING) == len(values):
            raise no_such_field(record, self.text_fields, "--text")
        texts = [text if isinstance(text, str) else " ".join(text) for text in map(as_text, values)]
        text = " ".join(" ".join(texts).replace("\0", " ").split())  # fastText splits at NUL too
        if word := re.search(LABEL_WORD, text):
            raise BadRecord(f"fastText would take {quote(word[0])} in the text for a label; take it out")
        labelling = as_labelling(find(record, self.label_field))
        if labelling is None:
            self.unlabelled += 1
            labelling = []
        labels = labelling if isinstance(labelling, list) else [labelling]
        words = [self._word(label_key(label)) for label in labels]
        self.lines.append(_utf8(" ".join([*words, text]).rstrip()))

    def _word(self, label: str) -> str:
        word = "__label__" + re.sub(r"[\s\0]", "_", label)
        if (other := self.label_of_word.setdefault(word, label)) != label:
            raise BadRecord(f"the labels {quote(other)} and {quote(label)} would both be {word}; rename one")
        return word

    def finish(self) -> None:
        super().finish()
        if self.unlabelled:
            self.notify(f"wrote {self.unlabelled:,} rows with no label in {quote(self.label_field)}")


class TableWriter(Writer):
    """Writes CSV or TSV. Any record may bring a new column, so rows wait on disk until the header is known."""

    def __init__(self, write: Write, delimiter: str) -> None:
        super().__init__(write)
        self.spill = SpillFile()
        self.spilled: list[Extent] = []
        self.waiting: list[bytes] = []  # the cells of each row that is not spilled yet, as a JSON array
        self.columns: dict[str, None] = {}
        self.buffer = io.StringIO()
        self.csv = csv.writer(self.buffer, delimiter=delimiter)

    def add(self, record: Record) -> None:
        self.columns.update(dict.fromkeys(record))
        self.waiting.append(to_json([_cell(record.get(name)) for name in self.columns]))

    def flush(self) -> None:
        rows, self.waiting = self.waiting, []
        if rows:
            self.spilled.append(self.spill.append(b"\n".join(rows)))

    def finish(self) -> None:
        if not self.columns:
            return
        self._add_line([_cell(name) for name in self.columns])
        self.flush()
        for extent in self.spilled:
            for cells in map(json.loads, self.spill.read(extent).split(b"\n")):
                self._add_line(cells + [""] * (len(self.columns) - len(cells)))
            super().flush()
        self.spill.close()

    def _add_line(self, cells: list[str]) -> None:
        # Told to end lines with LF, csv would leave a CR in a cell unquoted.
        self.csv.writerow(cells)
        self.lines.append(_utf8(self.buffer.getvalue().removesuffix("\r\n")))
        self.buffer.seek(0)
        self.buffer.truncate()


def _cell(value: Any) -> str:
    """A value as the text of a cell, which no spreadsheet will run as a formula."""
    if value is None:
        return ""
    text = value if isinstance(value, str) else to_json(value).decode()
    # A spreadsheet shows a cell that starts with an apostrophe, and does not run it.
    return "'" + text if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _utf8(text: str) -> bytes:
    return text.encode(errors="backslashreplace")  # for a lone surrogate
