import shutil

from textclf_cli.commands import options
from textclf_cli.commands.common import on_terminal
from textclf_cli.commands.vectors import source
from textclf_cli.display.plots import scatter_svg, scatter_text
from textclf_cli.errors import UsageError
from textclf_cli.io.output import open_stream
from textclf_cli.io.writing import open_output
from textclf_cli.operations.vectors import project_words

EXAMPLES = """
textclf vectors plot --vectors glove.txt good bad great awful -o words.svg
"""


def command(
    words: source.Words,
    model_file: options.OptionalModel = None,
    vectors: source.VectorFile = None,
    vector_limit: source.VectorLimit = None,
    output: options.Output = None,
) -> None:
    """Draws on a terminal, or in the SVG file that -o names. Otherwise writes a record with word, x and y for each."""
    name = (output or "").lower()
    if name.endswith((".png", ".jpg", ".jpeg", ".pdf", ".html")):
        raise UsageError("for a picture, give -o a name that ends in .svg")
    points = project_words(words, source.make_lookup(model_file, vectors, vector_limit, output))
    if on_terminal(output):
        with open_stream(output) as sink:
            sink.write(scatter_text(points, shutil.get_terminal_size().columns).encode())
    elif name.endswith(".svg"):
        with open_stream(output) as sink:
            sink.write(scatter_svg(points))
    else:
        with open_output(output) as writer:
            writer.write(points)
