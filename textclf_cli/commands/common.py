"""What every command does around its work: notices, the runtime, and opening inputs and outputs."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from textclf_cli.commands.main import say
from textclf_cli.core.runtime import Notify, Runtime, check_device, ignore
from textclf_cli.core.threads import cores_for
from textclf_cli.errors import UsageError
from textclf_cli.io.blocks import STDIN, check_readable
from textclf_cli.io.decoding import Record, encode_lines
from textclf_cli.io.output import STDOUT, open_records, refuse_overwriting
from textclf_cli.io.rejects import Rejects, open_rejects


def make_runtime(jobs: int | None, device: str, quiet: bool) -> Runtime:
    return Runtime(cores_for(jobs), check_device(device), ignore if quiet else say)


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


def put_record(record: Record, output: str | None) -> None:
    """As JSON, or on a terminal as a list of its fields."""
    if on_terminal(output):
        from textclf_cli.display.reports import show_fields

        show_fields(record)
    else:
        with open_records(output) as sink:
            sink.write(encode_lines([record]))


@contextmanager
def guarded(
    reads: Sequence[str | None],
    output: str | None,
    rejects: str | None,
    limit: str | None,
    *other_outputs: str | None,
    spared: Sequence[str] = (),
) -> Iterator[Rejects]:
    """Checks that no output is an input or another output, and opens the rejects file. Only -o may be `spared`."""
    taken = [path for path in reads if path is not None]
    refuse_overwriting(output, taken)
    taken += spared
    taken += [] if output in (None, STDOUT) else [str(output)]
    for path in filter(None, [rejects, *other_outputs]):
        if path == STDOUT:
            raise UsageError("only -o can be standard output; name a file, or /dev/stderr")
        refuse_overwriting(path, taken)
        taken.append(path)
    with open_rejects(rejects, limit, say) as opened:  # the count is said even under -q
        yield opened
