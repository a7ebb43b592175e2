from typing import Annotated

from typer import Option

from textclf_cli.commands import options
from textclf_cli.commands.common import guarded, inputs, make_runtime
from textclf_cli.models.answers import EXPLAINED, PREDICTED, selector
from textclf_cli.models.model import load_model
from textclf_cli.records.batch import LineBatch, Shape, read_batches
from textclf_cli.records.filtering import OwnedFields, run_filter, with_fields
from textclf_cli.records.output import open_records
from textclf_cli.text.stamps import STAMP

EXAMPLES = """
textclf predict -m router.tclf < tonight.jsonl | jq -r .prediction
textclf predict -m router.tclf --min-confidence 0.9 --top 3 tonight.jsonl
textclf predict -m spam.tclf --keep ham --rejects bad.jsonl -o ok.jsonl.zst in/*.gz
"""


def command(
    model_file: options.RequiredModel,
    files: options.Files = None,
    top: options.Top = None,
    min_confidence: options.MinConfidence = 0,
    keep: Annotated[
        list[str] | None,
        Option(
            "--keep",
            metavar="LABEL",
            help="Write only the records that get this label; repeat it for several.",
        ),
    ] = None,
    text: options.TextFields = None,
    rejects: options.RejectsFile = None,
    max_rejects: options.MaxRejects = None,
    output: options.Output = None,
    into: options.Into = None,
    overwrite: options.Overwrite = False,
    jobs: options.Jobs = None,
    device: options.Device = "auto",
    quiet: options.Quiet = False,
) -> None:
    """Label records with a model.

    Writes each record as it came in, in order, plus prediction and confidence, its calibrated probability.
    For a multi-label model they are parallel lists.

    When the model abstains, prediction is null and abstained says why: empty, unknown (the model has seen
    nothing in the text) or low_confidence (guess then holds the best label).
    """
    runtime = make_runtime(jobs, device, quiet)
    paths = inputs(files, runtime.notify)
    model = load_model(model_file, runtime)
    fields = text or model.header.text_fields
    owned = OwnedFields((PREDICTED,), into, overwrite, outdated=EXPLAINED)
    select = selector(keep, model.labels) if keep else None

    def label(batch: LineBatch) -> bytes:
        read = model.read(batch, fields)
        return with_fields(batch, owned, model.answer(read, top or 0, min_confidence), select)

    with open_records(output) as sink, guarded([*paths, model_file], output, rejects, max_rejects) as bad:
        run_filter(
            read_batches(paths, Shape([*fields, *model.header.feature_fields], [*owned.top_level, STAMP])),
            label,
            sink.write,
            bad,
            runtime.jobs,
        )
