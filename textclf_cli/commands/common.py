"""What every command does around its work: notices, the runtime, and opening inputs and outputs."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from textclf_cli.commands.main import say
from textclf_cli.errors import UsageError
from textclf_cli.models.architecture import Runtime, ignore
from textclf_cli.models.model import check_device
from textclf_cli.records.blocks import STDIN, check_readable
from textclf_cli.records.labels import Notify
from textclf_cli.records.output import STDOUT, refuse_overwriting
from textclf_cli.records.parallel import usable_cores
from textclf_cli.records.rejects import Rejects, open_rejects


def make_runtime(jobs: int | None, device: str, quiet: bool) -> Runtime:
    return Runtime(jobs or usable_cores(), check_device(device), ignore if quiet else say)


@contextmanager
def showing_progress(runtime: Runtime, quiet: bool) -> Iterator[Runtime]:
    if quiet or not os.isatty(2):
        yield runtime
        return
    from textclf_cli.display.progress import with_progress

    with with_progress(runtime) as shown:
        yield shown


def inputs(files: Sequence[str] | None, notify: Notify) -> list[str]:
    if not files and os.isatty(0):
        notify("reading records from the terminal, one JSON object a line; Ctrl-D ends them")
    check_readable(files or [])
    return list(files or [STDIN])


def on_terminal(output: str | None) -> bool:
    return output in (None, STDOUT) and os.isatty(1)


@contextmanager
def guarded(
    reads: Sequence[str | None], output: str | None, rejects: str | None, limit: str | None, *other_outputs: str | None
) -> Iterator[Rejects]:
    """Checks that no output is an input or another output, and opens the rejects file."""
    taken = [path for path in reads if path is not None]
    refuse_overwriting(output, taken)
    taken += [] if output in (None, STDOUT) else [str(output)]
    for path in filter(None, [rejects, *other_outputs]):
        if path == STDOUT:
            raise UsageError("only -o can be standard output; name a file, or /dev/stderr")
        refuse_overwriting(path, taken)
        taken.append(path)
    with open_rejects(rejects, limit, say) as opened:  # the count is said even under -q
        yield opened
