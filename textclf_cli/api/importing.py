"""The function that makes a model of another tool's file."""

import os

from textclf_cli.api.arguments import make_runtime
from textclf_cli.core.keywords import checks_keywords
from textclf_cli.io.frames import Fields, as_fields
from textclf_cli.models.model import Model
from textclf_cli.operations import import_fasttext as importing


@checks_keywords
def import_fasttext(path: str | os.PathLike[str], *, text: Fields = None, label: str = "label") -> Model:
    """Reads a supervised fastText `.bin` or `.ftz`. `text` and `label` are the fields that the model will read."""
    return importing.import_fasttext(os.fspath(path), as_fields(text), label, make_runtime().notify).model
