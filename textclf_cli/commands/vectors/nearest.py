from typing import Annotated

from typer import Option

from textclf_cli.commands import options
from textclf_cli.commands.common import on_terminal
from textclf_cli.commands.vectors import source
from textclf_cli.io.decoding import encode_lines
from textclf_cli.io.output import open_records
from textclf_cli.vectors.space import nearest

EXAMPLES = """
textclf vectors nearest --vectors glove.txt good bad
textclf vectors nearest -m cnn.tclf good bad
"""


def command(
    words: source.Words,
    model_file: options.OptionalModel = None,
    vectors: source.VectorFile = None,
    vector_limit: source.VectorLimit = None,
    top: Annotated[int, Option(metavar="N", min=1, help="How many neighbours to list.")] = 10,
    output: options.Output = None,
) -> None:
    """Writes one record for each word. A model can name only its common and its pretrained words."""
    space, values = source.look_up(words, model_file, vectors, vector_limit, output)
    results = nearest(space, words, values, top)
    if on_terminal(output):
        from textclf_cli.display.reports import show_fields

        show_fields({r["word"]: ", ".join(f"{n['word']} {n['similarity']:.2f}" for n in r["nearest"]) for r in results})
    else:
        with open_records(output) as sink:
            sink.write(encode_lines(results))
