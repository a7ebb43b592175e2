"""The options by which `nearest` and `plot` find their vectors."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from typer import Argument, Option

from textclf_cli.core.runtime import Runtime
from textclf_cli.errors import UsageError
from textclf_cli.io.output import refuse_overwriting
from textclf_cli.models.model import load_model
from textclf_cli.text.vector_files import DEFAULT_LIMIT, Vectors
from textclf_cli.vectors.space import from_file, from_model

Words = Annotated[list[str], Argument(metavar="WORD", help="The words to look up.", show_default=False)]
VectorFile = Annotated[str | None, Option("--vectors", metavar="FILE", help="A vector file, in place of -m.")]
VectorLimit = Annotated[
    int | None, Option("--vector-limit", metavar="N", min=1, help=f"Use its first N words. Default: {DEFAULT_LIMIT}.")
]


def look_up(
    words: list[str], model_file: str | None, vectors: str | None, limit: int | None, output: str | None
) -> tuple[Vectors, NDArray[np.float32]]:
    if bool(model_file) == bool(vectors) or (model_file and limit):
        raise UsageError("pass either -m MODEL, or --vectors FILE with any --vector-limit")
    refuse_overwriting(output, [str(model_file or vectors)])
    if model_file:
        return from_model(load_model(model_file, Runtime(device="cpu")), words)
    return from_file(str(vectors), limit, words)
