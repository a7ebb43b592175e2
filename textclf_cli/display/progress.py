"""A progress bar on stderr."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from textclf_cli.models import architecture


@contextmanager
def progress_bar() -> Iterator[architecture.Progress]:
    """One line, for the current stage, that is gone at the end."""
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Reading", total=None)
        lock = Lock()

        def report(stage: str, share: float | None) -> None:
            with lock:
                if stage != bar.tasks[0].description:
                    bar.update(task, description=stage, completed=0, total=None if share is None else 1)
                bar.advance(task, share or 0)

        yield report
