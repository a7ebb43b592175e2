"""Writes a person's answer into a record's line, and recognises the record by that line in a later run."""

import json
from collections.abc import Sequence
from typing import Any

from textclf_cli.data.label_marks import AUDITED_LABEL, PICKED_AS, finding_in, labelling_key
from textclf_cli.io.decoding import decode_record, encode_lines
from textclf_cli.io.editing import with_value
from textclf_cli.io.field_sets import AUDITED, EXPLAINED, PREDICTED
from textclf_cli.io.fields import MISSING, find
from textclf_cli.io.label_values import Labelling

Identity = tuple[str, frozenset[str] | None]


def answered(line: bytes, fields: Sequence[str], answer: Labelling, earlier: Labelling) -> bytes:
    """The line with this label, and all else as it was. Its `earlier` label, if any, is kept as `audited_label`."""
    if earlier is not None and not finding_in(decode_record(line)):
        line = _with_field(line, AUDITED_LABEL, earlier)
    if len(fields) == 1:
        return _with_field(line, fields[0], answer)
    for field in fields:
        line = _with_field(line, field, int(field in (labelling_key(answer) or ())))
    return line


def identity(line: bytes, fields: Sequence[str]) -> Identity:
    """What two answered lines share if they answer one question, though a newer model may have marked one of them.

    To review a record's label is another question than to give it one, so the label under review is a part of it.
    """
    for field in fields:
        line = _with_field(line, field, None)
    record = decode_record(line)
    finding = finding_in(record)
    ours = {PICKED_AS, AUDITED_LABEL}
    ours.update(name for one in (AUDITED, PREDICTED, EXPLAINED) if one.made(record) for name in one.names)
    ours.update(name for name, value in record.items() if AUDITED.made(value) or PREDICTED.made(value))
    own = {name: value for name, value in record.items() if name not in ours}
    return json.dumps(own, sort_keys=True), labelling_key(finding.audited if finding else None)


def _with_field(line: bytes, field: str, value: Any) -> bytes:
    record = decode_record(line)
    if find(record, field) is not MISSING:
        return with_value(line, field, encode_lines([value])[:-1])
    member = encode_lines([{field: value}])[1:-1]
    return line.rstrip()[:-1] + (b"," if record else b"") + member
