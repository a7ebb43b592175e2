from typing import Annotated

from typer import Option

from textclf_cli.commands import options
from textclf_cli.commands.common import guarded, inputs, make_runtime, on_terminal
from textclf_cli.errors import GateError, UsageError
from textclf_cli.evaluation.evaluate import answers_in_records, answers_of_model, gather, report
from textclf_cli.evaluation.gates import COUNTS, FRACTIONS, Gate
from textclf_cli.models.model import load_model
from textclf_cli.records.batch import Shape, read_batches
from textclf_cli.records.decoding import encode_lines
from textclf_cli.records.output import open_records
from textclf_cli.text.stamps import STAMP

EXAMPLES = """
textclf eval -m router.tclf gold.jsonl
textclf predict -m router.tclf gold.jsonl | textclf eval | jq .macro_f1
textclf eval -m router.tclf --min accuracy=0.9 --max ece=0.05 gold.jsonl
"""


def command(
    files: options.Files = None,
    model_file: options.OptionalModel = None,
    at_least: Annotated[
        list[str] | None,
        Option(
            "--min",
            metavar="METRIC=VALUE",
            help=f"Exit with 1 if the metric is lower. Repeatable. Metrics: {', '.join(FRACTIONS + COUNTS)}.",
        ),
    ] = None,
    at_most: Annotated[
        list[str] | None, Option("--max", metavar="METRIC=VALUE", help="Exit with 1 if the metric is higher.")
    ] = None,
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
    rejects: options.RejectsFile = None,
    max_rejects: options.MaxRejects = None,
    output: options.Output = None,
    jobs: options.Jobs = None,
    device: options.Device = "auto",
    quiet: options.Quiet = False,
) -> None:
    """Score predictions against gold labels, and gate on the scores.

    With -m, labels the records itself; without, reads the output of predict. Writes one record of fractions
    from 0 to 1, or on a terminal a table and a confusion matrix.

    Abstentions, rejected rows and labels that the model has never seen count as errors.
    """
    gates = [Gate.parse("min", gate) for gate in at_least or []] + [Gate.parse("max", gate) for gate in at_most or []]
    runtime = make_runtime(jobs, device, quiet)
    paths = inputs(files, runtime.notify)
    if model_file is None:
        if text or min_confidence:
            raise UsageError("--text and --min-confidence need -m MODEL; without it, pass them to predict")
        prefix = "" if nested is None else f"{nested}."
        fields, answer = [prefix + "prediction", prefix + "confidence"], answers_in_records(prefix)
        label, label_case, known = label or "label", label_case or "auto", None
    else:
        if nested is not None:
            raise UsageError("--from reads predictions from the records, and -m makes new ones; choose one")
        model = load_model(model_file, runtime)
        fields, known = text or model.header.text_fields, model.labels
        answer = answers_of_model(model, fields, min_confidence)
        label, label_case = label or model.header.label_field, label_case or model.header.label_case

    with open_records(output) as sink, guarded([*paths, model_file], output, rejects, max_rejects) as bad:
        outcomes = gather(
            read_batches(paths, Shape([*fields, label], [STAMP] if model_file else [])),
            label,
            answer,
            bad,
            runtime.jobs,
        )
        result = report(outcomes, known, label_case, runtime.notify)
        if on_terminal(output):
            from textclf_cli.display.reports import show_evaluation

            show_evaluation(result)
        else:
            sink.write(encode_lines([result]))
    if failures := [failure for gate in gates if (failure := gate.failure(result))]:
        raise GateError("; ".join(failures))
