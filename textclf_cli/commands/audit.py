"""`textclf audit`."""

from typing import Annotated

from typer import Option

from textclf_cli.commands import options
from textclf_cli.commands.common import showing_progress, start_run
from textclf_cli.core.units import parse_memory
from textclf_cli.io.reading import open_inputs
from textclf_cli.operations.audit import audit
from textclf_cli.training.keywords import options_from_keywords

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
    chosen = options_from_keywords({"text": text, "label": label, "label_case": label_case, "id": id, "seed": seed})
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
        findings.write(found.records)
