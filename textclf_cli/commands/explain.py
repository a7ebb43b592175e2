import os
from contextlib import ExitStack
from typing import Annotated

from typer import Option

from textclf_cli.commands import options
from textclf_cli.commands.common import guarded, inputs, make_runtime, on_terminal
from textclf_cli.commands.explain_modes import Streams, explain_filters, explain_overall, explain_records
from textclf_cli.data.stamps import STAMP
from textclf_cli.errors import UsageError
from textclf_cli.explanation.explainer import Explainer
from textclf_cli.io.batch import FastSchema, read_batches
from textclf_cli.io.field_sets import CASCADED, EXPLAINED, PREDICTED
from textclf_cli.io.output import open_file, open_records
from textclf_cli.io.ownership import OwnedFields
from textclf_cli.models.model import load_model

EXAMPLES = """
textclf explain -m router.tclf tonight.jsonl
textclf explain -m router.tclf --html why.html -o /dev/null gold.jsonl
textclf explain -m router.tclf --global history.jsonl
textclf explain -m cnn.tclf --filters gold.jsonl
"""
EACH, WHOLE = "For each record", "For the model"


def command(
    model_file: options.RequiredModel,
    files: options.Files = None,
    items: Annotated[
        int | None,
        Option(
            metavar="N", min=0, help="How many to list; 0 for all. Default: 8, or 20 with --global, 3 with --filters."
        ),
    ] = None,
    method: Annotated[
        str | None,
        Option(
            metavar="auto|occlusion",
            help="auto is exact where the model allows, else integrated gradients. occlusion hides each word in turn.",
        ),
    ] = None,
    page: options.Html = None,
    label_for: Annotated[
        str | None, Option("--for", metavar="LABEL", help="Explain this label, not the best.", rich_help_panel=EACH)
    ] = None,
    versus: Annotated[
        str | None, Option(metavar="LABEL", help="Set it against this label, not the next best.", rich_help_panel=EACH)
    ] = None,
    running: Annotated[
        bool, Option("--running", help="Add running: the margin after each word.", rich_help_panel=EACH)
    ] = False,
    top: options.Top = None,
    min_confidence: options.MinConfidence = 0,
    overall: Annotated[
        bool,
        Option(
            "--global",
            help="List what matters most for each label: in the records given, or with none, in the model.",
            rich_help_panel=WHOLE,
        ),
    ] = False,
    filters: Annotated[
        bool, Option("--filters", help="Analyse a cnn's filters on the records given.", rich_help_panel=WHOLE)
    ] = False,
    purity: Annotated[
        float | None,
        Option(
            metavar="P",
            min=0,
            max=1,
            help="The share of texts over a filter's threshold that get its label. Default: 0.75.",
            rich_help_panel=WHOLE,
        ),
    ] = None,
    text: options.TextFields = None,
    label: options.LabelField = None,
    rejects: options.RejectsFile = None,
    max_rejects: options.MaxRejects = None,
    output: options.Output = None,
    into: options.Into = None,
    overwrite: options.Overwrite = False,
    jobs: options.Jobs = None,
    device: options.Device = "auto",
    quiet: options.Quiet = False,
) -> None:
    """Writes each record as predict does, plus explanation: words and phrases with their offsets and weights,
    strongest first. On a terminal, shows the text with +[words for] and -[words against].

    Weights are in log-odds, for the label in for against the one in versus. With base, all of them add up to margin.
    """
    for_records = label_for or versus or running or top or min_confidence or into or overwrite
    if (overall or filters) and for_records:
        raise UsageError("--global and --filters write no records, so they take no option that shapes those")
    if filters and (overall or method or page):
        raise UsageError("--filters does not go with --global, --method or --html")
    if purity is not None and not filters:
        raise UsageError("--purity needs --filters")
    runtime = make_runtime(jobs, device, quiet)
    paths = [] if overall and not files and os.isatty(0) else inputs(files, runtime.notify)
    model = load_model(model_file, runtime)
    fields, label = text or model.header.text_fields, label or model.header.label_field
    most = (20 if overall else 3 if filters else 8) if items is None else items
    explainer = Explainer(model, fields, most, method or "auto", label_for, versus, running, top or 0, min_confidence)
    owned = OwnedFields((PREDICTED, EXPLAINED), into, overwrite, outdated=(CASCADED,))
    batches = read_batches(paths, FastSchema(fields, [*owned.top_level, STAMP])) if paths else iter([])

    with ExitStack() as stack:
        sink = stack.enter_context(open_records(output))
        page_sink = stack.enter_context(open_file(page)) if page else None
        bad = stack.enter_context(guarded([*paths, model_file], output, rejects, max_rejects, page))
        streams = Streams(batches, bad, None if on_terminal(output) else sink, page_sink, label, runtime.jobs)
        if filters:
            explain_filters(explainer, streams, 0.75 if purity is None else purity)
        elif overall:
            explain_overall(explainer, streams)
        else:
            explain_records(explainer, streams, owned)
