from contextlib import ExitStack
from dataclasses import replace
from typing import Annotated

import numpy as np
from typer import Option

from textclf_cli.commands import options
from textclf_cli.commands.common import guarded, inputs, make_runtime, showing_progress
from textclf_cli.core.units import parse_memory
from textclf_cli.data.inputs import read_texts
from textclf_cli.errors import quote
from textclf_cli.io.batch import FastSchema, LineBatch, read_batches
from textclf_cli.io.blocks import Block
from textclf_cli.io.decoding import encode_lines
from textclf_cli.io.field_sets import AUDITED
from textclf_cli.io.filtering import with_fields
from textclf_cli.io.output import open_records
from textclf_cli.io.ownership import OwnedFields
from textclf_cli.io.spool import rehearse
from textclf_cli.operations.audit import audit
from textclf_cli.training.options import TrainOptions
from textclf_cli.training.plan import read_plan
from textclf_cli.training.reading import fast_schema

EXAMPLES = """
textclf audit history.jsonl | head -n 200 > to-check.jsonl
textclf audit --test gold.jsonl --report audit.json history.jsonl -o findings.jsonl
"""


def command(
    files: options.Files = None,
    test: Annotated[
        str | None, Option(metavar="FILE", help="Also find the records whose text, or nearly, is in this file.")
    ] = None,
    report: Annotated[
        str | None, Option(metavar="FILE", help="Write one record of counts, similar labels and thin labels.")
    ] = None,
    text: options.TextFields = None,
    label: options.LabelField = None,
    label_case: options.LabelCasing = None,
    id: options.IdField = None,
    rejects: options.RejectsFile = None,
    max_rejects: options.MaxRejects = None,
    output: options.Output = None,
    into: options.Into = None,
    overwrite: options.Overwrite = False,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    memory: options.Memory = None,
    quiet: options.Quiet = False,
) -> None:
    """Writes each such record plus suggested, suspicion from 0 to 1, and findings: label, conflict (the same
    text has other labels elsewhere) or overlap (it is in --test). Labels that are nearly the same, or have too few
    rows, are named on stderr.
    """
    runtime = replace(make_runtime(jobs, "cpu", quiet), memory=parse_memory(memory))
    paths, owned = inputs(files, runtime.notify), OwnedFields((AUDITED,), into, overwrite)
    chosen = TrainOptions(
        text=tuple(text or []), label=label or "label", label_case=label_case or "auto", id=id, seed=seed
    )

    def claimed(batch: LineBatch) -> LineBatch:
        owned.claim(batch)
        return batch

    with ExitStack() as stack:
        sink, report_sink = (stack.enter_context(open_records(path)) for path in (output, report or "/dev/null"))
        bad = stack.enter_context(guarded([*paths, test], output, rejects, max_rejects, report))
        with showing_progress(runtime, quiet) as shown:
            batches = map(claimed, read_batches(paths, fast_schema(chosen)))
            (chosen, data, label_set, *_), raw = read_plan(batches, None, chosen, bad, shown, lines=True)
            others = read_batches([test], FastSchema(chosen.text)) if test else []
            texts = [
                one for part in rehearse(others, lambda batch: read_texts(batch, chosen.text), bad) for one in part
            ]
            findings, summary = audit(data, label_set.labels, chosen, texts, shown)
        report_sink.write(encode_lines([summary]))
        for name, title in (("similar_labels", "are nearly the same"), ("thin_labels", "have too few rows")):
            if summary[name]:
                runtime.notify(f"these labels {title}: {quote(summary[name], 400)}")
        lines = [raw.lines[place] for place in data.places[np.array(list(findings), np.int64)].tolist()]
        sink.write(
            with_fields(LineBatch(Block.of(b"\n".join(lines) + b"\n"), FastSchema([])), owned, list(findings.values()))
        )
