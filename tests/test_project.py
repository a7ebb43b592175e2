"""The manual, the examples and the layout stay true."""

import ast
import os
import re
import subprocess
import sys
import types
from pathlib import Path

import pytest
from helpers import ENVIRONMENT, ROOT, textclf, topic_rows

import textclf_cli
from textclf_cli.commands.app import COMMANDS
from textclf_cli.commands.manual import pages
from textclf_cli.models.registry import ARCHITECTURES

LAYERS = [
    "core",
    "io",
    "text",
    "data",
    "models",
    "augmentation",
    "vectors",
    "evaluation",
    "explanation",
    "training",
    "abstention",
    "operations",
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


def test_the_manuals_new_architecture_works(monkeypatch):
    source = (ROOT / "docs/developing.md").read_text().split("```python")[1].partition("```")[0]
    module = types.ModuleType("textclf_cli.models.neural.peak")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.setitem(ARCHITECTURES, "peak", "neural.peak:PEAK")
    exec(source, vars(module))
    textclf_cli.train(topic_rows(300), arch="peak", dim=32, jobs=1).save("m")
    assert textclf_cli.evaluate(textclf_cli.load("m"), topic_rows(60, seed=1))["accuracy"] > 0.9


def test_help_opens_with_examples_and_groups_options():
    shown = textclf("train", "--help").stdout.decode()
    assert "Examples:" in shown.splitlines()[4] and "--cell" in shown.partition("\nrnn:\n")[2]


def test_links_in_the_manual_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), (page.name, name)
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], anchor
