"""What every command refuses before it starts."""

import subprocess
import sys

import pytest
import typer
from helpers import ENVIRONMENT, textclf

from textclf_cli.commands.app import build_app
from textclf_cli.errors import UsageError


def parsed(*words):
    command = typer.main.get_command(build_app([words[0]])).commands[words[0]]
    return command.make_context(words[0], list(words[1:])).params


@pytest.mark.parametrize(
    "line",
    [
        "predict -m a --model=b",
        "predict -ma --output-dir b --output-dir c",
        "eval --against a --against b",
        "train -o a --weight b --weight c",
        "train -o a --dev b --dev c",
        "split -o a -o a",
        "tokenize --into a --into b",
    ],
)
def test_an_option_that_names_one_thing_is_given_once(line):
    with pytest.raises(UsageError, match="is given 2 times"):
        parsed(*line.split())


def test_what_may_be_repeated():
    options = parsed("predict", "-m", "-m", "--text", "a", "--text", "b", "-j", "1", "-j", "2", "-qq", "--", "-m")
    assert (options["model_file"], list(options["text"]), options["jobs"]) == ("-m", ["a", "b"], 2)


def test_the_command_names_the_repeated_option():
    assert "-m/--model is given 2 times" in textclf("vectors", "embed", "-m", "a", "-m", "b", status=2).stderr


def test_windows_gets_a_message():
    as_on_windows = "import signal, sys; del signal.SIGHUP; sys.modules['fcntl'] = None; import textclf_cli.__main__"
    done = subprocess.run([sys.executable, "-c", as_on_windows], env=ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 2 and "WSL" in done.stderr and "Traceback" not in done.stderr
