"""Each option of training is declared once, and all its uses follow from that."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import typer
from helpers import ENVIRONMENT, topic_rows

import textclf_cli
from textclf_cli.commands.app import build_app
from textclf_cli.training.keywords import known_keywords, options_from_keywords
from textclf_cli.training.options import COMMON_OPTIONS, TrainOptions
from textclf_cli.training.recipes import Recipe

# A value other than the default, for every option that all architectures take.
UNUSUAL = {
    "arch": "nb",
    "text": ("body",),
    "label": "team",
    "label_separator": "|",
    "label_scores": 0.5,
    "unlabelled": ("?",),
    "labels_as_is": True,
    "label_case": "keep",
    "none_label": "travel",
    "weight": "w",
    "id": "key",
    "soft_labels": "top",
    "class_weight": "balanced",
    "max_size": 90_000,
    "seed": 7,
}


@pytest.fixture(scope="module")
def command():
    return typer.main.get_command(build_app(["train"])).commands["train"]


def test_the_command_takes_every_keyword_and_otherwise_only_how_to_run(command):
    running = {"output", "files", "dev", "rejects", "max_rejects", "jobs", "memory", "device", "quiet"}
    assert {parameter.name for parameter in command.params} == set(known_keywords()) | running


def test_every_option_comes_back_through_like_and_through_a_printed_command(command):
    assert UNUSUAL.keys() == COMMON_OPTIONS.keys() - {
        "label_names",
        "multi_label",
        "numeric",
    }  # these have tests of their own
    rows = [{"body": row["text"], "team": row["label"], "w": 1, "key": n} for n, row in enumerate(topic_rows(60))]
    textclf_cli.train(rows, **UNUSUAL).save("old")
    inherited = options_from_keywords({"like": textclf_cli.load("old")})
    assert {name: getattr(inherited, name) for name in UNUSUAL} == UNUSUAL

    parsed = command.make_context("train", [*Recipe(TrainOptions(**UNUSUAL)).arguments(), "-o", "m"]).params
    assert options_from_keywords({name: parsed[name] for name in UNUSUAL}) == TrainOptions(**UNUSUAL)


@pytest.mark.parametrize(
    ("name", "sentence"),
    [
        ("arch", "Default: linear."),
        ("ngrams", "Default: 2."),
        ("widths", "Default: 3,4,5."),
        ("cost", "Default: by the data for linear; 10 for maxent; 1 for svm."),
        ("char_ngrams", "Default: by the data for linear; off for nb, maxent, svm."),
        ("budget", "so far. Default: 5m for auto."),
        ("shortcuts", "to vdcnn."),
    ],
)
def test_help_shows_the_defaults_of_the_settings(command, name, sentence):
    assert next(parameter.help for parameter in command.params if parameter.name == name).endswith(sentence)


def test_help_imports_nothing_heavy():
    code = "import sys, textclf_cli.commands.train; print(*{'torch', 'transformers', 'scipy'} & set(sys.modules))"
    assert (
        subprocess.run([sys.executable, "-c", code], env=ENVIRONMENT, capture_output=True, check=True).stdout == b"\n"
    )


@pytest.mark.parametrize(("typed", "meant"), [("class_weights", "class_weight"), ("ngram", "ngrams"), ("job", "jobs")])
def test_a_mistyped_keyword_gets_the_nearest_name(typed, meant):
    with pytest.raises(textclf_cli.UsageError, match=f"did you mean '{meant}'"):
        options_from_keywords({typed: 1})


def test_keywords_take_what_python_programs_have():
    keywords = {"text": "body", "max_size": "2kB", "seed": np.int64(3), "feature": "plan", "stop_words": Path("stop")}
    expected = TrainOptions(text=("body",), max_size=2000, seed=3, given={"feature": ["plan"], "stop_words": "stop"})
    assert options_from_keywords(keywords | {"cost": None, "label": None}) == expected
    with pytest.raises(textclf_cli.UsageError, match="like takes a model"):
        options_from_keywords({"like": "old.tclf"})
