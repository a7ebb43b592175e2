"""The commands without their heavy packages. tools/check_install.sh tries a real lean install."""

import json
import os
import subprocess
import tomllib
from pathlib import Path

import pytest
from helpers import ENVIRONMENT, ROOT, textclf, topic_rows, with_textclf_on_the_path

HEAVY = ["nlpaug", "nltk", "pyarrow", "python-calamine", "sentencepiece", "torch", "xlsxwriter"]
MODULES = [name.replace("-", "_") for name in HEAVY]
ROWS = topic_rows(30)


@pytest.fixture
def lean():
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text(f"import sys; sys.modules.update(dict.fromkeys({MODULES}))")
    return {"PYTHONPATH": os.pathsep.join(filter(None, ["site", ENVIRONMENT.get("PYTHONPATH")]))}


def test_the_lean_list_is_the_full_one_less_the_heavy_packages():
    full = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    listed = [line for line in (ROOT / "requirements-lean.txt").read_text().splitlines() if not line.startswith("#")]
    assert listed == [line for line in full if not line.startswith(tuple(HEAVY))]


def test_the_demo_needs_none_and_shows_answers_refusals_and_reasons(lean):
    path = with_textclf_on_the_path()
    command = ["bash", ROOT / "examples/route_tickets.sh"]
    shown = subprocess.run(command, env=ENVIRONMENT | lean | path, capture_output=True, check=True).stdout
    scores, *inbox, explained = [json.loads(line) for line in shown.splitlines() if line.startswith(b"{")]
    assert scores["accuracy"] >= 0.85 and scores["in_training"] == 0
    assert [row["prediction"] for row in inbox] == ["billing", "delivery", "account", "billing", None, None, None, None]
    assert explained["explanation"][0]["text"] == "parcel"


@pytest.mark.parametrize("command", ["predict", "explain", "eval"])
def test_linear_models_need_none(model, lean, command):
    assert (
        textclf(command, "-m", model, stdin=ROWS, env=lean).stdout == textclf(command, "-m", model, stdin=ROWS).stdout
    )


@pytest.mark.parametrize(
    ("package", "arguments"),
    [
        ("torch", ["predict", "-m", ROOT / "tests/saved_models/format1-boe.tclf"]),
        ("torch", ["train", "--arch", "cnn"]),
        ("sentencepiece", ["train", "--tokenizer", "sentencepiece"]),
        ("nlpaug", ["augment", "--keyboard", 0.1]),
    ],
)
def test_a_missing_package_is_named(lean, package, arguments):
    result = textclf(*arguments, "-o", "out", stdin=ROWS, env=lean, status=2)
    assert result.stderr.endswith(f"needs the package {package}, which is not installed; run: pip install {package}\n")
    assert os.listdir() == ["site"]
