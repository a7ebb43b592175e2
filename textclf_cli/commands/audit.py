"""`textclf audit`."""

from typing import Annotated, Any

from typer import Option

from textclf_cli.commands import options
from textclf_cli.commands.common import on_terminal, showing_progress, start_run
from textclf_cli.commands.label_options import with_label_options
from textclf_cli.core.units import parse_memory
from textclf_cli.io.reading import open_inputs
from textclf_cli.io.writing import ListWriter
from textclf_cli.operations.audit import Audit, audit
from textclf_cli.training.keywords import options_from_keywords

EXAMPLES = """
textclf audit history.jsonl | textclf label -o corrections.jsonl
textclf audit --test gold.jsonl --report audit.json history.jsonl -o findings.jsonl
"""


@with_label_options
def command(
    files: options.Files = None,
    test: Annotated[
        str | None, Option(metavar="FILE", help="Also find the records whose text, or nearly, is in this file.")
    ] = None,
    report: Annotated[
        str | None, Option(metavar="FILE", help="Write one record of counts, similar labels and rare labels.")
    ] = None,
    text: options.TextFields = None,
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
    **label_options: Any,
) -> None:
    """Writes each such record plus suggested, suspicion from 0 to 1, audited_label (its label now), and findings:
    label, conflict (the same text has other labels elsewhere) or overlap (it is in --test). On a terminal it shows
    a table. Labels that are nearly the same, or have too few rows, are named on stderr.

    Correct the label of these records, as textclf label does, and give them to train beside the old file: each
    then replaces its old row.
    """
    chosen = options_from_keywords({"text": text, "label_case": label_case, "id": id, "seed": seed} | label_options)
    test_source = open_inputs([test]) if test else None
    with start_run(
        files,
        output=output,
        rejects=rejects,
        max_rejects=max_rejects,
        quiet=quiet,
        jobs=jobs,
        memory=parse_memory(memory),
        reads=[test],
        writes=[report],
    ) as run:
        findings = run.open_output(output)
        report_file = run.open_output(report) if report else None
        with showing_progress(run.runtime, quiet) as runtime:
            found = audit(run.source, chosen, run.rejects, runtime, test=test_source, into=into, overwrite=overwrite)
        if report_file:
            report_file.write([found.report])
        if on_terminal(output):
            _show(found, into)
        else:
            findings.write(found.records)


def _show(found: Audit, into: str | None) -> None:
    from textclf_cli.display.findings import show_findings  # rich is slow to import

    listed = ListWriter()
    listed.write(found.records)
    show_findings(listed.records, found.report, found.text_fields, into)
