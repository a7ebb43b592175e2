from textclf_cli.commands import options
from textclf_cli.commands.common import start_run
from textclf_cli.models.model import load_model
from textclf_cli.operations.vectors import EmbedOptions, embed

EXAMPLES = """
textclf vectors embed -m cnn.tclf rows.jsonl | jq -c .vector
"""


def command(
    model_file: options.RequiredModel,
    files: options.Files = None,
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
    """Writes each record plus vector: the input of the network's output layer, or an encoder's embedding."""
    chosen = EmbedOptions(text=text, into=into, overwrite=overwrite)
    with start_run(
        files,
        output=output,
        rejects=rejects,
        max_rejects=max_rejects,
        quiet=quiet,
        jobs=jobs,
        device=device,
        reads=[model_file],
    ) as run:
        model = load_model(model_file, run.runtime)
        embed(model, run.source, run.open_output(output), chosen, run.rejects, run.runtime)
