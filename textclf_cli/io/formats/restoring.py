"""Gives back their types to the cells that textclf wrote to a table as JSON: lists, and its own fields."""

from collections.abc import Iterable
from typing import Any

import msgspec

from textclf_cli.io import field_sets
from textclf_cli.io.decoding import Record, decode_record
from textclf_cli.io.formats.formulas import without_apostrophes
from textclf_cli.io.formats.values import AS_WRITTEN, to_json
from textclf_cli.io.lines_kernel import nests_too_deeply
from textclf_cli.io.ownership import FieldSet

# The sets that stand alone. `score` and `answered_by_model` are ours only beside an answer.
_SETS = (field_sets.PREDICTED, field_sets.EXPLAINED, field_sets.AUDITED, field_sets.TOKENIZED, field_sets.COPIED)
_MARKS = ("prediction", "explanation", "findings", "tokenizer", "augmented")  # a set is not there without its own
_BESIDE_AN_ANSWER = (field_sets.SCORED, field_sets.CASCADED)
_LABELS = ("prediction", "guess", "for", "versus", "suggested", field_sets.ANSWERED_BY)
_LIST_START = b'":"['
_OBJECT_START = b'":"{'


class Restorer:
    """Restores the rows of one table, in order.

    A cell becomes a list only if it is spelt as textclf spells one, and its column has not shown plain text.
    """

    def __init__(self, is_text: bool) -> None:
        self.is_text = is_text  # CSV or TSV, and not a workbook
        self.plain: set[str] = set()
        self.first: Record | None = None

    def restored(self, jsonl: bytes) -> bytes:
        """Takes lines of compact JSON. Most have nothing to restore, and are not even decoded."""
        if self.is_text:
            jsonl = without_apostrophes(jsonl)
        if self.first is None:
            self.first = decode_record(jsonl[: jsonl.index(b"\n")])
            self._record(dict(self.first))
        may_hold_json = not self.plain.issuperset(self.first) and (_LIST_START in jsonl or _OBJECT_START in jsonl)
        if not may_hold_json and self.first.keys().isdisjoint(_MARKS):
            return jsonl
        return b"".join(to_json(self._record(decode_record(line))) + b"\n" for line in jsonl.split(b"\n")[:-1])

    def _record(self, record: Record) -> Record:
        for fields, mark in zip(_SETS, _MARKS, strict=True):
            if mark in record:
                record = _with_own_fields(record, fields)
        if record.get("augmented", 0) in ("", None):  # an original, among copies
            del record["augmented"]
        for name, cell in record.items():
            if isinstance(cell, str) and cell and name not in self.plain:
                record[name] = _list_or_own_object(cell)
                if record[name] is cell:
                    self.plain.add(name)
        return record


def _with_own_fields(record: Record, fields: FieldSet) -> Record:
    """The record with the set's cells as values, if they then have the shape that textclf gives them."""
    for labels_as_text in (True, False):  # the label 007 is text, but a numeric model's prediction is a number
        typed = _typed(record, fields.names, labels_as_text)
        if not fields.made(typed):
            continue
        extras = _BESIDE_AN_ANSWER if fields is field_sets.PREDICTED else ()
        for extra in extras:
            if extra.made(candidate := _typed(typed, extra.names, labels_as_text=True)):
                typed = candidate
        for name in [name for name in fields.names if typed.get(name, 0) is None]:
            if fields.made(without := {key: value for key, value in typed.items() if key != name}):
                typed = without
        return typed
    return record


def _typed(record: Record, names: Iterable[str], labels_as_text: bool) -> Record:
    typed = dict(record)
    for name in names:
        cell = record.get(name)
        if cell == "":
            typed[name] = None
        elif isinstance(cell, str) and (cell[0] == "[" or not (labels_as_text and name in _LABELS)):
            value = _parsed(cell)
            if not isinstance(value, int | float) or to_json(value) == cell.encode():  # 0.50 is somebody else's
                typed[name] = value
    return typed


def _parsed(cell: str) -> Any:
    """The value that a cell spells as JSON, or else the cell. The mark of a copy may also be as pandas prints it."""
    spelt = cell.replace("'", '"').replace(": True", ": true") if cell.startswith("{'source': ") else cell
    try:
        return cell if nests_too_deeply(b"[" + spelt.encode()) else msgspec.json.decode(spelt)
    except ValueError:
        return cell


def _list_or_own_object(cell: str) -> Any:
    """A list, or the object that `--into` made. A user's own object may be the text to classify, so it stays text."""
    value = _parsed(cell) if cell[0] in "[{" else cell
    if not (isinstance(value, list) or any(fields.made(value) for fields in _SETS)):
        return cell
    as_written = AS_WRITTEN.decode(cell)
    return as_written if to_json(as_written) == cell.encode() else cell
