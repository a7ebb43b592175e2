from typing import Annotated

from typer import Option

from textclf_cli.commands import options
from textclf_cli.commands.common import on_terminal, showing_progress, start_run
from textclf_cli.errors import UsageError
from textclf_cli.operations.vectors import (
    LOWEST_LEARNING_RATE,
    MOST_EPOCHS,
    MOST_NEGATIVES,
    WIDEST_WINDOW,
    VectorOptions,
    train_vectors,
)
from textclf_cli.text.vector_files import LARGEST_DIMENSION, encode_vectors
from textclf_cli.vectors.skipgram import SkipGram

EXAMPLES = """
textclf vectors train unlabelled.jsonl -o words.vec
textclf vectors train --dim 300 --binary crawl/*.jsonl.zst -o words.bin
"""


def command(
    files: options.Files = None,
    output: options.Output = None,
    dim: Annotated[int, Option(metavar="N", min=1, max=LARGEST_DIMENSION, help="The size of a vector.")] = SkipGram.dim,
    window: Annotated[
        int, Option(metavar="N", min=1, max=WIDEST_WINDOW, help="The most context words on each side of a word.")
    ] = SkipGram.window,
    negatives: Annotated[
        int, Option(metavar="N", min=1, max=MOST_NEGATIVES, help="Negative samples for each word.")
    ] = SkipGram.negatives,
    subsample: Annotated[
        float, Option(metavar="T", min=0, max=1, help="Subsample words whose frequency is above this; 0 keeps all.")
    ] = SkipGram.subsample,
    min_count: Annotated[int, Option(metavar="N", min=1, help="Leave rarer words out.")] = SkipGram.min_count,
    epochs: Annotated[int, Option(metavar="N", min=1, max=MOST_EPOCHS, help="Passes over the text.")] = SkipGram.epochs,
    learning_rate: Annotated[
        float, Option(metavar="R", min=LOWEST_LEARNING_RATE, help="The initial learning rate, which decays to 0.")
    ] = SkipGram.learning_rate,
    binary: Annotated[bool, Option("--binary", help="Write word2vec's binary format, as .bin does.")] = False,
    tokenizer: options.TokenizerName = None,
    keep_case: options.KeepCase = False,
    text: options.TextFields = None,
    rejects: options.RejectsFile = None,
    max_rejects: options.MaxRejects = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    quiet: options.Quiet = False,
) -> None:
    """Writes the word2vec format, for train --vectors and for other tools. Only --jobs 1 repeats exactly."""
    chosen = VectorOptions(
        dim=dim,
        window=window,
        negatives=negatives,
        subsample=subsample,
        min_count=min_count,
        epochs=epochs,
        learning_rate=learning_rate,
        seed=seed,
        tokenizer=tokenizer,
        keep_case=keep_case,
        text=text,
    )
    if on_terminal(output):
        raise UsageError("the vectors would fill the terminal; pass -o FILE")
    with start_run(
        files,
        output=output,
        rejects=rejects,
        max_rejects=max_rejects,
        quiet=quiet,
        jobs=jobs,
        reads=[chosen.choice.file],
    ) as run:
        sink = run.open_stream(output)
        with showing_progress(run.runtime, quiet) as runtime:
            vectors = train_vectors(run.source, chosen, run.rejects, runtime)
        for part in encode_vectors(vectors, binary or (output or "").endswith(".bin")):
            sink.write(part)
