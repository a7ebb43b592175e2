from typing import Annotated, Any

from typer import Option

from textclf_cli.commands import options
from textclf_cli.commands.common import on_terminal, put_record, start_run
from textclf_cli.commands.label_options import with_label_options
from textclf_cli.core.units import parse_memory
from textclf_cli.errors import UsageError
from textclf_cli.io.output import STDOUT
from textclf_cli.io.reading import open_inputs
from textclf_cli.models.cascade import USUAL_THRESHOLD
from textclf_cli.models.model import load_model
from textclf_cli.operations.calibrate import CalibrateOptions, calibrate

EXAMPLES = """
textclf calibrate -m new.tclf --precision 0.95 recent.jsonl -o router.tclf
textclf calibrate -m new.tclf --precision 0.9 --none-label other recent.jsonl -o router.tclf
textclf calibrate -m new.tclf --precision 0.9 --per-label --out-of-scope spam.jsonl recent.jsonl -o router.tclf
textclf calibrate -m fast.tclf --fallback big.tclf --precision 0.97 recent.jsonl -o fast.tclf
"""


@with_label_options
def command(
    model_file: options.RequiredModel,
    output: options.ModelOutput,
    files: options.Files = None,
    precision: Annotated[
        float | None,
        Option(
            metavar="P", help="Abstain so that at least this fraction of answers is right. Default: the model's target."
        ),
    ] = None,
    assurance: Annotated[
        float | None, Option(metavar="P", help="The confidence level of --precision. Default: the model's, or 0.95.")
    ] = None,
    per_label: Annotated[
        bool | None,
        Option("--per-label/--overall", help="Meet the precision for each label separately.", show_default=False),
    ] = None,
    out_of_scope: Annotated[
        str | None, Option(metavar="FILE", help="Records that should be refused. An answer to one counts as wrong.")
    ] = None,
    forget_out_of_scope: Annotated[
        bool,
        Option("--forget-out-of-scope", help="Accept rows of which none, or far fewer than before, are out of scope."),
    ] = False,
    fallback: Annotated[
        str | None, Option(metavar="MODEL", help="Also prove the precision for `predict --fallback` with this model.")
    ] = None,
    fallback_below: Annotated[
        float | None,
        Option(
            metavar="P",
            min=0,
            max=1,
            help=f"Use the fallback below this confidence. Default: the model's, or {USUAL_THRESHOLD}.",
        ),
    ] = None,
    text: options.TextFields = None,
    label_case: options.LabelCasing = None,
    none_label: options.NoneLabel = None,
    rejects: options.RejectsFile = None,
    max_rejects: options.MaxRejects = None,
    jobs: options.Jobs = None,
    memory: options.Memory = None,
    device: options.Device = "auto",
    quiet: options.Quiet = False,
    **label_options: Any,
) -> None:
    """Refits on recent labelled records, and can set the model to abstain for a precision.

    The records should be a fair sample of real traffic, with its proportion of rows that are out of scope. Those that
    the model learned from are left out. Writes a new model, and one record with the coverage to expect.
    """
    if output == STDOUT:
        raise UsageError("-o names a file here, since the summary goes to standard output")
    with start_run(
        files,
        output=output,
        rejects=rejects,
        max_rejects=max_rejects,
        quiet=quiet,
        jobs=jobs,
        device=device,
        memory=parse_memory(memory),
        reads=[out_of_scope, fallback],
        replaces=[model_file],
    ) as run:
        model = load_model(model_file, run.runtime)
        asked = CalibrateOptions(
            precision=precision,
            assurance=assurance,
            per_label=per_label,
            none_label=none_label,
            forget_out_of_scope=forget_out_of_scope,
            fallback=load_model(fallback, run.runtime) if fallback else None,
            fallback_below=fallback_below,
            text=text,
            label_case=label_case,
            **label_options,
        )
        to_refuse = open_inputs([out_of_scope]) if out_of_scope else None
        sink = run.open_file(output)
        calibrated, summary = calibrate(model, run.source, to_refuse, asked, run.rejects, run.runtime)
        calibrated.write(sink)
    if on_terminal(None):
        from textclf_cli.display.reports import show_calibration

        show_calibration({"model": output} | summary)
    else:
        put_record({"model": output} | summary, None)
