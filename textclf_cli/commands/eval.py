from typing import Annotated, Any

from typer import Option

from textclf_cli.commands import options
from textclf_cli.commands.common import on_terminal, start_run
from textclf_cli.commands.label_options import with_label_options
from textclf_cli.display.evaluation_page import evaluation_page
from textclf_cli.display.junit import junit_report
from textclf_cli.errors import UsageError
from textclf_cli.evaluation.gates import METRICS, PER_LABEL, Gate
from textclf_cli.io.blocks import STDIN
from textclf_cli.models.model import load_model
from textclf_cli.operations.evaluate import EvaluateOptions, check_verdicts, evaluate, evaluate_several, judge

EXAMPLES = """
textclf eval -m router.tclf gold.jsonl
textclf predict -m router.tclf gold.jsonl | textclf eval | jq .macro_f1
textclf eval -m router.tclf --min accuracy=0.9 --max ece=0.05 gold.jsonl
textclf eval -m linear.tclf -m cnn.tclf --by language gold.jsonl
textclf eval -m new.tclf --against router.tclf --junit gates.xml --html report.html gold.jsonl
"""


@with_label_options
def command(
    files: options.Files = None,
    model_files: Annotated[
        list[str] | None,
        Option("-m", "--model", metavar="MODEL", help="The model file. Repeat it for one table of several models."),
    ] = None,
    by: Annotated[str | None, Option(metavar="FIELD", help="Also score the rows of each value of this field.")] = None,
    at_least: Annotated[
        list[str] | None,
        Option(
            "--min",
            metavar="METRIC=VALUE",
            help=f"Exit with 1 if the metric is lower. Repeatable. Metrics: {', '.join(METRICS)}; "
            f"for one label {', '.join(PER_LABEL)}, as in recall:LABEL=0.8. "
            "With --by, each.accuracy=0.8 must hold in every group.",
        ),
    ] = None,
    at_most: Annotated[
        list[str] | None, Option("--max", metavar="METRIC=VALUE", help="Exit with 1 if the metric is higher.")
    ] = None,
    against: Annotated[
        str | None, Option(metavar="MODEL", help="Compare with this model, and exit with 1 on a significant drop.")
    ] = None,
    alpha: Annotated[
        float | None, Option(metavar="P", min=1e-9, max=0.5, help="The significance level of --against. Default: 0.05.")
    ] = None,
    allow_drop: Annotated[bool, Option("--allow-drop", help="Report a drop in --against, but do not fail.")] = False,
    junit: Annotated[
        str | None, Option(metavar="FILE", help="Also write the gates as JUnit XML.", rich_help_panel=options.OUTPUT)
    ] = None,
    page: options.Html = None,
    min_confidence: options.MinConfidence = 0,
    nested: Annotated[
        str | None,
        Option(
            "--from",
            metavar="NAME",
            help="Read the fields that predict --into NAME wrote.",
            rich_help_panel=options.INPUT,
        ),
    ] = None,
    score: Annotated[
        str | None,
        Option(
            "--score", metavar="LABEL", help="Rank by what predict --score LABEL wrote.", rich_help_panel=options.INPUT
        ),
    ] = None,
    numeric: Annotated[
        bool,
        Option(
            "--numeric",
            help="Score labels and predictions as numbers. A numeric model needs no such option.",
            rich_help_panel=options.INPUT,
        ),
    ] = False,
    text: options.TextFields = None,
    label_case: options.LabelCasing = None,
    none_label: options.NoneLabel = None,
    rejects: options.RejectsFile = None,
    max_rejects: options.MaxRejects = None,
    output: options.Output = None,
    jobs: options.Jobs = None,
    device: options.Device = "auto",
    quiet: options.Quiet = False,
    **label_options: Any,
) -> None:
    """With -m, labels the records itself; without, reads the output of predict. Writes one record of fractions
    from 0 to 1, or on a terminal a table and a confusion matrix.

    Abstentions, rejected rows and labels that the model has never seen count as errors. With --none-label,
    refusing a row that has that label is right. Numeric predictions get mae, rmse and spearman.
    """
    gates = [Gate.parse("min", gate) for gate in at_least or []] + [Gate.parse("max", gate) for gate in at_most or []]
    paths = model_files or []
    if (not paths and (text or min_confidence or against)) or (paths and nested is not None):
        raise UsageError(
            "--text, --min-confidence and --against need -m MODEL; --from is for records that predict wrote"
        )
    if not against and (alpha or allow_drop):
        raise UsageError("--alpha and --allow-drop need --against MODEL")
    with start_run(
        files,
        output=output,
        rejects=rejects,
        max_rejects=max_rejects,
        quiet=quiet,
        jobs=jobs,
        device=device,
        reads=[*paths, against],
        writes=[junit, page],
    ) as run:
        models = [(path, load_model(path, run.runtime)) for path in paths]
        model = models[0][1] if models else None
        old = load_model(against, run.runtime) if against else None
        asked = EvaluateOptions(
            against=old,
            text=text,
            label_case=label_case,
            none_label=none_label,
            min_confidence=min_confidence,
            nested=nested,
            alpha=alpha,
            by=by,
            numeric=numeric,
            score=score,
            **label_options,
        )
        writer = run.open_output(output)
        junit_sink = run.open_file(junit) if junit else None
        page_sink = run.open_file(page) if page else None
        if len(models) > 1:
            report = evaluate_several(models, run.source, asked, run.rejects, run.runtime)
        else:
            report = evaluate(model, run.source, asked, run.rejects, run.runtime)
        judged = judge(report, gates, model, old, allow_drop)
        if junit_sink:
            junit_sink.write(junit_report(judged))
        if page_sink:
            page_sink.write(evaluation_page(report, judged, _subjects(paths, against, run.paths)))
        if on_terminal(output):
            from textclf_cli.display.reports import show_evaluation

            show_evaluation(report)
        else:
            writer.write([report])
    check_verdicts(judged, report)


def _subjects(models: list[str], against: str | None, inputs: list[str]) -> dict[str, str | None]:
    """What the HTML page says that it is about."""
    data = ", ".join("standard input" if path == STDIN else path for path in inputs)
    return {"Model": ", ".join(models), "Against": against, "Data": data}
