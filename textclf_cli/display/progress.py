"""A progress bar on stderr, under a network's loss curve."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from threading import Lock

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

from textclf_cli.core.runtime import Runtime
from textclf_cli.io.decoding import Record

LEVELS = "▁▂▃▄▅▆▇█"
CURVES = {"loss": "training loss", "held_out_loss": "held-out loss"}
EPOCHS_SHOWN = 50


def _curves(epochs: list[Record]) -> Iterator[Text]:
    """A sparkline for each kind of loss."""
    for name, title in CURVES.items():
        if values := [epoch[name] for epoch in epochs[-EPOCHS_SHOWN:] if epoch[name] is not None]:
            low = min(values)
            span = (max(values) - low) or 1  # a flat curve has none
            curve = "".join(LEVELS[round((value - low) / span * (len(LEVELS) - 1))] for value in values)
            yield Text.assemble(f"{title} ", (curve, "cyan"), f" {values[-1]:.4f}")


@contextmanager
def with_progress(runtime: Runtime) -> Iterator[Runtime]:
    """Yields a runtime whose progress is drawn on stderr. The drawing is erased at the end."""
    console = Console(stderr=True)
    lock = Lock()
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    bar = Progress(*columns, console=console)
    task = bar.add_task("Reading", total=None)
    epochs: list[Record] = []

    def report(stage: str, fraction: float | None) -> None:
        with lock:
            if stage != bar.tasks[0].description:
                bar.reset(task, description=stage, total=None if fraction is None else 1)
            bar.advance(task, fraction or 0)

    def picture() -> RenderableType:
        return Group(*_curves(epochs), bar)

    with Live(console=console, get_renderable=picture, transient=True, redirect_stdout=False):
        yield replace(runtime, progress=report, epoch_done=epochs.append)
