"""`textclf label`."""

import os
import sys
from typing import Annotated, Any

from typer import Option

from textclf_cli.commands import options
from textclf_cli.commands.common import start_run
from textclf_cli.commands.label_options import with_label_options
from textclf_cli.display.keyboard import open_terminal
from textclf_cli.display.label_screen import at_keyboard
from textclf_cli.errors import UsageError
from textclf_cli.io.journal import check_journal_path
from textclf_cli.models.model import load_model
from textclf_cli.operations.label import LabellingOptions, label

EXAMPLES = """
textclf pick -m router.tclf -n 50 tickets.jsonl | textclf label -m router.tclf -o gold.jsonl
textclf label --label-names teams.txt -o gold.jsonl tickets.jsonl
textclf audit history.jsonl | textclf label -o corrections.jsonl
"""


@with_label_options
def command(
    output: Annotated[
        str,
        Option(
            "-o",
            "--output",
            metavar="FILE",
            help="The JSONL file that each answer is added to at once. Records that it has are not asked again.",
        ),
    ],
    files: options.Files = None,
    model_file: options.OptionalModel = None,
    text: options.TextFields = None,
    none_label: options.NoneLabel = None,
    rejects: options.RejectsFile = None,
    max_rejects: options.MaxRejects = None,
    jobs: options.Jobs = None,
    device: options.Device = "auto",
    quiet: options.Quiet = False,
    **label_options: Any,
) -> None:
    """Shows each record with the model's reasons and its likeliest labels. Records come from files or a pipe, and
    keys from the terminal.

    Enter accepts the marked label, and a digit chooses another. Typing searches all the labels, or adds one; start
    with / if it begins with a digit. Tab skips the record, the left arrow undoes, - is none of these, and + starts
    a list of several labels. Ctrl-D stops, and the same command resumes.

    Given the output of audit, it writes corrections that win over the old rows when train reads both files.
    """
    check_journal_path(output)
    if not files and os.isatty(0):
        raise UsageError("name a FILE of records, or pipe them in; the terminal is for the keys")
    chosen = LabellingOptions(text=text, none_label=none_label, **label_options)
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
        person = at_keyboard(open_terminal())
        model = load_model(model_file, run.runtime) if model_file else None
        sys.setswitchinterval(0.001)  # the threads that work ahead must not keep a key waiting
        label(model, run.source, output, person, chosen, run.rejects, run.runtime)
