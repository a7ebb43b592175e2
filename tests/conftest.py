import os

import hypothesis
import pytest
from helpers import tagged_rows, textclf, topic_rows, write_jsonl

os.environ.setdefault("GOMP_SPINCOUNT", "5000")  # as the command does; tests run side by side
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def trained(factory, rows):
    folder = factory.mktemp("model")
    textclf("train", write_jsonl(folder / "rows.jsonl", rows), "-o", folder / "m.tclf")
    return folder / "m.tclf"


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """Tells food, sport and travel apart."""
    return trained(tmp_path_factory, topic_rows(300))


@pytest.fixture(scope="session")
def tagger(tmp_path_factory):
    """The same topics, multi-label."""
    return trained(tmp_path_factory, tagged_rows(600))
