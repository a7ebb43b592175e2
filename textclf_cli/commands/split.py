import os
from typing import Annotated, Any

from typer import Option

from textclf_cli.commands import options
from textclf_cli.commands.common import start_run
from textclf_cli.commands.label_options import with_label_options
from textclf_cli.errors import UsageError
from textclf_cli.io.inputs import typed_table_format
from textclf_cli.io.split_folder import PartFormat, open_parts
from textclf_cli.operations.split import (
    SplitOptions,
    parse_parts,
    split,
    split_apart,
)

EXAMPLES = """
textclf split rows.jsonl --output-dir parts
textclf split --parts train=80,dev=10,test=10 --group customer rows.jsonl
textclf split --folds 5 rows.jsonl | jq -c 'select(.split != 1)'
"""


@with_label_options
def command(
    files: options.Files = None,
    parts: Annotated[
        list[str] | None,
        Option(metavar="NAME=SHARE,...", help="The parts and their relative sizes. Default: train=0.8,test=0.2."),
    ] = None,
    folds: Annotated[int | None, Option(metavar="K", min=2, max=200, help="K equal parts, numbered from 1.")] = None,
    group: Annotated[
        str | None, Option(metavar="FIELD", help="Keep rows with the same value of this field in one part.")
    ] = None,
    hashed: Annotated[
        bool, Option("--hash", help="Choose by hash, so that a row keeps its part as the file grows. Not stratified.")
    ] = False,
    text: options.TextFields = None,
    numeric: Annotated[
        bool, Option("--numeric", help="The labels are quantities; give each part the same spread of them.")
    ] = False,
    label_case: options.LabelCasing = None,
    rejects: options.RejectsFile = None,
    max_rejects: options.MaxRejects = None,
    output: options.Output = None,
    output_dir: options.OutputDir = None,
    to: Annotated[
        PartFormat | None,
        Option("--to", metavar="FORMAT", help="The format of --output-dir's files: jsonl (default), parquet or arrow."),
    ] = None,
    into: options.Into = None,
    overwrite: options.Overwrite = False,
    seed: options.Seed = 0,
    quiet: options.Quiet = False,
    **label_options: Any,
) -> None:
    """Writes each record plus split, the name of its part, or with --output-dir one unchanged file for each part.
    Duplicates, near-duplicates and augmented copies of a text stay in one part.
    """
    if output_dir and (output or into or overwrite):
        raise UsageError("give --output-dir, or else -o, --into and --overwrite")
    if to and not output_dir:
        raise UsageError("--to is for --output-dir; the suffix of -o chooses the format of a single file")
    asked = SplitOptions(
        parts=parse_parts(parts) if parts else None,
        folds=folds,
        group=group,
        by_hash=hashed,
        text=text,
        numeric=numeric,
        label_case=label_case,
        into=into,
        overwrite=overwrite,
        seed=seed,
        **label_options,
    )
    names = asked.file_names(to or "jsonl") if output_dir else []
    part_paths = [os.path.join(output_dir or "", name) for name in names]
    with start_run(
        files, output=output, rejects=rejects, max_rejects=max_rejects, quiet=quiet, writes=part_paths
    ) as run:
        if output_dir:
            writers = run.enter(open_parts(output_dir, names, run.paths, run.runtime.notify))
            split_apart(run.source, writers, asked, run.rejects, run.runtime)
            if not to and (typed := next(filter(None, map(typed_table_format, run.paths)), None)):
                run.runtime.notify(f"the parts are JSONL; to keep the columns' types, pass --to {typed}")
        else:
            split(run.source, run.open_output(output), asked, run.rejects, run.runtime)
