"""Chooses the records to label."""

from typing import Any

from textclf_cli.api.arguments import Data, make_options, make_runtime, open_texts
from textclf_cli.io.decoding import Record
from textclf_cli.io.rejects import Rejects
from textclf_cli.io.writing import ListWriter
from textclf_cli.operations import pick as picking
from textclf_cli.operations.checks import ModelOrPath, open_model


def pick(
    records: Data,
    n: int,
    *,
    model: ModelOrPath | None = None,
    jobs: int | None = None,
    device: str = "auto",
    **options: Any,
) -> list[Record]:
    """The `n` unlabelled records that are most worth labelling, as `textclf pick` writes them."""
    chosen = make_options(picking.PickOptions, options | {"count": n}, pick)
    runtime = make_runtime(jobs, device)
    opened = None if model is None else open_model(model, runtime)
    output = ListWriter()
    output.write(picking.pick(opened, open_texts(records, chosen.text, opened), chosen, Rejects(), runtime))
    return output.records
