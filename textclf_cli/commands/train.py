"""`textclf train`."""

import os
import shlex
from dataclasses import replace
from typing import Annotated, Any

from typer import Option

from textclf_cli.commands import options
from textclf_cli.commands.arch_options import ARCH_OPTIONS, given_options
from textclf_cli.commands.common import on_terminal, put_record, showing_progress, start_run
from textclf_cli.commands.main import say
from textclf_cli.commands.signatures import with_options
from textclf_cli.commands.train_options import TRAIN_OPTIONS
from textclf_cli.core.runtime import Runtime, check_device, ignore
from textclf_cli.core.threads import cores_for
from textclf_cli.core.units import parse_memory
from textclf_cli.errors import ModelError, UsageError
from textclf_cli.io.blocks import STDIN, check_readable
from textclf_cli.io.decoding import Record
from textclf_cli.io.output import STDOUT
from textclf_cli.io.reading import open_inputs
from textclf_cli.io.rejects import open_rejects
from textclf_cli.models import file
from textclf_cli.models.model import Model, load_model
from textclf_cli.models.settings import READ_PATHS, WRITTEN_PATHS
from textclf_cli.training.keywords import options_from_keywords
from textclf_cli.training.options import Invocation

EXAMPLES = """
textclf train history.jsonl -o router.tclf
textclf train --text subject --text body --label team 2026/*.jsonl.gz -o router.tclf
textclf train --arch cnn --vectors glove.txt --budget 5m rows.jsonl -o cnn.tclf
textclf train --arch encoder rows.jsonl -o big.tclf
textclf train --arch auto --budget 5m rows.jsonl -o best.tclf
textclf train --like router.tclf --id id history.jsonl corrections.jsonl -o new.tclf
textclf train --label-names teams.txt tickets.jsonl -o router.tclf
textclf train --none-label other chats.jsonl -o router.tclf
textclf train --class-weight balanced --dev dev.jsonl --max-size 2MB rows.jsonl -o m.tclf
"""


@with_options(ARCH_OPTIONS)
@with_options(TRAIN_OPTIONS, first=True)
def command(
    output: options.ModelOutput,
    files: options.Files = None,
    like: Annotated[
        str | None, Option(metavar="MODEL", help="Take this model's options as the defaults, and its precision target.")
    ] = None,
    dev: Annotated[
        str | None, Option(metavar="FILE", help="Calibrate and score on these records, not on rows held out.")
    ] = None,
    rejects: options.RejectsFile = None,
    max_rejects: options.MaxRejects = None,
    jobs: options.Jobs = None,
    memory: options.Memory = None,
    device: options.Device = "auto",
    quiet: options.Quiet = False,
    **keywords: Any,
) -> None:
    """A label is a string, a number or a boolean. Any list of labels makes the task multi-label. Rows without
    a label are left out and counted. With --label-names they are learned from, and no row needs a label.

    Writes one summary record. Its held_out has the metrics of eval on rows held out of training,
    and its baseline those of always answering the commonest label.
    """
    from textclf_cli.operations.train import train  # here, so that --help need not load the training code

    if output == STDOUT:
        raise UsageError("standard output is for the summary; give -o a file name")
    old = load_model(like, Runtime(cores_for(jobs), "cpu")) if like else None
    chosen = options_from_keywords(given_options(keywords) | {"like": old})
    dev_source = open_inputs([dev]) if dev else None
    rank, processes = _place_under_torchrun(files, dev)
    if rank > 0:  # all of torchrun's processes learn, and only the first writes or says anything
        runtime = Runtime(
            cores_for(jobs), check_device(device), memory=parse_memory(memory), rank=rank, processes=processes
        )
        with open_rejects(os.devnull if rejects else None, max_rejects, ignore) as discarded:
            train(open_inputs(files or []), chosen, discarded, runtime, dev_source)
        return

    _warn_if_target_is_lost(output, old)
    others = {"--like": like, "--dev": dev, "--memory": memory, "--rejects": rejects, "--jobs": jobs, "-o": output}
    others["--label-names"] = keywords["label_names"]
    with start_run(
        files,
        output=output,
        rejects=rejects,
        max_rejects=max_rejects,
        quiet=quiet,
        jobs=jobs,
        device=device,
        memory=parse_memory(memory),
        reads=[dev, keywords["label_names"], chosen.tokenizer.file, *(keywords[name] for name in READ_PATHS)],
        writes=[keywords[name] for name in WRITTEN_PATHS],
        replaces=[like],
    ) as run:
        model_file = run.open_file(output)
        with showing_progress(replace(run.runtime, processes=processes), quiet) as runtime:
            model = train(run.source, chosen, run.rejects, runtime, dev_source, Invocation(files or [], others))
        size = model.write(model_file)
    _put_summary({"model": output, "bytes": size} | (model.summary or {}))


def _place_under_torchrun(files: list[str] | None, dev: str | None) -> tuple[int, int]:
    """This process's rank, and the number of processes. Without torchrun they are 0 and 1."""
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        return 0, 1
    processes = int(os.environ["WORLD_SIZE"])
    paths = list(files or [STDIN])
    if dev:
        paths.append(dev)
    if processes > 1 and not all(map(os.path.isfile, paths)):
        check_readable(paths)
        raise UsageError("under torchrun every process reads the records, so name files, not pipes")
    return int(os.environ["RANK"]), processes


def _warn_if_target_is_lost(output: str, old: Model | None) -> None:
    """Warns, even under -q, if a model with a precision target is about to be replaced by one without."""
    if old and old.header.promise:
        return
    try:
        has_target = os.path.isfile(output) and file.read(output)[0].promise is not None
    except (OSError, ModelError):
        return
    if has_target:
        hint = shlex.join(["--like", output])
        say(f"{output} abstains for a precision and the new model will not; pass {hint} to keep that")


def _put_summary(summary: Record) -> None:
    if on_terminal(None):
        from textclf_cli.display.label_shares import show_label_shares
        from textclf_cli.display.reports import show_summary

        show_summary(summary)
        if "label_shares" in summary:
            show_label_shares(summary)
    else:
        put_record(summary, None)
