"""The tutorial's commands print what its page shows."""

import re
import runpy

import pytest
from helpers import ROOT

NUMBER = re.compile(r"\d+(?:\.\d+)?")
SECONDS = re.compile(r"[\d.]+ s$", re.MULTILINE)


def words_and_numbers(page):
    page = SECONDS.sub("", page)
    return NUMBER.sub("0", page).split(), [float(number) for number in NUMBER.findall(page)]


def test_the_tutorial_shows_what_its_commands_print(tmp_path):
    tutorial = runpy.run_path(str(ROOT / "tools/tutorial.py"))
    page = tutorial["PAGE"].read_text()
    shown_words, shown_numbers = words_and_numbers(page)
    words, numbers = words_and_numbers(tutorial["with_fresh_output"](page, tmp_path))
    assert words == shown_words, "run tools/tutorial.py"
    assert numbers == pytest.approx(shown_numbers, rel=0.05, abs=0.01), "run tools/tutorial.py"
