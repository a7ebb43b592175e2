from typing import Annotated

from typer import Option

from textclf_cli.commands import options
from textclf_cli.commands.common import on_terminal, start_run
from textclf_cli.display.explanation_page import open_explanation_page
from textclf_cli.errors import UsageError
from textclf_cli.explanation.explainer import DEFAULT_ITEMS
from textclf_cli.io.writing import RecordWriter
from textclf_cli.models.model import load_model
from textclf_cli.operations.explain import (
    DEFAULT_FILTER_ITEMS,
    DEFAULT_OVERALL_ITEMS,
    DEFAULT_PURITY,
    ExplainOptions,
    Viewer,
    explain,
)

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
            metavar="N",
            min=0,
            help=f"How many to list; 0 for all. Default: {DEFAULT_ITEMS}, "
            f"or {DEFAULT_OVERALL_ITEMS} with --global, {DEFAULT_FILTER_ITEMS} with --filters.",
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
        str | None, Option(metavar="LABEL", help="Compare with this label, not the next best.", rich_help_panel=EACH)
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
            help=f"The fraction of texts over a filter's threshold that get its label. Default: {DEFAULT_PURITY}.",
            rich_help_panel=WHOLE,
        ),
    ] = None,
    text: options.TextFields = None,
    label: options.LabelFields = None,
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
    For a numeric model they are in its own units, and add up to the prediction.
    """
    chosen = ExplainOptions(
        overall=overall,
        filters=filters,
        items=items,
        method=method,
        label_for=label_for,
        versus=versus,
        running=running,
        top=top,
        min_confidence=min_confidence,
        purity=purity,
        text=text,
        label=label,
        into=into,
        overwrite=overwrite,
    )
    if filters and page:
        raise UsageError("--filters does not go with --html")
    with start_run(
        files,
        output=output,
        rejects=rejects,
        max_rejects=max_rejects,
        quiet=quiet,
        jobs=jobs,
        device=device,
        reads=[model_file],
        writes=[page],
        read_terminal=not overall,
    ) as run:
        model = load_model(model_file, run.runtime)
        viewers: list[Viewer] = []
        writer: RecordWriter | None = None
        if not on_terminal(output):
            writer = run.open_output(output)
        else:
            from textclf_cli.display.explanations import FilterTable, TerminalViewer  # rich is slow to import

            if filters:
                writer = FilterTable()
            else:
                viewers.append(TerminalViewer())
        if page:
            viewers.append(run.enter(open_explanation_page(run.open_file(page).write, model, overall)))
        explain(model, run.source, writer, chosen, run.rejects, run.runtime, viewers)
