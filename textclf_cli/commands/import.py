from typing import Annotated

from typer import Argument

from textclf_cli.commands import options
from textclf_cli.commands.common import put_record
from textclf_cli.commands.main import say
from textclf_cli.core.runtime import ignore
from textclf_cli.errors import UsageError
from textclf_cli.io.output import STDOUT, open_file, refuse_overwriting
from textclf_cli.operations.import_fasttext import import_fasttext

EXAMPLES = """
textclf import lid.176.ftz -o languages.tclf
textclf import quality.bin --text content -o quality.tclf
"""


def command(
    file: Annotated[
        str,
        Argument(metavar="FILE", help="A supervised fastText model, .bin or .ftz; - is stdin.", show_default=False),
    ],
    output: options.ModelOutput,
    text: options.TextFields = None,
    label: options.LabelField = None,
    quiet: options.Quiet = False,
) -> None:
    """The new model gives fastText's own probabilities, with newlines read as spaces. Labels lose their
    __label__ prefix. The losses ova and ns make a multi-label model, which gives every label from 0.5 up.

    --text and --label set the fields that the model reads by default. Writes the model, and one record that
    describes it.
    """
    if output == STDOUT:
        raise UsageError("-o names the model's file; standard output gets the summary")
    refuse_overwriting(output, [file])
    with open_file(output) as sink:
        imported = import_fasttext(file, text or (), label or "label", ignore if quiet else say)
        size = imported.write(sink)
    put_record({"model": output} | (imported.model.summary or {}) | {"bytes": size}, None)
