from collections.abc import Iterator
from typing import Annotated

from typer import Option

from textclf_cli.commands import options
from textclf_cli.commands.common import guarded, inputs, make_runtime, on_terminal, showing_progress
from textclf_cli.data.inputs import read_texts
from textclf_cli.data.stamps import STAMP, Stamps
from textclf_cli.data.tokenizer_choice import TokenizerChoice
from textclf_cli.errors import UsageError
from textclf_cli.io.batch import FastSchema, read_batches
from textclf_cli.io.fields import Text
from textclf_cli.io.output import open_records
from textclf_cli.text.vector_files import LARGEST_DIMENSION, encode_vectors
from textclf_cli.vectors.skipgram import SkipGram, train_vectors

EXAMPLES = """
textclf vectors train unlabelled.jsonl -o words.vec
textclf vectors train --dim 300 --binary crawl/*.jsonl.zst -o words.bin
"""


def command(
    files: options.Files = None,
    output: options.Output = None,
    dim: Annotated[int, Option(metavar="N", min=1, max=LARGEST_DIMENSION, help="The size of a vector.")] = SkipGram.dim,
    window: Annotated[int, Option(metavar="N", min=1, max=100, help="How far a context reaches.")] = SkipGram.window,
    negatives: Annotated[
        int, Option(metavar="N", min=1, max=63, help="Negative samples for each word.")
    ] = SkipGram.negatives,
    subsample: Annotated[
        float, Option(metavar="T", min=0, max=1, help="Thin out words that are commoner than this share; 0 keeps all.")
    ] = SkipGram.subsample,
    min_count: Annotated[int, Option(metavar="N", min=1, help="Leave rarer words out.")] = SkipGram.min_count,
    epochs: Annotated[int, Option(metavar="N", min=1, max=1000, help="Passes over the text.")] = SkipGram.epochs,
    learning_rate: Annotated[
        float, Option(metavar="R", min=1e-9, help="At the start; it falls to 0.")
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
    choice, fields = TokenizerChoice(tokenizer, keep_case), text or ["text"]
    if choice.must_learn:
        raise UsageError("learn the pieces with `textclf tokenize --save-tokenizer FILE`, then pass --tokenizer FILE")
    if on_terminal(output):
        raise UsageError("the vectors would fill the terminal; pass -o FILE")
    runtime, chosen = make_runtime(jobs, "cpu", quiet), choice.ready()
    paths, stamps = inputs(files, runtime.notify), Stamps(chosen)
    settings = SkipGram(dim, window, negatives, subsample, min_count, epochs, learning_rate, seed)

    def texts() -> Iterator[list[Text]]:
        for batch in read_batches(paths, FastSchema(fields, [STAMP])):
            for recipe in stamps.check(batch, fields).values():
                if recipe.stamp.settings != chosen.settings and "tokens" not in fields:
                    raise UsageError(
                        f"the records were tokenized by {recipe.stamp.settings}; pass the same options here"
                    )
            read = read_texts(batch, fields)
            bad.take(batch.size, batch.rejects())
            yield batch.good(read)
        bad.finish()

    with open_records(output) as sink, guarded([*paths, choice.file], output, rejects, max_rejects) as bad:
        with showing_progress(runtime, quiet) as shown:
            vectors = train_vectors(texts(), chosen, settings, shown)
        for part in encode_vectors(vectors, binary or (output or "").endswith(".bin")):
            sink.write(part)
