"""Reading fastText's files, and giving its probabilities."""

import gzip
import os
import shlex
import shutil
import struct
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from fasttext_files import WORDS, TinyModel, fnv, numbered_labels
from helpers import ENVIRONMENT, textclf, topic_rows
from hypothesis import given, settings
from hypothesis import strategies as st

import textclf_cli
from textclf_cli import ModelError, import_fasttext
from textclf_cli.models.fasttext.losses import huffman_tree

LOSSES = ["softmax", "hs", "ova", "ns"]
TEXTS = [
    "the soup was good!",
    "Hotel hotel HOTEL café cafe\u0301",
    "中文 中文很好 привет мир مرحبا नमस्ते 😀",
    "a\tb\vc\fd\re\0f\ng  no\xa0break\x1cgoal",
    "__label__food soup __label__unseen __label goal",
    "x",
    "soup " * 1100 + "unseenword" * 120,
]
KINDS = {
    "plain": {},
    "words only": {"word_ngrams": 1, "minn": 0, "maxn": 0, "buckets": 0},
    "two labels": {"labels": numbered_labels(2), "word_ngrams": 4, "minn": 1, "maxn": 2},
    "more labels than dimensions": {"labels": numbered_labels(30), "dim": 23},
    "quantised": {"quantise": True},
    "pruned": {"quantise": True, "norms": True, "quantise_output": True, "kept": 40, "labels": numbered_labels(9)},
    "no bucket kept": {"quantise": True, "kept": 0},
    "output flag without quantisation": {"quantise_output": True},
    "version 11": {"version": 11},
    "another prefix": {"labels": {"soup!": 3, "was": 2}, "words": WORDS | {"__label__food": 1}},
}


def test_the_reference_hash_is_fnv_1a():
    assert (fnv(b""), fnv(b"a"), fnv(b"foobar")) == (0x811C9DC5, 0xE40C292C, 0xBF9CF968)


def test_a_huffman_tree_worked_on_paper():
    # 1 + 1 makes node 4, which goes before the label of count 2; their 4 goes before the label of count 4.
    assert huffman_tree([4, 2, 1, 1]).tolist() == [[3, 2], [4, 1], [5, 0]]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("loss", LOSSES)
def test_probabilities_are_the_references(loss, kind):
    tiny = TinyModel(loss, **KINDS[kind])
    import_fasttext(tiny.write()).save("m")
    texts = [*TEXTS, "soup </s> goal", "half \ud83d emoji", ""]
    expected = [tiny.probabilities(text) for text in texts]
    np.testing.assert_allclose(textclf_cli.load("m").probabilities(texts), expected, atol=4e-4)


@pytest.fixture(scope="module")
def pruned(tmp_path_factory):
    tiny = TinyModel("hs", **KINDS["pruned"], minn=1, word_ngrams=3)
    return tiny, import_fasttext(tiny.write(tmp_path_factory.mktemp("fasttext") / "tiny.ftz"))


PIECES = st.sampled_from([*WORDS, " ", " ", "\n", "\0", "__label__", "__label__l1", "<", ">"]) | st.text(max_size=4)


@settings(max_examples=40)
@given(st.lists(st.lists(PIECES).map("".join), min_size=1, max_size=3))
def test_any_text_gets_the_references_answer_in_any_batch(pruned, texts):
    tiny, model = pruned
    found = model.probabilities(texts)
    np.testing.assert_allclose(found, [tiny.probabilities(text) for text in texts], atol=1e-4)
    assert model.probabilities(texts[-1:]).tolist() == found[-1:].tolist()


def fasttext(*arguments):
    return subprocess.run(["fasttext", *map(str, arguments)], check=True, capture_output=True, text=True).stdout


@pytest.mark.skipif(not shutil.which("fasttext"), reason="needs the fasttext command")
@pytest.mark.parametrize("loss", LOSSES)
def test_probabilities_are_the_real_commands(loss):
    Path("train.txt").write_text("".join(f"__label__{row['label']} {row['text']} 中文\n" for row in topic_rows(200)))
    texts = TEXTS + [row["text"] for row in topic_rows(20, seed=1)]
    Path("texts.txt").write_text("".join(text.replace("\n", " ") + "\n" for text in texts), newline="\n")
    files = ["-input", "train.txt", "-output", "real", "-thread", 1]
    fasttext("supervised", *files, "-loss", loss, "-dim", 5, "-wordNgrams", 2, "-maxn", 3, "-bucket", 997, "-lr", 1)
    fasttext("quantize", *files, "-cutoff", 300, "-qnorm")
    for path in ("real.bin", "real.ftz", TinyModel(loss, **KINDS["pruned"]).write()):
        model = import_fasttext(path)
        lines = fasttext("predict-prob", path, "texts.txt", -1).splitlines()
        for line, ours in zip(lines, model.probabilities(texts), strict=True):
            printed = dict(zip(line.split()[::2], map(float, line.split()[1::2]), strict=True))
            assert ours == pytest.approx([printed.get(f"__label__{label}", 0) for label in model.labels], abs=1e-3)


def write_with_zero_buckets(tiny, buckets):
    """Writes a model that has no buckets as one that has, and returns its size. Their rows are a hole in the file."""
    rows = len(tiny.words)
    start = tiny.data.index(struct.pack("<2q", rows, tiny.dim))
    end = start + 16 + rows * tiny.dim * 4
    with open("large.bin", "wb") as file:
        file.write(tiny.data[:40] + struct.pack("<i", buckets) + tiny.data[44:start])
        file.write(struct.pack("<2q", rows + buckets, tiny.dim) + tiny.data[start + 16 : end])
        file.seek(buckets * tiny.dim * 4, os.SEEK_CUR)
        file.write(tiny.data[end:])
    return os.path.getsize("large.bin")


def test_a_large_matrix_is_streamed_and_folded():
    tiny = TinyModel(labels=numbered_labels(2), dim=100, **KINDS["words only"])
    size = write_with_zero_buckets(tiny, 200_000)
    tracemalloc.start()
    model = import_fasttext("large.bin")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < size / 5 and len(model.to_bytes()) < size / 50
    assert model.probabilities(["the soup"])[0] == pytest.approx(tiny.probabilities("the soup"), abs=1e-4)


# A child's peak memory starts at its parent's, so a small process starts the command.
PEAK_KILOBYTES = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-m", "textclf_cli", "import", sys.argv[1], "-o", "m"], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="other systems count mapped pages differently")
def test_a_large_matrix_that_cannot_be_folded_is_never_all_in_memory():
    def peak(path):
        return 1024 * int(subprocess.check_output([sys.executable, "-c", PEAK_KILOBYTES, path], env=ENVIRONMENT))

    tiny = TinyModel(labels=numbered_labels(30), dim=20, **KINDS["words only"])
    size = write_with_zero_buckets(tiny, 1_000_000)
    at_rest = peak(tiny.write())
    assert peak("large.bin") - at_rest < size / 2
    found = textclf_cli.load("m").probabilities(["the soup"])[0]
    assert found == pytest.approx(tiny.probabilities("the soup"), abs=1e-4)


@pytest.mark.parametrize("kind", ["plain", "pruned"])
def test_rows_on_disk_and_a_dictionary_read_in_parts_give_the_same_model(kind, monkeypatch):
    path = TinyModel(**KINDS[kind], words=WORDS | {"long" * 30: 1}).write()
    expected = import_fasttext(path).to_bytes()
    monkeypatch.setattr("textclf_cli.operations.import_fasttext.ROW_BYTES_IN_MEMORY", 0)
    monkeypatch.setattr("textclf_cli.models.fasttext.reader._DICTIONARY_BYTES_AT_ONCE", 25)
    assert import_fasttext(path).to_bytes() == expected


def test_a_compressed_file_gives_the_same_model():
    tiny = TinyModel()
    Path("tiny.bin.gz").write_bytes(gzip.compress(tiny.data))
    assert import_fasttext("tiny.bin.gz").to_bytes() == import_fasttext(tiny.write()).to_bytes()


def test_only_common_words_without_numbers_are_readable():
    secrets = {"rarename": 4, "4111-1111": 50, "pin1234": 50, b"caf\xe9": 50}
    tiny = TinyModel(words={"rarer": 5, "</s>": 99, "r2d2": 6, "usual": 7} | secrets)
    model = import_fasttext(tiny.write())
    assert model.words() == ["usual", "r2d2", "rarer"]
    assert not [word for word in (b"rarename", b"4111-", b"pin1234", b"tiny.bin") if word in model.to_bytes()]
    assert model.probabilities(["rarename pin1234"])[0] == pytest.approx(tiny.probabilities("rarename pin1234"), 1e-4)


def test_labels_lose_their_prefix_and_stay_distinct(caplog):
    names = ["__label__é", "__label__e\u0301", "__label__", b"__label__\xff", "other", "__label__Other"]
    model = import_fasttext(TinyModel(labels=dict.fromkeys(names, 1)).write())
    assert model.labels == ["é", "e\u0301#2", "__label__", "\\xff", "other", "Other"]
    assert len(caplog.messages) == 1 and model.header.label_case == "keep"


def patched(offset, layout, value, **options):
    data = bytearray(TinyModel(**options).data)
    struct.pack_into(layout, data, offset, value)
    return data


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "not a fastText model"),
        (b"__label__a some training text\n", "not a fastText model"),
        (TinyModel(model=2).data, "word vectors, not a classifier"),
        (TinyModel(version=13).data, "version 13"),
        (TinyModel(labels={}).data, "no labels"),
        (TinyModel(labels=numbered_labels(1)).data, "one label"),
        (TinyModel(maxn=10**6).data, "past the limits"),
        (TinyModel(labels={"a": 1, "b": -1}).data, "impossible counts"),
        (TinyModel().data + b"\0", "more follows"),
        (patched(8, "<i", 2**31 - 1), "shape of the input matrix"),
        (patched(32, "<i", 9), "never writes"),
        (patched(64, "<i", 2**31 - 1), "do not add up"),
        (patched(84, "<q", 2**62), "no room for the list of pruned buckets"),
        (patched(40, "<i", 50, quantise=True, kept=60), "pruned buckets is inconsistent"),
        (patched(-4, "<f", float("nan")), "not numbers"),
        (patched(-8, "<f", 1e30), "huge"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unfit_file_is_refused(data, message):
    Path("bad.bin").write_bytes(data)
    with pytest.raises(ModelError, match=f"^bad.bin: cannot import this file: .*{message}"):
        import_fasttext("bad.bin")


@pytest.mark.parametrize("kind", ["plain", "pruned"])
def test_a_file_cut_anywhere_is_refused(kind):
    data = TinyModel(**KINDS[kind]).data
    Path("cut.bin").write_bytes(data)
    for size in [*range(len(data) - 1, 700, -53), *range(700, 3, -1)]:
        os.truncate("cut.bin", size)
        with pytest.raises(ModelError, match="damaged or cut short"):
            import_fasttext("cut.bin")


def test_the_hint_is_a_command_that_works():
    tiny = TinyModel()
    path = tiny.write("-it's $mine.bin")
    hint = textclf("predict", f"--model={path}", status=65).stderr.partition("first: ")[2]
    summary = textclf(*shlex.split(hint)[1:]).record
    assert summary["labels"] == ["food", "sport", "travel"] and summary["bytes"] == os.path.getsize(summary["model"])
    answer = textclf("predict", "-m", summary["model"], "--top", 3, stdin=[{"text": "the\nsoup"}]).record
    found = {entry["label"]: entry["probability"] for entry in answer["top"]}
    assert found == pytest.approx(dict(zip(summary["labels"], tiny.probabilities("the soup"), strict=True)), abs=1e-4)


def test_a_pipe_gives_the_same_model_and_a_failure_leaves_it():
    tiny = TinyModel()
    textclf("import", "-", "--text", "body", "--label", "team", "-o", "m", stdin=tiny.data)
    assert "cut short" in textclf("import", "-", "-o", "m", stdin=tiny.data[:-1], status=65).stderr
    assert Path("m").read_bytes() == import_fasttext(tiny.write(), text="body", label="team").to_bytes()


def test_the_fasttext_file_is_never_replaced():
    tiny = TinyModel()
    textclf("import", tiny.write(), "-o", "tiny.bin", status=2)
    assert Path("tiny.bin").read_bytes() == tiny.data
