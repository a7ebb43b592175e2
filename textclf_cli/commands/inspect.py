from typing import Annotated

from typer import Argument

from textclf_cli.commands import options
from textclf_cli.commands.common import on_terminal
from textclf_cli.models.architecture import Runtime
from textclf_cli.models.model import load_model
from textclf_cli.records.decoding import encode_lines
from textclf_cli.records.output import open_records, refuse_overwriting

EXAMPLES = """
textclf inspect router.tclf
textclf inspect router.tclf | jq -r '.labels[]'
"""


def command(
    model_file: Annotated[str, Argument(metavar="MODEL", help="The model file.", show_default=False)],
    output: options.Output = None,
) -> None:
    """Verify a model file and describe it.

    Writes one record: the architecture, labels, fields, tokenizer, settings, calibration and a profile of
    the training data.
    """
    refuse_overwriting(output, [model_file])
    description = load_model(model_file, Runtime(device="cpu")).describe()
    if on_terminal(output):
        from textclf_cli.display.reports import show_fields

        show_fields(description)
    else:
        with open_records(output) as sink:
            sink.write(encode_lines([description]))
