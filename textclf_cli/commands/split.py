import os
from contextlib import ExitStack
from typing import Annotated

from typer import Option

from textclf_cli.commands import options
from textclf_cli.commands.common import guarded, inputs, make_runtime
from textclf_cli.data.near_duplicates import ShingleStore
from textclf_cli.data.sources import AUGMENTED
from textclf_cli.errors import DataError, UsageError
from textclf_cli.io.batch import FastSchema, LineBatch
from textclf_cli.io.blocks import read_blocks
from textclf_cli.io.filtering import with_fields
from textclf_cli.io.output import open_records
from textclf_cli.io.ownership import FieldSet, OwnedFields
from textclf_cli.io.split_folder import open_parts
from textclf_cli.io.spool import Spool
from textclf_cli.operations.split import Row, by_hash, parse_parts, read_rows, stratified

EXAMPLES = """
textclf split rows.jsonl --output-dir parts
textclf split --parts train=80,dev=10,test=10 --group customer rows.jsonl
textclf split --folds 5 rows.jsonl | jq -c 'select(.split != 1)'
"""


def command(
    files: options.Files = None,
    parts: Annotated[
        list[str] | None,
        Option(metavar="NAME=SHARE,...", help="The parts and their shares. Default: train=0.8,test=0.2."),
    ] = None,
    folds: Annotated[int | None, Option(metavar="K", min=2, max=200, help="K equal parts, numbered from 1.")] = None,
    group: Annotated[
        str | None, Option(metavar="FIELD", help="Keep rows that share this field's value on one side.")
    ] = None,
    hashed: Annotated[
        bool, Option("--hash", help="Choose by hash, so that a row keeps its side as the file grows. Not stratified.")
    ] = False,
    text: options.TextFields = None,
    label: options.LabelField = None,
    label_case: options.LabelCasing = None,
    rejects: options.RejectsFile = None,
    max_rejects: options.MaxRejects = None,
    output: options.Output = None,
    output_dir: options.OutputDir = None,
    into: options.Into = None,
    overwrite: options.Overwrite = False,
    seed: options.Seed = 0,
    quiet: options.Quiet = False,
) -> None:
    """Writes each record plus split, the name of its part, or with --output-dir one unchanged file for each part.
    Duplicates, near-duplicates and augmented copies of a text stay on one side.
    """
    if (parts and folds) or (output_dir and (output or into or overwrite)):
        raise UsageError("give --parts or --folds; and --output-dir, or -o, --into and --overwrite")
    named = dict.fromkeys(range(1, folds + 1), 1 / folds) if folds else parse_parts(parts or ["train=0.8,test=0.2"])
    names, shares = list(named), list(named.values())
    notify = make_runtime(1, "cpu", quiet).notify
    paths = inputs(files, notify)
    fields, label = text or ["text"], label or "label"
    owned = OwnedFields((FieldSet(("split",)),), into, overwrite)
    shape = FastSchema([*fields, label, *filter(None, [group])], [AUGMENTED, *owned.top_level])
    file_names = [f"{'fold' * bool(folds)}{name}.jsonl" for name in names]
    targets = [os.path.join(output_dir, name) for name in file_names] if output_dir else []
    shingles = ShingleStore()

    def read(batch: LineBatch) -> list[Row]:
        if not targets:
            owned.claim(batch)
        return read_rows(batch, fields, label, group, shingles)

    with ExitStack() as stack:
        if output_dir:
            sinks = stack.enter_context(open_parts(output_dir, file_names, paths, notify))
        else:
            sinks = [stack.enter_context(open_records(output))]
        bad = stack.enter_context(guarded(paths, output, rejects, max_rejects, *targets))
        spool, rows, faults = Spool(read_blocks(paths)), [], []
        for batch in spool.batches(shape):
            rows += read(batch)
            faults.append(batch.faults)
            bad.take(batch.size, batch.rejects())
        bad.finish()
        if not rows:
            raise DataError("there are no rows to split")
        sides = (
            by_hash(rows, shingles.finish(), shares, seed, notify)
            if hashed
            else stratified(rows, shingles.finish(), shares, seed, label_case or "auto", notify)
        )
        side_of_next = iter(sides.tolist())
        for batch, known_faults in zip(spool.batches(shape), faults, strict=True):
            batch.faults = known_faults
            dealt = [-1 if row in batch.faults else next(side_of_next) for row in range(batch.size)]
            if not targets:
                sinks[0].write(with_fields(batch, owned, [{"split": names[side]} for side in dealt]))
            for side, sink in enumerate(sinks if targets else []):
                sink.write(b"".join(batch.block.line(row) + b"\n" for row, its in enumerate(dealt) if its == side))
