from typing import Annotated

from typer import Option

from textclf_cli.commands import options
from textclf_cli.commands.common import on_terminal, start_run
from textclf_cli.errors import GateError
from textclf_cli.io.reading import open_inputs
from textclf_cli.models.model import load_model
from textclf_cli.operations.drift import DriftOptions, causes, drift

EXAMPLES = """
textclf drift -m router.tclf --baseline last-month.jsonl tonight.jsonl
textclf drift -m router.tclf tonight.jsonl | jq -r '.new_words[].word'
"""


def command(
    model_file: options.RequiredModel,
    files: options.Files = None,
    baseline: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="Earlier traffic; repeat it for several files. Default: statistics in the model."),
    ] = None,
    effect: Annotated[
        float | None,
        Option(
            metavar="H",
            min=0,
            help="The smallest effect size (Cohen's h) that is drift. Default: 0.15, or 0.25 without --baseline.",
        ),
    ] = None,
    text: options.TextFields = None,
    rejects: options.RejectsFile = None,
    max_rejects: options.MaxRejects = None,
    output: options.Output = None,
    jobs: options.Jobs = None,
    device: options.Device = "auto",
    quiet: options.Quiet = False,
) -> None:
    """It needs no labels.

    Looks at unknown words, confidence, abstentions, length and, given a baseline, the mix of labels. Writes
    one record, with the new words and unusual records. Exits with 1 if a change is both significant and large.
    The usual bursts of a repeated message are no drift, but a flood or a surge of repeats is.
    """
    with start_run(
        files,
        output=output,
        rejects=rejects,
        max_rejects=max_rejects,
        quiet=quiet,
        jobs=jobs,
        device=device,
        reads=[*(baseline or []), model_file],
    ) as run:
        model = load_model(model_file, run.runtime)
        earlier = open_inputs(baseline) if baseline else None
        writer = run.open_output(output)
        report = drift(model, run.source, earlier, DriftOptions(text, effect), run.rejects, run.runtime)
        if on_terminal(output):
            from textclf_cli.display.reports import show_drift

            show_drift(report)
        else:
            writer.write([report])
    if report["drift"]:
        raise GateError("drift: " + "; ".join(causes(report)[:6]))
