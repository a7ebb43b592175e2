"""`train --like` and `--id`, and the gate between an old model and a new one."""

from pathlib import Path
from xml.etree import ElementTree

import pytest
from helpers import jsonl, on_terminal, textclf, topic_rows, write_jsonl, write_vectors
from scipy import stats
from test_explain import HOSTILE, Page

import textclf_cli


def test_like_reuses_the_options_and_names_changed_labels():
    rows = [{"body": row["text"], "team": row["label"]} for row in topic_rows(90)]
    options = [
        "--arch",
        "maxent",
        "--ngrams",
        1,
        "--cost",
        3,
        "--text",
        "body",
        "--label",
        "team",
        "--keep-case",
        "--seed",
        4,
    ]
    textclf("train", *options, "-o", "old", stdin=rows)
    textclf("train", "--like", "old", "-o", "same", stdin=rows)
    assert Path("same").read_bytes() == Path("old").read_bytes()
    changed = [*(row for row in rows if row["team"] != "food"), {"body": "tax", "team": "money"}]
    summary = textclf("train", "--like", "old", "--ngrams", 3, "-o", "old", stdin=changed).record
    assert [summary[f"{kind}_labels"] for kind in ("new", "gone", "thin")] == [["money"], ["food"], ["money"]]
    assert textclf("inspect", "old").record["training"]["options"] == {"cost": 3, "ngrams": 3}


def test_like_asks_again_for_a_file():
    write_vectors("v")
    old = textclf_cli.train(topic_rows(30), arch="boe", vectors="v", epochs=1)
    with pytest.raises(textclf_cli.UsageError, match="--vectors"):
        textclf_cli.train(topic_rows(30), like=old)


def test_the_last_record_of_an_id_wins_and_its_copies_follow():
    rows = [row | {"id": n} for n, row in enumerate(topic_rows(60))]
    corrections = [rows[0] | {"id": "0", "label": "fixed"}, rows[1] | {"text": "new words"}, rows[2] | {"label": None}]
    copies = textclf("augment", "--swap", 1, "--copies", 2, stdin=rows).stdout
    summary = textclf("train", "--id", "id", "-o", "m", stdin=copies + jsonl(corrections)).record
    assert (summary["superseded"], summary["unlabelled"]) == (3 + 2, 1 + 2)
    counts = dict(zip(summary["labels"], textclf("inspect", "m").record["profile"]["label_rows"], strict=True))
    assert counts == {"fixed": 3, "food": 57, "sport": 58, "travel": 57}


@pytest.fixture
def models():
    """Forty labels, of which the new model has lost one and gained another."""
    rows = [{"text": f"word{n % 40} {n}", "label": HOSTILE if n % 40 == 7 else n % 40} for n in range(800)]
    textclf_cli.train([row for row in rows if row["label"] != 3]).save("old")
    textclf_cli.train([row for row in rows if row["label"] != HOSTILE]).save("new")
    return write_jsonl("gold", rows)


def test_one_destroyed_label_fails_the_gate_though_accuracy_stays(models):
    result = textclf("eval", "-m", "new", "--against", "old", models, "--junit", "x", "--html", "page", status=1)
    against = result.record["against"]
    assert (against["change"], against["worse"], against["lost"], against["gained"]) == (0, False, 20, 20)
    assert against["p_value"] == pytest.approx(stats.binomtest(20, 40, alternative="less").pvalue, abs=1e-3)
    assert [(test["label"], test["worse"]) for test in against["labels"]] == [(HOSTILE, True), (3, False)]
    assert [(flip["line"], flip["fixed"]) for flip in against["flipped"][:2]] == [(4, True), (8, False)]
    cases = {case.get("name"): len(case) for case in ElementTree.parse("x").iter("testcase")}
    assert cases == {"no drop overall": 0, "no drop in any label": 1, "abstention is kept": 0}
    tags = [tag for tag, _ in Page("page").tags]
    assert (tags.count("script"), tags.count("svg")) == (1, 2)
    textclf("eval", "-m", "new", "--against", "old", models, "--allow-drop")
    assert "20 rows fixed" in " ".join(on_terminal("eval", "-m", "new", "--against", "old", models).split())


def test_a_model_passes_against_itself(tagger):
    assert textclf("eval", "-m", tagger, "--against", tagger, stdin=topic_rows(30)).record["against"]["flipped"] == []
