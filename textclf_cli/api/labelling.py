"""Asks a person for labels."""

import os
from typing import Any

from textclf_cli.api.arguments import Data, make_options, make_runtime, open_texts
from textclf_cli.display.keyboard import open_terminal
from textclf_cli.display.label_screen import at_keyboard
from textclf_cli.io.decoding import Record
from textclf_cli.io.journal import check_journal_path
from textclf_cli.io.output import refuse_overwriting
from textclf_cli.io.rejects import Rejects
from textclf_cli.operations import label as labelling
from textclf_cli.operations.checks import ModelOrPath, open_model


def label(
    records: Data,
    output: str | os.PathLike[str],
    *,
    model: ModelOrPath | None = None,
    jobs: int | None = None,
    device: str = "auto",
    **options: Any,
) -> Record:
    """Asks at the terminal for each record's label, and adds each answer at once to the JSONL file `output`.

    Returns the counts `labelled`, `skipped`, `left` and `labelled_before`.
    """
    chosen = make_options(labelling.LabellingOptions, options, label)
    path = os.fspath(output)
    check_journal_path(path)
    if isinstance(records, os.PathLike):
        refuse_overwriting(path, [os.fspath(records)])
    runtime = make_runtime(jobs, device)
    opened = None if model is None else open_model(model, runtime)
    source = open_texts(records, chosen.text, opened)
    with open_terminal() as terminal:
        return labelling.label(opened, source, path, at_keyboard(terminal), chosen, Rejects(), runtime)
