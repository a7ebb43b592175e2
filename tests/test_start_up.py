"""What a run leaves unimported, and that doing without pydantic changes no value."""

import subprocess
import sys
from types import SimpleNamespace

import pytest
import typer.main
from helpers import ENVIRONMENT, ROOT

from textclf_cli.commands.app import build_app
from textclf_cli.commands.plain_values import NOT_PLAIN, plain_value, taking_plain_values

WORDS = ["", "0", "1", "007", "0.5", "1.0", "1.5", "-1", "+1", " 1", "1e3", "nan", "١", "9" * 15, "9" * 30, "a\udcff"]


def parameters_of(command):
    return [
        *command.params,
        *(one for inner in getattr(command, "commands", {}).values() for one in parameters_of(inner)),
    ]


def test_every_plain_value_is_what_typer_makes_of_it():
    app = typer.main.get_command(build_app())
    parameters = parameters_of(app)
    if not hasattr(app.params[0], "get_runtime_param"):
        pytest.skip("this Typer does not use pydantic")
    context, compared = app.context_class(app), 0
    for parameter in parameters:
        several = parameter.multiple or parameter.nargs == -1
        for given in [parameter.default, *([(), ("a",), tuple(WORDS)] if several else WORDS)]:
            if (value := plain_value(parameter, given)) is not NOT_PLAIN:
                expected = type(parameter).get_runtime_param(parameter).coerce(given, parameter, context)
                assert (value, type(value)) == (expected, type(expected)), (parameter.name, given)
                compared += 1
    assert compared > 5 * len(parameters)


def test_an_untested_release_of_typer_keeps_its_own_conversion(monkeypatch):
    monkeypatch.setattr(typer, "__version__", "0.99.0")
    (parameter,) = taking_plain_values([SimpleNamespace(get_runtime_param="its own")])
    assert parameter.get_runtime_param == "its own"


def test_a_plain_prediction_imports_neither_pydantic_nor_xopen(tmp_path):
    model = ROOT / "tests/saved_models/format2-linear.tclf"
    command = [sys.executable, "-X", "importtime", "-m", "textclf_cli", "predict", "-m", model]
    options = ["--top", "2", "--min-confidence", "0.1", "--text", "body", "-o", tmp_path / "out.jsonl"]
    done = subprocess.run(
        [*command, *options], input=b'{"body":"a"}\n', capture_output=True, env=ENVIRONMENT, check=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    assert "numpy" in imported
    assert not imported & {"pydantic", "xopen"}
