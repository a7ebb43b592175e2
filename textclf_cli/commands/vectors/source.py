"""The options by which `nearest` and `plot` find their vectors."""

from typing import Annotated

from typer import Argument, Option

from textclf_cli.io.output import refuse_overwriting
from textclf_cli.operations.vectors import VectorLookup
from textclf_cli.text.vector_files import DEFAULT_LIMIT

Words = Annotated[list[str], Argument(metavar="WORD", help="The words to look up.", show_default=False)]
VectorFile = Annotated[str | None, Option("--vectors", metavar="FILE", help="A vector file, in place of -m.")]
VectorLimit = Annotated[
    int | None, Option("--vector-limit", metavar="N", min=1, help=f"Use its first N words. Default: {DEFAULT_LIMIT}.")
]


def make_lookup(model_file: str | None, vectors: str | None, limit: int | None, output: str | None) -> VectorLookup:
    """Checks the options, and that the output would not replace the file of vectors."""
    lookup = VectorLookup(model=model_file, vectors=vectors, vector_limit=limit)
    refuse_overwriting(output, [str(model_file or vectors)])
    return lookup
