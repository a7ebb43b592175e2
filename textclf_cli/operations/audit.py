"""Finds the labelled records that are probably wrong, and the labels that are hard to learn."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from textclf_cli.core.runtime import Runtime
from textclf_cli.data.inputs import read_texts
from textclf_cli.data.label_marks import AUDITED_LABEL, WAS_AUDITED
from textclf_cli.errors import quote
from textclf_cli.io.batch import Batch, FastSchema, LineBatch, Rows
from textclf_cli.io.blocks import LineBlock
from textclf_cli.io.decoding import Record
from textclf_cli.io.field_sets import AUDITED
from textclf_cli.io.fields import Text
from textclf_cli.io.filtering import with_fields
from textclf_cli.io.ownership import OwnedFields
from textclf_cli.io.reading import RecordSource, prescan
from textclf_cli.io.rejects import Rejects
from textclf_cli.training.label_noise import find_problems
from textclf_cli.training.options import TrainOptions
from textclf_cli.training.plan import read_plan
from textclf_cli.training.reading import fast_schema


class Audit(NamedTuple):
    records: Rows  # those with a finding, worst first, ready for a RecordWriter
    report: Record  # counts, similar labels and thin labels
    text_fields: tuple[str, ...]


def audit(
    source: RecordSource,
    options: TrainOptions,
    rejects: Rejects,
    runtime: Runtime,
    *,
    test: RecordSource | None = None,
    into: str | None = None,
    overwrite: bool = False,
) -> Audit:
    """Finds the records whose label is doubtful, whose text also has other labels, or whose text is in `test`."""
    owned = OwnedFields((AUDITED, WAS_AUDITED), into, overwrite)
    batches = _claimed(source.batches(fast_schema(options)), owned)
    plan, raw = read_plan(batches, None, options, rejects, runtime, lines=True)
    test_texts = [] if test is None else _read_texts(test, plan.options.text, rejects)
    findings, report = find_problems(plan.data, plan.options, test_texts, runtime)
    for name, problem in (("similar_labels", "are nearly the same"), ("thin_labels", "have too few rows")):
        if report[name]:
            runtime.notify(f"these labels {problem}: {quote(report[name], 400)}")
    lines = [raw.lines[plan.data.places[row]] for row in findings]
    found = LineBatch(LineBlock.of(b"\n".join(lines) + b"\n"), FastSchema([]))
    additions = [fields | {AUDITED_LABEL: raw.labels[plan.data.places[row]]} for row, fields in findings.items()]
    return Audit(with_fields(found, owned, additions), report, plan.options.text)


def _claimed(batches: Iterable[Batch], owned: OwnedFields) -> Iterator[Batch]:
    """Marks as bad, before any slow work, the records whose own fields a finding would replace."""
    for batch in batches:
        owned.claim(batch)
        yield batch


def _read_texts(source: RecordSource, fields: tuple[str, ...], rejects: Rejects) -> list[Text]:
    parts = prescan(source.batches(FastSchema(fields)), lambda batch: read_texts(batch, fields), rejects)
    return [text for part in parts for text in part]
