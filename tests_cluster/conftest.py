import pytest
from helpers import textclf, topic_rows


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """Tells food, sport and travel apart."""
    path = tmp_path_factory.mktemp("model") / "m.tclf"
    textclf("train", "-o", path, stdin=topic_rows(300))
    return path
