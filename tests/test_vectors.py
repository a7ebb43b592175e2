import gzip
import struct
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import TOPICS, on_terminal, textclf, topic_rows, write_vectors

import textclf_cli
from textclf_cli.text.vector_files import read_vectors

GLOVE = "the 1 -2.5\ncafé 0.5 1e-1\n"
ROWS = [(b"the ", struct.pack("<2f", 1, -2.5)), ("café ".encode(), struct.pack("<2f", 0.5, 0.1))]
BINARY = b"2 2\n" + b"".join(word + row + b"\n" for word, row in ROWS)


@pytest.mark.parametrize(
    "data",
    [
        GLOVE.encode(),
        ("\ufeff\n2 2\n" + GLOVE + "\n").replace("\n", " \r\n").encode(),
        GLOVE.replace(" ", "\t").encode(),
        BINARY,
        b"2 2\n" + b"".join(map(b"".join, ROWS)),
        gzip.compress(BINARY),
    ],
    ids=["glove", "vec", "tabs", "binary", "binary-without-newlines", "gzip"],
)
def test_formats(data):
    Path("v").write_bytes(data)
    words, values = read_vectors("v")
    assert words == ["the", "café"] and read_vectors("v", 1).words == ["the"]
    np.testing.assert_allclose(values, [[1, -2.5], [0.5, 0.1]])


@pytest.mark.parametrize(
    "data",
    [b"", b'{"text": "a b"}\n', BINARY[:-4], b"3 2\n" + GLOVE.encode(), b"a 1 2\nb 1\n", b"a 1 nan\n", b"9 99999\n"],
)
def test_damaged_files_are_refused(data):
    Path("v").write_bytes(data)
    with pytest.raises(textclf_cli.DataError, match=r"^v: "):
        read_vectors("v")


def test_skip_gram_puts_a_topics_words_together():
    rows = [*topic_rows(3000), {"text": "rare <unk> " * 4 + "<unk> " * 9}]
    options = ["vectors", "train", "--dim", 12, "--subsample", 0, "-j", 1]
    for name in ("v.vec", "v.bin"):
        textclf(*options, "-o", name, stdin=rows)
    text, binary = read_vectors("v.vec"), read_vectors("v.bin")
    assert Path("v.vec").read_text().startswith("36 12\n") and text.words == binary.words
    np.testing.assert_allclose(text.values, binary.values, rtol=1e-4)
    for record in textclf("vectors", "nearest", "--vectors", "v.vec", "soup", "VISA", "--top", 7).records:
        assert {record["word"].lower(), *(near["word"] for near in record["nearest"])} in map(set, TOPICS.values())
    assert "--min-count" in textclf(*options, stdin=rows[:1], status=65).stderr


def test_nearest_and_plot_on_a_case_worked_by_hand():
    Path("v").write_text("east 2 0\nnorth 0 1\n<b>& 3 4\n")
    assert textclf("vectors", "nearest", "--vectors", "v", "east").record["nearest"] == [
        {"word": "<b>&", "similarity": 0.6},
        {"word": "north", "similarity": 0},
    ]
    plot = ["vectors", "plot", "--vectors", "v", "east", "north", "<b>&"]
    east, north, _ = textclf(*plot).records
    assert np.hypot(east["x"] - north["x"], east["y"] - north["y"]) == pytest.approx(2**0.5, abs=1e-3)
    textclf(*plot, "-o", "p.svg")
    assert "".join(ElementTree.parse("p.svg").getroot().itertext()).split() == plot[-3:]
    assert all(word in on_terminal(*plot) for word in ("east", "<b>&"))
    assert "west" in textclf(*plot, "west", status=65).stderr


def test_a_models_vectors(model):
    write_vectors("v")
    trained = textclf_cli.train([row for row in topic_rows(200) if "visa" not in row["text"]], arch="boe", vectors="v")
    trained.save("m")
    assert {
        near["word"] for near in textclf("vectors", "nearest", "-m", "m", "hotel", "--top", 7).record["nearest"]
    } == (set(TOPICS["travel"]) - {"hotel"})
    rows = [{"text": text} for text in ("soup", "goal", "soup goal", "")]
    soup, goal, both, empty = np.array(textclf("vectors", "embed", "-m", "m", stdin=rows).column("vector"))
    np.testing.assert_allclose(both, (soup + goal) / 2, atol=1e-4)
    assert soup.any() and not empty.any()
    assert "no vectors" in textclf("vectors", "embed", "-m", model, status=2).stderr
