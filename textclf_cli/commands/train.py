import os
import shlex
from dataclasses import replace
from typing import Annotated, Any

from typer import Option

from textclf_cli.commands import options
from textclf_cli.commands.arch_options import ARCH_OPTIONS, given_options
from textclf_cli.commands.common import guarded, inputs, make_runtime, on_terminal, showing_progress
from textclf_cli.commands.main import say
from textclf_cli.commands.signatures import with_options
from textclf_cli.core.runtime import Runtime
from textclf_cli.core.units import parse_memory, parse_size
from textclf_cli.errors import ModelError, UsageError
from textclf_cli.io.batch import read_batches
from textclf_cli.io.blocks import check_readable
from textclf_cli.io.decoding import encode_lines
from textclf_cli.io.output import STDOUT, open_file
from textclf_cli.io.rejects import open_rejects
from textclf_cli.models import file
from textclf_cli.models.model import load_model
from textclf_cli.models.registry import ARCHITECTURES
from textclf_cli.operations.train import train_model
from textclf_cli.training.options import Invocation
from textclf_cli.training.reading import fast_schema
from textclf_cli.training.retraining import options_like

PLACE = "RANK", "WORLD_SIZE"
EXAMPLES = """
textclf train history.jsonl -o router.tclf
textclf train --text subject --text body --label team 2026/*.jsonl.gz -o router.tclf
textclf train --arch cnn --vectors glove.txt --budget 5m rows.jsonl -o cnn.tclf
textclf train --arch encoder rows.jsonl -o big.tclf
textclf train --arch auto --budget 5m rows.jsonl -o best.tclf
textclf train --like router.tclf --id id history.jsonl corrections.jsonl -o new.tclf
textclf train --none-label other chats.jsonl -o router.tclf
textclf train --class-weight balanced --dev dev.jsonl --max-size 2MB rows.jsonl -o m.tclf
"""


@with_options(ARCH_OPTIONS)
def command(
    output: options.ModelOutput,
    files: options.Files = None,
    arch: Annotated[
        str | None,
        Option(
            "--arch", metavar="NAME", help=f"One of {', '.join(ARCHITECTURES)}; or auto, to search. Default: linear."
        ),
    ] = None,
    like: Annotated[
        str | None, Option(metavar="MODEL", help="Take this model's options as the defaults, and its precision target.")
    ] = None,
    class_weight: Annotated[
        str | None,
        Option(
            "--class-weight",
            metavar="none|balanced",
            help="With balanced, rare labels count as much as common ones.",
        ),
    ] = None,
    weight: Annotated[
        str | None,
        Option("--weight", metavar="FIELD", help="The field that holds each row's weight, 0 or more."),
    ] = None,
    soft_labels: Annotated[
        str | None,
        Option(metavar="FIELD", help="Learn rows without a label from the probabilities that predict --top put here."),
    ] = None,
    dev: Annotated[
        str | None,
        Option("--dev", metavar="FILE", help="Calibrate and score on these records, not on rows held out."),
    ] = None,
    max_size: Annotated[
        str | None,
        Option("--max-size", metavar="SIZE", help="Drop the least useful features to fit a size such as 2MB."),
    ] = None,
    tokenizer: options.TokenizerName = None,
    keep_case: options.KeepCase = False,
    vocab_size: options.VocabSize = None,
    pieces: options.Pieces = None,
    text: options.TextFields = None,
    label: options.LabelField = None,
    label_case: options.LabelCasing = None,
    none_label: options.NoneLabel = None,
    id: options.IdField = None,
    rejects: options.RejectsFile = None,
    max_rejects: options.MaxRejects = None,
    seed: options.OptionalSeed = None,
    jobs: options.Jobs = None,
    memory: Annotated[
        str | None,
        Option(
            metavar="SIZE",
            help="Use temporary files rather than more memory than this. Default: 2GB.",
            rich_help_panel=options.RUNNING,
        ),
    ] = None,
    device: options.Device = "auto",
    quiet: options.Quiet = False,
    **arch_options: Any,
) -> None:
    """A label is a string, a number or a boolean. Any list of labels makes the task multi-label. Rows without
    a label are left out and counted.

    Writes one summary record. Its held_out has the figures of eval on rows that the weights had not seen,
    and its baseline those of always answering the commonest label.
    """
    if output == STDOUT:
        raise UsageError("standard output is for the summary; give -o a file name")
    # torchrun says which of its processes this is. All of them learn, and only the first writes or says anything.
    rank, processes = (int(os.environ[name]) for name in PLACE) if "TORCHELASTIC_RUN_ID" in os.environ else (0, 1)
    quiet = quiet or rank > 0
    runtime = replace(make_runtime(jobs, device, quiet), memory=parse_memory(memory), rank=rank, processes=processes)
    asked: dict[str, Any] = {
        "arch": arch,
        "text": tuple(text or []),
        "label": label,
        "label_case": label_case,
        "none_label": none_label,
        "weight": weight,
        "soft_labels": soft_labels,
    }
    asked |= {"id": id, "class_weight": class_weight, "max_size": parse_size(max_size), "seed": seed}
    asked |= {"tokenizer": tokenizer, "keep_case": keep_case, "vocab_size": vocab_size, "pieces": pieces}
    chosen = options_like(
        load_model(like, Runtime(runtime.jobs, "cpu")) if like else None, asked, given_options(arch_options)
    )
    if not rank and not (chosen.like and chosen.like.header.promise) and _promises(output):
        hint = shlex.join(["--like", output])
        say(f"{output} abstains for a precision and the new model will not; pass {hint} to keep that")
    paths = inputs(files, runtime.notify)
    check_readable([dev] if dev else [])
    if processes > 1 and not all(map(os.path.isfile, [*paths, dev or paths[0]])):
        raise UsageError("under torchrun every process reads the records, so name files, not pipes")
    batches = read_batches(paths, fast_schema(chosen))
    dev_batches = read_batches([dev], fast_schema(chosen.for_dev())) if dev else None
    if rank:
        with open_rejects(os.devnull if rejects else None, max_rejects, runtime.notify) as bad:
            train_model(batches, dev_batches, chosen, bad, runtime, Invocation())
        return
    reads = [*paths, dev, chosen.tokenizer.file, arch_options["vectors"], arch_options["stop_words"]]
    writes = arch_options["checkpoint"], arch_options["log"]
    with (
        open_file(output) as sink,
        guarded(reads, output, rejects, max_rejects, *writes, spared=[like] if like else []) as bad,
    ):
        with showing_progress(runtime, quiet) as shown:
            again = {
                "--like": like,
                "--dev": dev,
                "--memory": memory,
                "--rejects": rejects,
                "--jobs": jobs,
                "-o": output,
            }
            model = train_model(batches, dev_batches, chosen, bad, shown, Invocation(files or [], again))
        summary = {"model": output, "bytes": sink.write(model.to_bytes())} | (model.summary or {})
    if on_terminal(None):
        from textclf_cli.display.reports import show_summary

        show_summary(summary)
    else:
        with open_file(None) as stdout:
            stdout.write(encode_lines([summary]))


def _promises(path: str) -> bool:
    try:
        return os.path.isfile(path) and file.read(path)[0].promise is not None
    except (OSError, ModelError):
        return False
