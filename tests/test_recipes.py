"""Runs each recipe of docs/recipes.md on files in the shape that its tool writes."""

import csv
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ENVIRONMENT, ROOT, TOPICS, parse, tagged_rows, topic_rows, with_textclf_on_the_path, write_jsonl

import textclf_cli

NAMES = sorted(TOPICS)
ROWS = topic_rows(60)
RECIPES = dict(re.findall(r"^## (.*)\n((?:(?!## ).*\n)*)", (ROOT / "docs/recipes.md").read_text(), re.MULTILINE))


def run(title):
    """Runs the recipe's commands, and returns what they wrote."""
    script = "".join(re.findall(r"```sh\n(.*?)```", RECIPES[title], re.DOTALL))
    env = ENVIRONMENT | with_textclf_on_the_path()
    done = subprocess.run(["bash", "-eo", "pipefail", "-c", script], capture_output=True, env=env)
    assert done.returncode == 0, done.stderr.decode()
    return parse(done.stdout)


def write_csv(path, rows):
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows(rows)


def learned(summary):
    assert summary["held_out"]["accuracy"] > 0.7
    return summary["labels"], summary["rows"], summary["multi_label"]


def test_every_recipe_has_a_test():
    assert re.findall(r'run\("(.*)"\)', Path(__file__).read_text()) == list(RECIPES)


def test_spreadsheet():
    rows = [{"Subject": "Help", "Body": row["text"], "Team": row["label"]} for row in ROWS]
    write_jsonl("rows.jsonl", [*rows, {"Subject": "Help", "Body": "not seen yet", "Team": None}])
    subprocess.run(
        [sys.executable, "-m", "textclf_cli", "convert", "rows.jsonl", "-o", "tickets.xlsx"], env=ENVIRONMENT
    )
    assert Path("tickets.xlsx").read_bytes().startswith(b"PK")
    (summary,) = run("A spreadsheet")
    assert learned(summary) == (NAMES, 60, False)
    with open("routed.csv", newline="", encoding="utf-8-sig") as file:
        assert [row["prediction"] for row in csv.DictReader(file)][:60] == [row["label"] for row in ROWS]


def test_hugging_face():
    parquet = pytest.importorskip("pyarrow.parquet")
    import pyarrow

    rows = [{"text": row["text"], "label": NAMES.index(row["label"])} for row in ROWS] + [{"text": "new", "label": -1}]
    features = {"text": {"dtype": "string", "_type": "Value"}, "label": {"names": NAMES, "_type": "ClassLabel"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    parquet.write_table(pyarrow.Table.from_pylist(rows, metadata=metadata), "train-00000-of-00001.parquet")
    write_jsonl("exported.jsonl", rows)
    assert list(map(learned, run("Hugging Face"))) == [(NAMES, 60, False), ([0, 1, 2], 60, False)]


def test_kaggle():
    def table(rows):
        flags = [[n, row["text"], *(int(name in row["label"]) for name in NAMES)] for n, row in enumerate(rows)]
        return [["id", "comment_text", "toxic", "threat", "insult"], *flags]

    write_csv("train.csv", table(tagged_rows(150)))
    write_csv("test.csv", [*table(tagged_rows(30, seed=1)), [30, "not scored", -1, -1, -1]])
    summary, report = run("Kaggle's one-hot layout")
    assert learned(summary) == (["insult", "threat", "toxic"], 150, True)
    assert (report["rows"], report["unlabelled"]) == (30, 1) and report["micro_f1"] > 0.8


def test_label_studio():
    def task(text, label, cancelled=False):
        result = [{"from_name": "topic", "type": "choices", "value": {"choices": [label]}}]
        return {"annotations": [{"result": result, "was_cancelled": cancelled}], "data": {"text": text}}

    tasks = [task(row["text"], row["label"]) for row in ROWS]
    tasks += [task("skipped", "wrong", cancelled=True), {"annotations": [], "data": {"text": "new"}}]
    Path("project.json").write_text(json.dumps(tasks))
    assert list(map(learned, run("Label Studio"))) == [(NAMES, 60, False)]
    with pytest.raises(textclf_cli.DataError, match=r"--unlabelled annotations\.0\.was_cancelled=true"):
        textclf_cli.train(tasks, text="data.text", label="annotations.0.result.0.value.choices.0")


def test_doccano():
    rows = [
        {"id": n, "text": row["text"], "label": [row["label"]] * (n < 45), "Comments": []} for n, row in enumerate(ROWS)
    ]
    write_jsonl("all.jsonl", rows)
    assert list(map(learned, run("doccano"))) == [(NAMES, 45, False)]


def test_prodigy():
    others = [{"text": "a doubt", "accept": ["wrong"], "answer": answer} for answer in ("reject", "ignore")]
    write_jsonl(
        "choices.jsonl", [{"text": row["text"], "accept": [row["label"]], "answer": "accept"} for row in ROWS] + others
    )
    answers = [{"text": row["text"], "answer": "accept" if row["label"] == "food" else "reject"} for row in ROWS]
    write_jsonl("questions.jsonl", [row | {"label": "FOOD"} for row in [*answers, others[1]]])
    assert list(map(learned, run("Prodigy"))) == [(NAMES, 60, True), (["accept", "reject"], 60, False)]


@pytest.mark.skipif(not shutil.which("jq"), reason="needs jq")
def test_two_levels():
    teams = {"food": "home", "sport": "away", "travel": "away"}
    write_csv(
        "topics.csv", [["text", "team", "topic"], *([row["text"], teams[row["label"]], row["label"]] for row in ROWS)]
    )
    assert list(map(learned, run("Labels with two levels"))) == [
        (["away/sport", "away/travel", "home/food"], 60, False)
    ]
    assert all(row["predicted_team"] == row["team"] for row in parse(Path("both.jsonl").read_bytes()))
