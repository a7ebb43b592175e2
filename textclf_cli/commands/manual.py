"""Man pages, made from the command definitions. `python -m textclf_cli.commands.manual man` writes them."""

import sys
from functools import reduce
from pathlib import Path
from typing import Any

import typer

from textclf_cli import __version__
from textclf_cli.commands import app

EXIT_STATUSES = {
    "0": "Done.",
    "1": "A gate was not met.",
    "2": "Wrong usage.",
    "65": "Bad data or a bad model file.",
    "70": "A bug in textclf.",
    "74": "An I/O, memory or device error.",
    "130, 141, 143": "Stopped by SIGINT, a closed pipe or SIGTERM.",
}
ENVIRONMENT = {
    "TEXTCLF_MODEL": "Stands in for -m where -m is required.",
    "TMPDIR": "Where temporary files go.",
    "NO_COLOR": "Turns colour off.",
}


def pages() -> dict[str, str]:
    """The roff source of each page, by file name."""
    group: Any = typer.main.get_command(app.build_app())
    modules = {name: app.command_module(name) for name in app.COMMANDS}
    summaries = {f"textclf {name}(1)".replace(" ", "-"): summary for name, summary in app.COMMANDS.items()}
    result = {"textclf.1": _page("textclf", group, app.paragraphs(app.HELP), app.EXAMPLES, summaries)}
    for name, module in modules.items():
        page = _page(
            f"textclf {name}",
            reduce(lambda parent, word: parent.commands[word], name.split(), group),
            app.description(name),
            module.EXAMPLES,
            {},
        )
        result[f"textclf {name}.1".replace(" ", "-")] = page
    return result


def _page(name: str, command: Any, text: list[str], examples: str, commands: dict[str, str]) -> str:
    summary, *description = text
    title = name.replace(" ", "-")
    usage = _usage(command, has_commands=bool(commands))
    options = dict(map(_option, command.params)) | {"-h, --help": "Show the help and exit."}
    sections = {
        "NAME": f"{_roff(title)} \\- {_roff(summary[0].lower() + summary[1:].rstrip('.'))}",
        "SYNOPSIS": f".B {_roff(name)}\n{_roff(usage)}",
        "DESCRIPTION": "\n.PP\n".join(map(_roff, description)),
        "COMMANDS": _terms(commands),
        "OPTIONS": _terms(options),
        "EXAMPLES": "\n".join([".nf", *map(_roff, examples.strip().splitlines()), ".fi"]),
        "ENVIRONMENT": _terms(ENVIRONMENT),
        "EXIT STATUS": _terms(EXIT_STATUSES),
        "SEE ALSO": ".BR jq (1)" if commands else ".BR textclf (1)",
    }
    heading = f'.TH {_roff(title.upper())} 1 "" "textclf {__version__}" "textclf manual"\n.nh\n.ad l\n'
    return heading + "".join(f".SH {section}\n{body}\n" for section, body in sections.items() if body)


def _usage(command: Any, has_commands: bool) -> str:
    """The synopsis, after the command's name."""
    words = ["[OPTIONS]"]
    for parameter in command.params:
        if parameter.param_type_name == "option" and parameter.required:
            words.append(f"{parameter.opts[0]} {parameter.metavar}")
    for parameter in command.params:
        if parameter.param_type_name == "argument":
            word = parameter.metavar if parameter.required else f"[{parameter.metavar}]"
            words.append(f"{word}..." if parameter.nargs < 0 else word)
    if has_commands:
        words.append("COMMAND ...")
    return " ".join(words)


def _option(parameter: Any) -> tuple[str, str]:
    """The term and the text for an option or an argument."""
    if parameter.param_type_name == "argument":
        return parameter.metavar, parameter.help
    names = ", ".join(sorted(parameter.opts + parameter.secondary_opts, key=len))
    text = parameter.help
    if parameter.show_default and parameter.default is not None and parameter.default is not False:
        text += f" Default: {parameter.default}."
    return f"{names} {parameter.metavar or ''}".strip(), text


def _terms(terms: dict[str, str]) -> str:
    return "\n".join(f".TP\n.B {_roff(term)}\n{_roff(text)}" for term, text in terms.items())


def _roff(text: str) -> str:
    """Escapes text for roff."""
    escaped = text.replace("\\", "\\e").replace("-", "\\-").replace("'", "\\(aq")
    return "\\&" + escaped if escaped.startswith(".") else escaped


if __name__ == "__main__":
    for file_name, page in pages().items():
        Path(sys.argv[1], file_name).write_text(page)
