import gc
import os

import hypothesis
import pytest
from helpers import ENVIRONMENT, tagged_rows, textclf, topic_rows, write_jsonl

os.environ.setdefault("GOMP_SPINCOUNT", "5000")  # as the command does; tests run side by side
gc.set_threshold(100_000)  # as the command does; with torch loaded, the usual collections take 4% of the time
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def with_an_empty_cache_folder(tmp_path_factory):
    """Keeps exported encoders and their vectors out of the user's cache. Downloaded models stay where they are."""
    users = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    for environment in (os.environ, ENVIRONMENT):
        environment.setdefault("HF_HOME", os.path.join(users, "huggingface"))
    os.environ["XDG_CACHE_HOME"] = ENVIRONMENT["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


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
