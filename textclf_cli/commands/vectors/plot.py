import shutil

from textclf_cli.commands import options
from textclf_cli.commands.common import on_terminal
from textclf_cli.commands.vectors import source
from textclf_cli.display.plots import scatter_svg, scatter_text
from textclf_cli.errors import UsageError
from textclf_cli.io.decoding import encode_lines
from textclf_cli.io.output import open_records
from textclf_cli.vectors.space import flatten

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
    if len(words) < 2 or (output or "").lower().endswith((".png", ".jpg", ".jpeg", ".pdf", ".html")):
        raise UsageError("name two or more words; and for a picture, give -o a name that ends in .svg")
    points = flatten(words, source.look_up(words, model_file, vectors, vector_limit, output)[1])
    with open_records(output) as sink:
        if on_terminal(output):
            sink.write(scatter_text(points, shutil.get_terminal_size().columns).encode())
        else:
            sink.write(scatter_svg(points) if (output or "").lower().endswith(".svg") else encode_lines(points))
