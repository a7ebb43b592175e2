from typing import Annotated

from typer import Option

from textclf_cli.commands import options
from textclf_cli.commands.common import guarded, inputs, make_runtime, on_terminal
from textclf_cli.data.stamps import STAMP
from textclf_cli.errors import GateError
from textclf_cli.evaluation.traffic import Traffic, observe
from textclf_cli.io.batch import FastSchema, read_batches
from textclf_cli.io.decoding import encode_lines
from textclf_cli.io.output import open_records
from textclf_cli.models.model import load_model
from textclf_cli.operations.drift import causes, drift_report

EXAMPLES = """
textclf drift -m router.tclf --baseline last-month.jsonl tonight.jsonl
textclf drift -m router.tclf tonight.jsonl | jq -r '.new_words[].word'
"""


def command(
    model_file: options.RequiredModel,
    files: options.Files = None,
    baseline: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="Earlier traffic; repeat it for several files. Default: the model's profile."),
    ] = None,
    effect: Annotated[
        float | None,
        Option(
            metavar="H",
            min=0,
            help="The least change that counts, as Cohen's h. Default: 0.15, or 0.25 without --baseline.",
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
    one record, with the new words and the oddest records. Exits with 1 if a change is both significant and large.
    A repeated message counts once, unless it floods the traffic.
    """
    runtime = make_runtime(jobs, device, quiet)
    paths, model = inputs(files, runtime.notify), load_model(model_file, runtime)
    fields = text or model.header.text_fields

    def traffic(sources: list[str]) -> Traffic:
        return observe(model, fields, read_batches(sources, FastSchema(fields, [STAMP])), bad, runtime.jobs)

    with (
        open_records(output) as sink,
        guarded([*paths, *(baseline or []), model_file], output, rejects, max_rejects) as bad,
    ):
        report = drift_report(model, traffic(paths), traffic(baseline) if baseline else None, effect)
        if on_terminal(output):
            from textclf_cli.display.reports import show_drift

            show_drift(report)
        else:
            sink.write(encode_lines([report]))
    if report["drift"]:
        raise GateError("drift: " + "; ".join(causes(report)[:6]))
