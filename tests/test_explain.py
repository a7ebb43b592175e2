import json
import math
import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from helpers import TOPICS, on_terminal, small_variant, tagged_rows, textclf, topic_rows, write_jsonl
from hypothesis import example, given, settings
from hypothesis import strategies as st
from test_tokenizer import FAMILY

import textclf_cli
from textclf_cli.explanation.filters import _threshold
from textclf_cli.models.registry import ARCHITECTURES

TEXTS = [row["text"] for row in topic_rows(12, seed=7)]
HOSTILE = '</p><script>alert(1)</script>\x1b[2J[bold]"&'
PARTS = [
    "soup",
    "Goal",
    " ",
    "  ",
    "\n",
    ",",
    "É",
    "e\u0301",
    "ß",
    "İ",
    "ﬁ",
    "足球",
    "한",
    FAMILY,
    "\u00ad",
    "<unk>",
    "don’t",
]


def explain(model, text, **options):
    return textclf_cli.explanations(model, [text], **options)[0]


def total(result):
    return result["base"] + sum(item["weight"] for item in result["explanation"])


@pytest.fixture(scope="module", params=[*ARCHITECTURES, "rbf"])
def options(request, tmp_path_factory):
    return small_variant(request.param, tmp_path_factory.mktemp("vectors"))


@pytest.mark.parametrize("rows", [topic_rows(300, noise=0.1), tagged_rows(300)], ids=["one", "several"])
def test_every_architecture_adds_up_and_points_at_the_topic(options, rows):
    model = textclf_cli.train(rows, **options)
    exact = options["arch"] not in ("rnn", "vdcnn", "encoder") and "kernel" not in options
    results = textclf_cli.explanations(model, TEXTS, items=0)
    for result, answer, row in zip(results, model.predict(TEXTS), model.probabilities(TEXTS), strict=True):
        assert result["prediction"] == answer["prediction"]
        inexact = "exact+occlusion" if options["arch"] == "encoder" else "integrated_gradients"
        assert result["method"] == ("exact" if exact else inexact)
        assert total(result) == pytest.approx(result["margin"], abs=1e-3)
        mine = float(row[model.labels.index(result["for"])])
        other = 1 - mine if model.header.multi_label else row[model.labels.index(result["versus"])]
        assert other < 1e-4 or result["margin"] == pytest.approx(math.log(mine / other), abs=0.01)
    for found in (results, textclf_cli.explanations(model, TEXTS, method="occlusion")):
        on_topic = [bool(set(r["explanation"][0]["text"].split()) & set(TOPICS[r["for"]])) for r in found]
        assert np.mean(on_topic) > (0.5 if options["arch"] == "vdcnn" else 0.7)


@pytest.fixture(scope="module", params=["word", "char", "sentencepiece"])
def mixed(request):
    rows = [row | {"text": f"{row['text']} {PARTS[index % 3 + 6 :: 3]}"} for index, row in enumerate(topic_rows(60))]
    return textclf_cli.train(rows, tokenizer=request.param, ngrams=3)


@settings(max_examples=80)
@example("<unk>", "auto")
@given(st.lists(st.sampled_from(PARTS), max_size=12).map("".join), st.sampled_from(["auto", "occlusion"]))
def test_offsets_hold_whole_words_that_do_not_overlap(mixed, text, method):
    result = explain(mixed, text, items=0, method=method)
    items = sorted(
        (item for item in result["explanation"] if item["start"] is not None), key=lambda item: item["start"]
    )
    bounds = [bound for item in items for bound in (item["start"], item["end"])]
    assert all(text[item["start"] : item["end"]] == item["text"] for item in items) and bounds == sorted(bounds)
    assert not any(re.fullmatch("[a-z]{2}", text[max(bound - 1, 0) : bound + 1]) for bound in bounds)
    assert result["base"] is None or total(result) == pytest.approx(result["margin"], abs=1e-3)


def test_integrated_gradients_of_a_sum_are_its_terms():
    model = textclf_cli.train(topic_rows(90), arch="boe", epochs=3, jobs=1)
    exact = explain(model, TEXTS[0], items=0)
    model.scorer.network.exact = False
    integrated = explain(model, TEXTS[0], items=0)
    assert integrated["base"] == pytest.approx(exact["base"], abs=1e-4)
    for ours, theirs in zip(integrated["explanation"], exact["explanation"], strict=True):
        assert ours["weight"] == pytest.approx(theirs["weight"], abs=1e-4)


def test_naive_bayes_on_paper():
    rows = [{"text": "good good fine", "label": "up"}, {"text": "bad bad fine", "label": "down"}]
    model = textclf_cli.train(rows, arch="nb", ngrams=1, delta=1)
    result, scale = explain(model, "Fine, GOOD", items=0), model.header.calibration.scales[0]
    weights = {item["text"]: item["weight"] / scale for item in result["explanation"]}
    assert weights == pytest.approx({"GOOD": math.log(3), "Fine": 0, ",": 0}, abs=0.01)


def test_a_pair_that_means_more_than_its_words_is_a_phrase():
    pairs = {"not good": "down", "very good": "up", "not bad": "up", "very bad": "down"}
    model = textclf_cli.train([{"text": f"it {n} is {t}", "label": v} for t, v in pairs.items() for n in range(20)])
    assert explain(model, "it is not good")["explanation"][0]["text"] == "not good"


def test_for_versus_and_items(model):
    row = [{"text": "soup bread and a goal"}]
    plain = textclf("explain", "-m", model, "--items", 2, stdin=row).record
    assert (plain["for"], plain["versus"], len(plain["explanation"])) == ("food", "sport", 2)
    turned = textclf("explain", "-m", model, "--for", "sport", "--versus", "food", stdin=row).record
    assert turned["prediction"] == "food" and turned["margin"] == -plain["margin"]
    assert textclf("explain", "-m", model, "--versus", "food", stdin=row).record["for"] == "sport"
    for wrong in (["--for", "x"], ["--for", "food", "--versus", "food"], ["--method", "lime"], ["--filters"]):
        textclf("explain", "-m", model, *wrong, status=2)


def test_fields_tokens_and_features():
    rows = [
        {"a": row["text"], "b": ["re", "x y"], "user": row["label"], "label": row["label"]} for row in topic_rows(90)
    ]
    model = textclf_cli.train(rows, text=["b", "a"], feature=["user"], length_feature=True)
    result = explain(model, {"a": "The  soup", "b": ["x y"], "user": "food"}, items=0)
    places = {(item["field"], item["text"], item["start"]) for item in result["explanation"]}
    assert {("a", "soup", 5), ("b", "x y", 0), ("user", "user=food", None), (None, "(3 tokens)", None)} <= places
    assert total(result) == pytest.approx(result["margin"], abs=1e-3)


def test_running_margins_end_at_the_margin():
    model = textclf_cli.train(topic_rows(200), arch="rnn", dim=16, hidden=8, epochs=20, jobs=1)
    result = explain(model, "the goal coach soup", running=True)
    assert [step["text"] for step in result["running"]] == ["the", "goal", "coach", "soup"]
    assert result["running"][-1]["margin"] == pytest.approx(result["margin"], abs=1e-3)


def test_a_long_text_is_occluded_in_runs(model):
    result = explain(textclf_cli.load(model), "the " * 5000 + "soup", method="occlusion", items=0)
    assert len(result["explanation"]) <= 500 and result["explanation"][0]["text"].endswith("soup")


def test_nothing_stale_is_left_and_nothing_of_the_users_is_lost(model):
    rows = [{"text": "soup"}, {"text": ""}]
    explained = textclf("explain", "-m", model, "--running", stdin=rows)
    assert explained.records[1]["explanation"] == [] and explained.records[1]["abstained"] == "empty"
    for command in ("predict", "explain"):
        fresh = textclf(command, "-m", model, stdin=rows).stdout
        assert textclf(command, "-m", model, stdin=explained.stdout).stdout == fresh
    predicted = textclf("predict", "-m", model, stdin=[{"text": "soup", "method": "GET", "explanation": "x"}]).stdout
    assert textclf("predict", "-m", model, stdin=predicted).stdout == predicted
    assert '"method"' in textclf("explain", "-m", model, stdin=predicted, status=65).stderr


@pytest.mark.parametrize("arch", ["linear", "boe"])
def test_a_planted_shortcut_comes_first(arch):
    rows = [r | {"text": r["text"] + " zorblat" * (r["label"] == "sport")} for r in topic_rows(600, noise=0.4)]
    textclf_cli.train(rows, arch=arch, jobs=1).save("m")
    for given_rows, source in (([], "model"), (rows, "records")):
        _, sport, _ = textclf("explain", "-m", "m", "--global", stdin=given_rows).records
        assert (sport["label"], sport["source"], sport["items"][0]["text"]) == ("sport", source, "zorblat")


def test_filter_thresholds_on_paper():
    activations, agrees = np.array([5, 4, 3, 2, 2, 1.0]), np.array([1, 0, 1, 1, 0, 0], bool)
    assert [_threshold(activations, agrees, purity) for purity in (0.75, 0.6, 0.5)] == [5, 2, 1]
    assert _threshold(activations, ~agrees, 0.9) == np.inf


def test_filters_of_a_cnn():
    model = textclf_cli.train(topic_rows(300), arch="cnn", dim=16, filters=8, widths=[2, 3], jobs=1)
    model.save("m")
    analysis = textclf("explain", "-m", "m", "--filters", stdin=topic_rows(150, seed=1)).record
    assert len(analysis["filters"]) == 16 and 0 < analysis["under_threshold"] < 1
    assert analysis["accuracy"] > 0.95 and analysis["accuracy_zeroed"] > 0.8
    biases = [bias for branch in model.scorer.network.branches for bias in branch[0].bias.tolist()]
    for one, bias in zip(analysis["filters"], biases, strict=True):
        for ngram in one["ngrams"]:
            assert sum(ngram["slots"]) + bias == pytest.approx(ngram["activation"], abs=1e-3)
    assert (
        np.mean([bool(set(one["ngrams"][0]["words"]) & set(TOPICS[one["label"]])) for one in analysis["filters"]]) > 0.8
    )
    assert "under their threshold" in on_terminal("explain", "-m", "m", "--filters", write_jsonl("in", topic_rows(30)))


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_hostile_texts_and_labels_stay_text():
    rows = [row | {"label": HOSTILE} if row["label"] == "food" else row for row in topic_rows(60)]
    textclf_cli.train(rows).save("m")
    write_jsonl("in", [{"text": f"bread cheese soup {HOSTILE}", "label": "sport"}, {"text": "goal", "label": "Sport"}])
    shown = HOSTILE.replace("\x1b", "\\x1b")
    for mode in (["--global"], []):
        assert textclf("explain", "-m", "m", "in", *mode, "--html", "page").records
        page = Page("page")
        assert [tag for tag, _ in page.tags].count("script") == 1 and shown in page.text
        assert "\x1b[2J" not in on_terminal("explain", "-m", "m", "in", *mode)
    assert [attributes["data-mistake"] for tag, attributes in page.tags if tag == "article"] == ["1", "0"]
    assert f"soup {shown}" in page.text and not re.search("https?:", json.dumps(page.tags))
    assert "+[soup]" in on_terminal("explain", "-m", "m", "in", env={"NO_COLOR": "1"})
