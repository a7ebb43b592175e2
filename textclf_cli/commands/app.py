"""The table of commands, as a Typer application."""

import inspect
import os
import re
from collections.abc import Callable, Iterable
from importlib import import_module
from types import ModuleType
from typing import Annotated

import typer

from textclf_cli import __version__

# Each is a module of this package with a function `command` and a string EXAMPLES. Two words name one in a folder.
COMMANDS = (
    "train",
    "predict",
    "explain",
    "eval",
    "calibrate",
    "drift",
    "audit",
    "inspect",
    "tokenize",
    "augment",
    "convert",
    "split",
    "vectors train",
    "vectors nearest",
    "vectors plot",
    "vectors embed",
)

Command = Callable[..., None]

HELP = """Text classification as Unix filters.

Commands read and write JSONL, one JSON object a line, and a model is one file."""
EXAMPLES = """
textclf train history.jsonl -o router.tclf
textclf predict -m router.tclf < tonight.jsonl | jq -r .prediction
textclf eval -m router.tclf --min accuracy=0.9 gold.jsonl
"""


def command_module(name: str) -> ModuleType:
    return import_module(f"textclf_cli.commands.{name.replace(' ', '.')}")


def paragraphs(text: str | None) -> list[str]:
    return [" ".join(paragraph.split()) for paragraph in re.split(r"\n\s*\n", inspect.cleandoc(text or ""))]


def build_app(
    names: Iterable[str] = COMMANDS,
    completion: bool = True,
    wrap: Callable[[Command], Command] = lambda command: command,
) -> typer.Typer:
    app = typer.Typer(
        name="textclf",
        help=_help(HELP, EXAMPLES),
        add_completion=completion,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode="rich" if os.isatty(1) and os.isatty(2) else None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_global_options)
    groups = {"": app}
    for name in names:
        module, (group, _, own_name) = command_module(name), name.rpartition(" ")
        if group not in groups:
            groups[group] = typer.Typer(help=command_module(group).__doc__, no_args_is_help=True)
            app.add_typer(groups[group], name=group)
        groups[group].command(own_name, help=_help(module.command.__doc__, module.EXAMPLES))(wrap(module.command))
    return app


def _help(text: str | None, examples: str) -> str:
    # \b keeps the lines of a paragraph apart.
    return "\n\n".join([*paragraphs(text), "\b\nExamples:" + examples.rstrip().replace("\n", "\n  ")])


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"textclf {__version__}")
        raise typer.Exit


def _global_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    pass
