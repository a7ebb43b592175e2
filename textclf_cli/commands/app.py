"""The table of commands, as a Typer application."""

import inspect
import re
from collections import Counter
from collections.abc import Callable, Collection
from importlib import import_module
from types import ModuleType
from typing import Annotated, Any

import typer
import typer.core

from textclf_cli import __version__
from textclf_cli.commands.plain_values import taking_plain_values
from textclf_cli.errors import UsageError

# Each is a module of this package with a function `command` and a string EXAMPLES. Two words name one in a folder.
COMMANDS = {
    "train": "Learn a model from labelled records.",
    "predict": "Label records with a model.",
    "explain": "Show why a record got its label, or what a model has learned.",
    "eval": "Score predictions against gold labels, and gate on the scores.",
    "calibrate": "Recalibrate a model, and make it abstain to meet a precision.",
    "drift": "Tell whether a batch of records is unlike earlier ones.",
    "audit": "Find the records whose label is probably wrong, worst first.",
    "pick": "Pick the unlabelled records that are most worth labelling.",
    "label": "Label records at the keyboard.",
    "inspect": "Verify a model file and describe it.",
    "import": "Convert a fastText .bin or .ftz file to a model.",
    "tokenize": "Split the text of records into tokens.",
    "augment": "Add changed copies of records, to train on.",
    "convert": "Convert records between JSONL, CSV, Parquet and other formats.",
    "split": "Split records into seeded, stratified parts or folds.",
    "vectors train": "Learn skip-gram word vectors from the text of records.",
    "vectors nearest": "List the nearest words by cosine, in a vector file or a model.",
    "vectors plot": "Draw words in two dimensions, by their principal components.",
    "vectors embed": "Add a model's text vector to each record.",
}

Command = Callable[..., None]

# The metavars of options that name something. For a number or a setting, the last one wins, as aliases expect.
NAMING = re.compile("FILE|MODEL|DIR|FOLDER|PATH|FIELD|LABEL|NAME|COMMAND")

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


def description(name: str) -> list[str]:
    """The paragraphs that describe a command, in its help and its man page."""
    return [COMMANDS[name], *paragraphs(command_module(name).command.__doc__)]


class TextclfGroup(typer.core.TyperGroup):
    """Typer's group of commands, with a faster start."""

    def get_params(self, ctx: Any) -> list[Any]:
        return taking_plain_values(super().get_params(ctx))


class TextclfCommand(typer.core.TyperCommand):
    """Typer's command, with a check for repeated options, plainer help and a faster start."""

    def get_params(self, ctx: Any) -> list[Any]:
        return taking_plain_values(super().get_params(ctx))

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuses a second `-m`, `--label` or the like. Typer would drop the first in silence."""
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        rest = super().parse_args(ctx, args)  # first, so that --help always works
        for option, times in Counter(given).items():
            names_one = not option.multiple and NAMING.search(option.metavar or "")
            if times > 1 and names_one and not ctx.resilient_parsing:
                raise UsageError(f"{'/'.join(option.opts)} is given {times} times, but takes one value; give it once")
        return rest

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """Lists the options under their panels' titles. Typer does so only with rich, which is slow to import."""
        groups: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                usual = "Arguments" if parameter.param_type_name == "argument" else "Options"
                name = parameter.metavar if usual == "Arguments" else record[0]
                groups.setdefault(getattr(parameter, "rich_help_panel", None) or usual, []).append(
                    (str(name), record[1])
                )
        for title, records in groups.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records, col_max=24)


def build_app(
    chosen: Collection[str] = COMMANDS, completion: bool = True, wrap: Callable[[Command], Command] = lambda one: one
) -> typer.Typer:
    """Builds the Typer application. Only the chosen commands are imported; with none, all are just listed."""
    app = typer.Typer(
        name="textclf",
        cls=TextclfGroup,
        help=_help(paragraphs(HELP), EXAMPLES),
        add_completion=completion,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_global_options)
    groups = {"": app}
    for name in chosen or COMMANDS:
        group, _, own_name = name.rpartition(" ")
        if group not in groups:
            groups[group] = typer.Typer(cls=TextclfGroup, help=command_module(group).__doc__, no_args_is_help=True)
            app.add_typer(groups[group], name=group)
        if chosen:
            module = command_module(name)
            text = _help(description(name), module.EXAMPLES)
            groups[group].command(own_name, help=text, cls=TextclfCommand)(wrap(module.command))
        else:
            groups[group].command(own_name, help=COMMANDS[name])(_only_listed)
    return app


def _only_listed() -> None:
    raise typer.BadParameter("put the command's name first")


def _help(text: list[str], examples: str) -> str:
    # \b keeps the lines of a paragraph apart.
    return "\n\n".join([text[0], "\b\nExamples:" + examples.rstrip().replace("\n", "\n  "), *text[1:]])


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
