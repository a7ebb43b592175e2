"""The manual, the examples and the layout stay true."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ENVIRONMENT, ROOT, textclf

from textclf_cli.commands.app import COMMANDS
from textclf_cli.commands.manual import pages

LAYERS = [
    "records",
    "formats",
    "text",
    "models",
    "augment",
    "vectors",
    "evaluation",
    "explain",
    "training",
    "display",
    "commands",
]


def test_man_pages_are_fresh():
    assert {path.name: path.read_text() for path in (ROOT / "man").iterdir()} == pages(), "run `make man`"


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help_with_examples(name):
    assert f"textclf {name} " in textclf(*name.split(), "-h").stdout.decode().partition("Examples:")[2]


@pytest.mark.parametrize(
    ("typed", "offered"), [("textclf pr", "predict"), ("textclf predict --min", "--min-confidence")]
)
def test_shell_completion(typed, offered):
    env = {"_TEXTCLF_COMPLETE": "complete_bash", "COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    assert textclf(env=env).stdout.decode().split() == [offered]


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.[sp][hy]")), ids=lambda path: path.name)
def test_examples_run(path):
    env = ENVIRONMENT | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["bash" if path.suffix == ".sh" else sys.executable, path], capture_output=True, env=env)
    assert done.returncode == 0, done.stderr.decode()
    assert b"billing" in done.stdout and os.listdir() == []


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_down(layer):
    above = tuple(f"textclf_cli.{name}" for name in LAYERS[LAYERS.index(layer) + 1 :])
    for path in (ROOT / "textclf_cli" / layer).rglob("*.py"):
        imports = [node.module for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom)]
        assert not [name for name in imports if name.startswith(above)], path
