"""The manual, the examples and the layout stay true."""

import ast
import os
import re
import subprocess
import sys
import types
from graphlib import TopologicalSorter
from importlib.util import resolve_name

import pytest
from helpers import ENVIRONMENT, ROOT, textclf, topic_rows, with_textclf_on_the_path

import textclf_cli
from textclf_cli.commands.app import COMMANDS
from textclf_cli.commands.manual import pages
from textclf_cli.models.registry import ARCHITECTURES

LAYERS = [
    "errors",
    "core",
    "io",
    "text",
    "data",
    "models",
    "semisupervised",
    "augmentation",
    "vectors",
    "evaluation",
    "explanation",
    "training",
    "abstention",
    "operations",
    "display",
    "api",
    "estimator",
    "spark",
    "commands",
    "__main__",
    "__init__",
]


def test_man_pages_are_fresh():
    assert {path.name: path.read_text() for path in (ROOT / "man").iterdir()} == pages(), "run `make man`"


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help_with_examples(name):
    assert f"textclf {name} " in textclf(*name.split(), "-h").stdout.decode().partition("Examples:")[2]


@pytest.mark.parametrize(
    ("typed", "offered"), [("textclf pr", "predict"), ("textclf predict --min-c", "--min-confidence")]
)
def test_shell_completion(typed, offered):
    env = {"_TEXTCLF_COMPLETE": "complete_bash", "COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    assert textclf(env=env).stdout.decode().split() == [offered]


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.[sp][hy]")), ids=lambda path: path.name)
def test_examples_run(path):
    env = ENVIRONMENT | with_textclf_on_the_path()
    done = subprocess.run(["bash" if path.suffix == ".sh" else sys.executable, path], capture_output=True, env=env)
    assert done.returncode == 0, done.stderr.decode()
    assert b"billing" in done.stdout and os.listdir() == []


def imported_names(source, package):
    """The dotted name of all that a module imports, at its top or in a function."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package).removeprefix("cython.cimports.")
            names += [f"{module}.{alias.name}" for alias in node.names]
    return names


def import_graph(folder):
    """For each module in a package, the others that it imports in any way."""
    paths = {".".join(path.relative_to(folder.parent).with_suffix("").parts): path for path in folder.rglob("*.py")}
    graph = {}
    for module, path in paths.items():
        names = imported_names(path.read_text(), module.rpartition(".")[0])
        imported = {name if name in paths else name.rpartition(".")[0] for name in names} & paths.keys()
        graph[module] = imported - {module}  # a kernel may import from its own .pxd file
    return graph


def layer_of(module):
    return LAYERS.index(module.split(".")[1])


@pytest.fixture(scope="module")
def graph():
    return import_graph(ROOT / "textclf_cli")


def test_imports_point_down(graph):
    upward = [(one, other) for one in graph for other in graph[one] if layer_of(other) > layer_of(one)]
    assert upward == []


def test_no_modules_import_each_other(graph):
    TopologicalSorter(graph).prepare()  # raises CycleError, which names the modules


@pytest.mark.parametrize(
    "line",
    [
        "import pack.a",
        "from pack import a",
        "from pack.a import x",
        "from . import a",
        "from .a import x",
        "from cython.cimports.pack.a import x",
        "def later():\n    import pack.a as other",
    ],
)
def test_the_import_graph_sees_every_form_of_import(line, tmp_path):
    (tmp_path / "pack").mkdir()
    (tmp_path / "pack/a.py").write_text("import os, pack.b")
    (tmp_path / "pack/b.py").write_text(line)
    assert import_graph(tmp_path / "pack") == {"pack.a": {"pack.b"}, "pack.b": {"pack.a"}}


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
