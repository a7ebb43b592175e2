from contextlib import ExitStack
from typing import Annotated

from typer import Option

from textclf_cli.commands import options
from textclf_cli.commands.common import guarded, inputs, make_runtime, on_terminal
from textclf_cli.display.evaluation_page import evaluation_page
from textclf_cli.display.junit import junit_report
from textclf_cli.errors import GateError, UsageError
from textclf_cli.evaluation.comparison import compare, verdicts
from textclf_cli.evaluation.evaluate import answers_in_records, answers_of_model, gather, labels_of
from textclf_cli.evaluation.gates import COUNTS, FRACTIONS, Gate
from textclf_cli.evaluation.metrics import score
from textclf_cli.models.model import load_model
from textclf_cli.records.batch import Shape, read_batches
from textclf_cli.records.decoding import encode_lines
from textclf_cli.records.output import open_file, open_records
from textclf_cli.text.stamps import STAMP

EXAMPLES = """
textclf eval -m router.tclf gold.jsonl
textclf predict -m router.tclf gold.jsonl | textclf eval | jq .macro_f1
textclf eval -m router.tclf --min accuracy=0.9 --max ece=0.05 gold.jsonl
textclf eval -m new.tclf --against router.tclf --junit gates.xml --html report.html gold.jsonl
"""


def command(
    files: options.Files = None,
    model_file: options.OptionalModel = None,
    at_least: Annotated[
        list[str] | None,
        Option(
            "--min",
            metavar="METRIC=VALUE",
            help=f"Exit with 1 if the metric is lower. Repeatable. Metrics: {', '.join(FRACTIONS + COUNTS)}; "
            "or precision, recall, f1 or support for one label, as in recall:LABEL=0.8.",
        ),
    ] = None,
    at_most: Annotated[
        list[str] | None, Option("--max", metavar="METRIC=VALUE", help="Exit with 1 if the metric is higher.")
    ] = None,
    against: Annotated[
        str | None, Option(metavar="MODEL", help="Compare with this model, and exit with 1 on a significant drop.")
    ] = None,
    alpha: Annotated[
        float | None, Option(metavar="P", min=1e-9, max=0.5, help="The chance of a false alarm in that. Default: 0.05.")
    ] = None,
    allow_drop: Annotated[bool, Option("--allow-drop", help="Only report a drop against the old model.")] = False,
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
    text: options.TextFields = None,
    label: options.LabelField = None,
    label_case: options.LabelCasing = None,
    none_label: options.NoneLabel = None,
    rejects: options.RejectsFile = None,
    max_rejects: options.MaxRejects = None,
    output: options.Output = None,
    jobs: options.Jobs = None,
    device: options.Device = "auto",
    quiet: options.Quiet = False,
) -> None:
    """With -m, labels the records itself; without, reads the output of predict. Writes one record of fractions
    from 0 to 1, or on a terminal a table and a confusion matrix.

    Abstentions, rejected rows and labels that the model has never seen count as errors.
    """
    gates = [Gate.parse("min", gate) for gate in at_least or []] + [Gate.parse("max", gate) for gate in at_most or []]
    if (model_file is None and (text or min_confidence or against)) or (model_file and nested is not None):
        raise UsageError(
            "--text, --min-confidence and --against need -m MODEL; --from is for records that predict wrote"
        )
    if not against and (alpha or allow_drop):
        raise UsageError("--alpha and --allow-drop need --against MODEL")
    runtime = make_runtime(jobs, device, quiet)
    paths = inputs(files, runtime.notify)
    models = [load_model(path, runtime) for path in (model_file, against) if path]
    answerers = [answers_of_model(model, text or model.header.text_fields, min_confidence) for model in models]
    if models:
        header = models[0].header
        label, label_case, known = label or header.label_field, label_case or header.label_case, header.labels
        shape = Shape([*(text or header.text_fields), label], [STAMP])
    else:
        prefix, label, label_case, known = (
            "" if nested is None else f"{nested}.",
            label or "label",
            label_case or "auto",
            None,
        )
        answerers, shape = [answers_in_records(prefix)], Shape([prefix + "prediction", prefix + "confidence", label])

    none = models[0].header.none_label if models and none_label is None else none_label
    with ExitStack() as stack:
        sink = stack.enter_context(open_records(output))
        junit_sink, page_sink = (stack.enter_context(open_file(path)) if path else None for path in (junit, page))
        bad = stack.enter_context(guarded([*paths, model_file, against], output, rejects, max_rejects, junit, page))
        results = gather(read_batches(paths, shape), label, answerers, bad, runtime.jobs)
        label_set = labels_of(results, known, label_case, runtime.notify, none)
        report = score(results[0], label_set, none)
        judged = [gate.judge(report) for gate in gates]
        if against:
            report["against"] = compare(results[0], results[1], label_set, alpha or 0.05)
            judged += verdicts(report["against"], models[0].header.promise, models[1].header.promise, allow_drop)
        if junit_sink:
            junit_sink.write(junit_report(judged))
        if page_sink:
            page_sink.write(evaluation_page(report, judged))
        if on_terminal(output):
            from textclf_cli.display.reports import show_evaluation

            show_evaluation(report)
        else:
            sink.write(encode_lines([report]))
    if failures := [verdict.failure for verdict in judged if verdict.failure]:
        raise GateError("; ".join(failures))
