from typing import Annotated

from typer import Argument

from textclf_cli.commands import options
from textclf_cli.commands.common import put_record
from textclf_cli.core.runtime import Runtime
from textclf_cli.io.output import refuse_overwriting
from textclf_cli.models.model import load_model

EXAMPLES = """
textclf inspect router.tclf
textclf inspect router.tclf | jq -r '.labels[]'
"""


def command(
    model_file: Annotated[str, Argument(metavar="MODEL", help="The model file.", show_default=False)],
    output: options.Output = None,
) -> None:
    """Writes one record: the architecture, labels, fields, tokenizer, settings, calibration and a profile of
    the training data.
    """
    refuse_overwriting(output, [model_file])
    put_record(load_model(model_file, Runtime(device="cpu")).describe(), output)
