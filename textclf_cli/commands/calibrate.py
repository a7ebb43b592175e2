from typing import Annotated

from typer import Option

from textclf_cli.commands import options
from textclf_cli.commands.common import guarded, inputs, make_runtime, put_record
from textclf_cli.errors import UsageError
from textclf_cli.models.architecture import Task
from textclf_cli.models.file import Promise
from textclf_cli.models.model import load_model
from textclf_cli.records.batch import Shape, read_batches
from textclf_cli.records.labels import LabelSet
from textclf_cli.records.output import STDOUT, open_file
from textclf_cli.text.stamps import Stamps
from textclf_cli.training.examples import as_held_out, read_examples, shape
from textclf_cli.training.promising import calibrate
from textclf_cli.training.retraining import options_for_reading

EXAMPLES = """
textclf calibrate -m new.tclf --precision 0.95 recent.jsonl -o router.tclf
textclf calibrate -m new.tclf --precision 0.9 --per-label --out-of-scope spam.jsonl recent.jsonl -o router.tclf
"""


def command(
    model_file: options.RequiredModel,
    output: options.ModelOutput,
    files: options.Files = None,
    precision: Annotated[
        float | None,
        Option(
            metavar="P", help="Abstain so that at least this share of answers is right. Default: the model's target."
        ),
    ] = None,
    assurance: Annotated[
        float | None, Option(metavar="P", help="How sure that must be. Default: the model's, or 0.95.")
    ] = None,
    per_label: Annotated[
        bool | None,
        Option("--per-label/--overall", help="Keep the promise for each label by itself.", show_default=False),
    ] = None,
    out_of_scope: Annotated[
        str | None, Option(metavar="FILE", help="Records that should be refused. An answer to one counts as wrong.")
    ] = None,
    text: options.TextFields = None,
    label: options.LabelField = None,
    label_case: options.LabelCasing = None,
    rejects: options.RejectsFile = None,
    max_rejects: options.MaxRejects = None,
    jobs: options.Jobs = None,
    device: options.Device = "auto",
    quiet: options.Quiet = False,
) -> None:
    """Refits on recent labelled records, and can set the model to abstain for a precision.

    The records should be a fair sample of real traffic that the model did not learn from. Writes a new model,
    and one record with the coverage to expect.
    """
    if output == STDOUT or not all(0 < value < 1 for value in (precision, assurance) if value is not None):
        raise UsageError("--precision and --assurance lie between 0 and 1, such as 0.95; and -o names a file")
    runtime = make_runtime(jobs, device, quiet)
    paths, model = inputs(files, runtime.notify), load_model(model_file, runtime)
    old = model.header.promise or Promise(precision or 0.5, 0.95, False)
    promise = Promise(
        precision or old.precision, assurance or old.assurance, old.per_label if per_label is None else per_label
    )
    promised = precision or model.header.promise
    if not promised and (assurance or per_label is not None or out_of_scope):
        raise UsageError("--assurance, --per-label and --out-of-scope need --precision")
    reading = options_for_reading(model, text, label, label_case)
    task = Task(model.tokenizer, len(model.labels), model.header.multi_label)

    with (
        open_file(output) as sink,
        guarded([*paths, out_of_scope], output, rejects, max_rejects, spared=[model_file]) as bad,
    ):
        examples = read_examples(read_batches(paths, shape(reading)), reading, Stamps(model.tokenizer), bad, runtime)
        rows = as_held_out(examples.originals(), task, LabelSet(model.labels), reading, runtime)
        foreign = model.read_all(
            read_batches([out_of_scope], Shape(reading.text)) if out_of_scope else [], reading.text, bad
        )
        calibrated, summary = calibrate(model, rows, foreign, promise if promised else None, runtime.notify)
        sink.write(calibrated.to_bytes())
    put_record({"model": output} | summary, None)
