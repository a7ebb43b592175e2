"""The entry point: the one place where errors and signals become messages and exit statuses."""

import functools
import gc
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import NoReturn

from textclf_cli.display.escaping import printable
from textclf_cli.errors import TextclfError, UsageError

BUG = 70  # exit statuses, from sysexits.h
SYSTEM = 74
# What to install for each module that the lean install, or one without extras, lacks.
REQUIREMENTS = {name: name for name in ("nlpaug", "nltk", "sentencepiece", "torch", "pyarrow", "xlsxwriter")} | {
    "python_calamine": "python-calamine",
    "transformers": "'textclf-cli[transformers]'",
    "tokenizers": "'textclf-cli[transformers]'",
    "onnx": "'textclf-cli[transformers]'",
    "onnxruntime": "'textclf-cli[transformers]'",
    "pyspark": "'textclf-cli[spark]'",
}


class Stopped(BaseException):
    """Unwinds the command, so that it leaves no draft file, and gets past Typer's own handlers."""

    def __init__(self, status: int) -> None:
        self.status = status


def say(message: str) -> None:
    """Writes a notice to stderr, with its control characters escaped."""
    with suppress(OSError, AttributeError):  # stderr may be closed
        sys.stderr.write(f"textclf: {printable(message)}\n")
        sys.stderr.flush()


def main() -> NoReturn:
    if not hasattr(signal, "SIGHUP"):  # Windows, which also lacks the file locks that the commands rely on
        say("Windows is not supported; run textclf in WSL, the Windows Subsystem for Linux, or on Linux or macOS")
        sys.exit(UsageError.status)
    status = BUG
    sys.unraisablehook = _stop_again
    try:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                signal.signal(number, _stop)
        status = _run()
        with suppress(OSError, AttributeError):
            sys.stdout.flush()
    except Stopped as stop:
        status = stop.status
    # Tearing the interpreter down takes longer than labelling a thousand records.
    os._exit(status)


def _stop(number: int, _: FrameType | None) -> None:
    raise Stopped(128 + number)


def _stop_again(ignored: "sys.UnraisableHookArgs") -> None:
    """Stops a moment later if a signal arrived in a finalizer, where Python ignores exceptions."""
    if not isinstance(stop := ignored.exc_value, Stopped):
        sys.__unraisablehook__(ignored)
        return
    signal.signal(signal.SIGALRM, lambda _, frame: _stop(stop.status - 128, frame))
    signal.setitimer(signal.ITIMER_REAL, 0.05)


def _run() -> int:
    """Imports and runs only the command that was named, and returns the exit status."""
    # By default torch's threads spin so long that a busy machine makes them a hundred times slower.
    os.environ.setdefault("GOMP_SPINCOUNT", "5000")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # NumPy's would spin for 0.1 s on import, with nothing to do
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # Typer uses it; finding plugins reads every package
    gc.disable()  # imports make no garbage, yet set off many collections
    try:
        from textclf_cli.commands.app import COMMANDS, build_app

        chosen = [name for name in COMMANDS if name.split()[:1] == _first_word()]
        app = build_app(chosen, completion=not (chosen and sys.argv[1:]), wrap=_reporting)
        app(prog_name="textclf")
    except SystemExit as exit:
        return exit.code if isinstance(exit.code, int) else 0
    except Exception as error:
        return _report(error)
    return 0


def _first_word() -> list[str]:
    """The first word of the arguments, or of the line that a shell wants completed; an empty list if none."""
    typed = os.environ.get("COMP_WORDS") or os.environ.get("_TYPER_COMPLETE_ARGS", "")
    return [word for word in sys.argv[1:] or typed.split()[1:] if word != "--"][:1]


def _reporting(command: Callable[..., None]) -> Callable[..., None]:
    """Wraps a command so that its errors become a message and an exit status."""

    @functools.wraps(command)
    def run(**options: object) -> None:
        gc.freeze()
        gc.set_threshold(100_000)  # records hold no cycles
        gc.enable()
        try:
            command(**options)
        except Exception as error:  # Typer would turn a closed pipe into status 1, which means a failed gate
            raise Stopped(_report(error)) from None

    return run


def _missing_package(error: ModuleNotFoundError) -> Exception:
    package = (error.name or "").partition(".")[0]
    if package == "textclf_cli":
        return error
    if not package:  # a library has worded it
        return UsageError(f"a package is missing: {error}")
    advice = f"; run: pip install {REQUIREMENTS[package]}" if package in REQUIREMENTS else ""
    return UsageError(f"this needs the package {package}, which is not installed{advice}")


def _report(error: Exception) -> int:
    """Says what went wrong, and returns the exit status."""
    if isinstance(error, ModuleNotFoundError):
        error = _missing_package(error)
    if isinstance(error, TextclfError):
        say(str(error))
        return error.status
    if isinstance(error, BrokenPipeError):
        return 128 + signal.SIGPIPE
    if isinstance(error, OSError):
        say(f"{error.filename}: {error.strerror}" if error.filename is not None else str(error))
        return SYSTEM
    if isinstance(error, MemoryError):
        say("out of memory")
        return SYSTEM
    sys.excepthook(type(error), error, error.__traceback__)
    say("this is a bug in textclf; please report it with the lines above")
    return BUG
