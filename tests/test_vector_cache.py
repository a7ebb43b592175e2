"""The cache of an encoder's vectors saves time, and never changes or stops a run."""

import sqlite3
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from textclf_cli.semisupervised import vector_cache
from textclf_cli.semisupervised.vector_cache import VectorCache

WIDTH = 384
TEXTS = ["a confidential sentence", "", "\ud800 broken", "好"]


class Encoder:
    def __init__(self):
        self.seen = []

    def __call__(self, texts):
        self.seen += texts
        seeds = [zlib.crc32(ascii(text).encode()) for text in texts]
        return np.array([np.random.default_rng(seed).random(WIDTH) for seed in seeds], np.float32)


def embedded(path, texts, encoder="one", **options):
    """The texts that had to be embedded. Also checks the vectors."""
    embed = Encoder()
    vectors = VectorCache(encoder, WIDTH, path, **options).vectors(texts, embed)
    assert np.array_equal(vectors, Encoder()(texts).astype(np.float16).reshape(-1, WIDTH))
    return embed.seen


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cache" / "vectors"


def test_a_text_is_embedded_once_for_each_encoder(path):
    assert embedded(path, TEXTS + TEXTS) == TEXTS
    assert embedded(path, ["new", *TEXTS]) == ["new"]
    assert embedded(path, TEXTS, "another") == TEXTS
    assert embedded(path, []) == []


def test_the_file_is_private_and_holds_no_text(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    embedded(None, TEXTS)
    (file,) = (tmp_path / "textclf").iterdir()
    assert b"confidential" not in file.read_bytes() and file.stat().st_mode & 0o077 == 0


def test_the_least_recently_used_make_room(path):
    for batch in range(12):
        assert "kept" not in embedded(path, ["kept"], most_bytes=500_000) or batch == 0
        embedded(path, [f"{batch} {row}" for row in range(150)], most_bytes=500_000)
    assert path.stat().st_size < 550_000
    assert embedded(path, ["0 0", "11 0"]) == ["0 0"]


@pytest.mark.parametrize("damage", [lambda data: b"junk" * 99, lambda data: data[: len(data) // 2]])
def test_a_damaged_file_is_replaced(path, damage):
    embedded(path, TEXTS)
    path.write_bytes(damage(path.read_bytes()))
    assert embedded(path, TEXTS) == TEXTS
    assert embedded(path, TEXTS) == []


def test_a_damaged_vector_is_not_used(path):
    embedded(path, TEXTS)
    stored = Encoder()(TEXTS[:1]).astype("<f2").tobytes()
    path.write_bytes(path.read_bytes().replace(stored, stored[::-1]))
    assert embedded(path, TEXTS) == TEXTS[:1]


def test_a_folder_that_cannot_be_made(path):
    path.parent.write_text("a file")
    assert embedded(path, TEXTS) == TEXTS


def test_a_locked_file_is_left_alone(path, monkeypatch):
    monkeypatch.setattr(vector_cache, "WAIT_SECONDS", 0.01)
    embedded(path, TEXTS)
    with closing(sqlite3.connect(path)) as other_run:
        other_run.execute("BEGIN EXCLUSIVE")
        assert embedded(path, TEXTS) == TEXTS
    assert embedded(path, TEXTS) == []


def test_deleting_it_in_the_middle_of_a_run(path):
    def embed(texts):
        path.unlink()
        path.parent.rmdir()
        return Encoder()(texts)

    VectorCache("one", WIDTH, path).vectors(TEXTS, embed)
    assert embedded(path, TEXTS) == []


def test_runs_at_once_share_it(path, monkeypatch):
    monkeypatch.setattr(vector_cache, "WAIT_SECONDS", 60)
    texts = [str(number) for number in range(400)]
    with ThreadPoolExecutor(4) as runs:
        list(runs.map(lambda start: embedded(path, texts[start : start + 200]), range(0, 400, 50)))
    assert embedded(path, texts) == []
