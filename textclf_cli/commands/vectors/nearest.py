from typing import Annotated

from typer import Option

from textclf_cli.commands import options
from textclf_cli.commands.common import on_terminal
from textclf_cli.commands.vectors import source
from textclf_cli.io.writing import open_output
from textclf_cli.operations.vectors import DEFAULT_NEIGHBOURS, nearest_words

EXAMPLES = """
textclf vectors nearest --vectors glove.txt good bad
textclf vectors nearest -m cnn.tclf good bad
"""


def command(
    words: source.Words,
    model_file: options.OptionalModel = None,
    vectors: source.VectorFile = None,
    vector_limit: source.VectorLimit = None,
    top: Annotated[int, Option(metavar="N", min=1, help="How many neighbours to list.")] = DEFAULT_NEIGHBOURS,
    output: options.Output = None,
) -> None:
    """Writes one record for each word. A model can name only its common and its pretrained words."""
    results = nearest_words(words, source.make_lookup(model_file, vectors, vector_limit, output), top)
    if on_terminal(output):
        from textclf_cli.display.reports import show_neighbours  # rich is slow to import

        show_neighbours(results)
    else:
        with open_output(output) as writer:
            writer.write(results)
