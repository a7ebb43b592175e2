"""`textclf pick`."""

from typing import Annotated, Any

from typer import Option

from textclf_cli.commands import options
from textclf_cli.commands.common import showing_progress, start_run
from textclf_cli.commands.label_options import with_label_options
from textclf_cli.models.model import load_model
from textclf_cli.operations.pick import PickOptions, pick

EXAMPLES = """
textclf pick -n 50 tickets.jsonl | textclf label -o gold.jsonl
textclf pick -m router.tclf -n 50 tickets.jsonl | textclf label -m router.tclf -o gold.jsonl
textclf pick --random -n 200 tickets.jsonl gold.jsonl | textclf label -m router.tclf -o test.jsonl
"""


@with_label_options
def command(
    count: Annotated[int, Option("-n", "--count", metavar="N", min=1, help="How many records to pick.")],
    files: options.Files = None,
    model_file: options.OptionalModel = None,
    random: Annotated[
        bool, Option("--random", help="Draw a fair sample, on which a model can be tested or calibrated.")
    ] = False,
    encoder: Annotated[
        str | None,
        Option(
            metavar="NAME|FOLDER|none",
            help="The encoder that compares texts, or none to compare their words. "
            "Default: the model's, or else the default encoder if it is already downloaded.",
        ),
    ] = None,
    text: options.TextFields = None,
    rejects: options.RejectsFile = None,
    max_rejects: options.MaxRejects = None,
    output: options.Output = None,
    overwrite: options.Overwrite = False,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    device: options.Device = "auto",
    quiet: options.Quiet = False,
    **label_options: Any,
) -> None:
    """Writes records that the model is unsure of and that are unlike each other, the most useful first. With no
    model it writes a varied first set. None is nearly the same as another, as a record that has a label, or as one
    that the model learned with a label.

    Each record gains picked_as: uncertain, varied or random. Only a random sample is fair, so train, eval and
    calibrate take no score from the others.
    """
    chosen = PickOptions(
        count=count, random=random, encoder=encoder, text=text, overwrite=overwrite, seed=seed, **label_options
    )
    with start_run(
        files,
        output=output,
        rejects=rejects,
        max_rejects=max_rejects,
        quiet=quiet,
        jobs=jobs,
        device=device,
        reads=[model_file, chosen.label_names],
    ) as run:
        model = load_model(model_file, run.runtime) if model_file else None
        records = run.open_output(output)
        with showing_progress(run.runtime, quiet) as runtime:
            picked = pick(model, run.source, chosen, run.rejects, runtime)
        records.write(picked)
