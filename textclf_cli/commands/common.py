"""What every command does around its work: notices, the runtime, and opening inputs and outputs."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import TypeVar

from textclf_cli.commands.main import say
from textclf_cli.core.runtime import DEFAULT_MEMORY, Runtime, check_device, ignore
from textclf_cli.core.threads import cores_for
from textclf_cli.errors import UsageError
from textclf_cli.io.blocks import STDIN
from textclf_cli.io.decoding import Record
from textclf_cli.io.output import STDOUT, Sink, open_file, open_stream, refuse_overwriting
from textclf_cli.io.reading import RecordSource, notices_to, open_inputs
from textclf_cli.io.rejects import Rejects, open_rejects
from textclf_cli.io.writing import RecordWriter, open_output

Opened = TypeVar("Opened")


class Run:
    """What `start_run` gives a command. The outputs that it opens appear only if the whole run ends well."""

    def __init__(
        self, runtime: Runtime, paths: list[str], rejects: Rejects, outputs: list[str | None], stack: ExitStack
    ) -> None:
        self.runtime = runtime
        self.paths = paths
        self.rejects = rejects
        self._outputs = outputs
        self._stack = stack

    @property
    def source(self) -> RecordSource:
        """The records of the command's FILE arguments."""
        return open_inputs(self.paths)

    def open_output(self, path: str | None) -> RecordWriter:
        """Opens `output`, or one of `writes`, for records."""
        return self._stack.enter_context(open_output(path, inputs=self.paths))

    def open_stream(self, path: str | None) -> Sink:
        """Opens `output`, or one of `writes`, for bytes that are compressed as its suffix says."""
        stream: Sink = self._stack.enter_context(open_stream(path))
        return stream

    def open_file(self, path: str | None) -> Sink:
        """Opens `output`, or one of `writes`, for bytes that are written as they are, such as a model."""
        return self._stack.enter_context(open_file(path))

    def enter(self, context: AbstractContextManager[Opened]) -> Opened:
        """Keeps any other kind of output open until the run ends."""
        return self._stack.enter_context(context)

    def protect(self, paths: Sequence[str | None]) -> None:
        """As `reads`, for files whose names are known only once the run has started."""
        for output in self._outputs:
            refuse_overwriting(output, [path for path in paths if path])


@contextmanager
def start_run(
    files: Sequence[str] | None,
    *,
    output: str | None,
    rejects: str | None,
    max_rejects: str | None,
    quiet: bool,
    jobs: int | None = 1,
    device: str = "cpu",
    memory: int = DEFAULT_MEMORY,
    reads: Sequence[str | None] = (),
    writes: Sequence[str | None] = (),
    replaces: Sequence[str | None] = (),
    read_terminal: bool = True,
) -> Iterator[Run]:
    """Makes the runtime, checks the files that a command names, and opens its rejects file.

    `reads` and `writes` are the files besides `files` and `output`. No output may be an input or another output,
    but `output` may be one of `replaces`, which are read too. With no `files` the input is standard input,
    or nothing if that is a terminal and `read_terminal` is false.
    """
    runtime = Runtime(cores_for(jobs), check_device(device), ignore if quiet else say, memory=memory)
    paths = list(files or [STDIN])
    for path in paths:
        if path != STDIN:
            os.stat(path)  # a misspelt input is reported before any slow work
    if not files and os.isatty(0):
        if read_terminal:
            runtime.notify("reading records from the terminal; Ctrl-D ends them")
        else:
            paths = []
    other_outputs = [path for path in (rejects, *writes) if path]
    _check_outputs(output, other_outputs, [*paths, *filter(None, reads)], list(filter(None, replaces)))
    # The rejects file is finished first, so that no output appears if it cannot be. Its count is said even under -q.
    with notices_to(runtime.notify), ExitStack() as stack, open_rejects(rejects, max_rejects, say) as opened:
        yield Run(runtime, paths, opened, [output, *other_outputs], stack)


def _check_outputs(output: str | None, other_outputs: list[str], reads: list[str], replaces: list[str]) -> None:
    refuse_overwriting(output, reads)
    taken = reads + replaces
    if output is not None and output != STDOUT:
        taken.append(output)
    for path in other_outputs:
        if path == STDOUT:
            raise UsageError("only -o can be standard output; name a file, or /dev/stderr")
        refuse_overwriting(path, taken)
        taken.append(path)


@contextmanager
def showing_progress(runtime: Runtime, quiet: bool) -> Iterator[Runtime]:
    """Gives a runtime that draws a progress bar, if stderr is a terminal."""
    if quiet or not os.isatty(2):
        yield runtime
        return
    from textclf_cli.display.progress import with_progress

    with with_progress(runtime) as shown:
        yield shown


def on_terminal(output: str | None) -> bool:
    return output in (None, STDOUT) and os.isatty(1)


def put_record(record: Record, output: str | None) -> None:
    """Writes one record as JSON, or on a terminal as a list of its fields."""
    if on_terminal(output):
        from textclf_cli.display.reports import show_fields

        show_fields(record)
    else:
        with open_output(output) as writer:
            writer.write([record])
