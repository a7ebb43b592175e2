"""`explain`: faithfulness for each architecture, speed beside `predict` and LIME, and a cnn's filters."""

import json
import random
import time
from statistics import mean

from common import TEXTCLF, heading, read, row, run, seconds
from lime.lime_text import LimeTextExplainer
from networks import SMALL_VDCNN
from speed import trained

import textclf_cli
from textclf_cli.text.tokenizer import WORDS

OPTIONS = {arch: [] for arch in ("linear", "nb", "maxent", "svm", "boe", "rnn", "cnn")}
OPTIONS["vdcnn"] = [*SMALL_VDCNN, "--max-length", 200, "--epochs", 6]
PLANTED = "zorblat"


def words(text):
    return WORDS.tokens([text])[0]


def confidence_drop(model, texts, chosen):
    """The mean fall in the predicted label's probability when every occurrence of three words is deleted."""
    shorter = [
        " ".join(word for word in words(text) if word not in three) for text, three in zip(texts, chosen, strict=True)
    ]
    before, after = model.probabilities(texts), model.probabilities(shorter)
    return mean(float(old.max() - new[old.argmax()]) for old, new in zip(before, after, strict=True))


def top_items(result):
    """The words of three items, some of which are pairs."""
    return words(" ".join([item["text"] for item in result["explanation"] if item["weight"] > 0][:3]))


def top_words(result):
    supporting = (word for item in result["explanation"] if item["weight"] > 0 for word in words(item["text"]))
    return list(dict.fromkeys(supporting))[:3]


def lime_words(model, text):
    explainer = LimeTextExplainer(split_expression=words, random_state=0)
    found = explainer.explain_instance(" ".join(words(text)), model.probabilities, top_labels=1, num_features=100)
    return [word for word, weight in found.as_list(found.top_labels[0]) if weight > 0][:3]


def planted_first(work, arch, train, test):
    """A nonsense word in half the rows of one label: its place in --global, and how often a record lists it first."""
    chance, label = random.Random(0), train[0]["label"]

    def plant(records):
        for record in records:
            parts = record["text"].split()
            if record["label"] == label and chance.random() < 0.5:
                parts.insert(chance.randrange(min(len(parts), 12) + 1), PLANTED)
            yield json.dumps(record | {"text": " ".join(parts)}).encode() + b"\n"

    model, rows = work.folder / "planted.tclf", b"".join(plant(test))
    briefly = ["--epochs", 3] * (arch in ("rnn", "cnn", "vdcnn"))
    run(
        TEXTCLF,
        "train",
        "-q",
        "-j",
        1,
        "--arch",
        arch,
        *OPTIONS[arch],
        *briefly,
        "-o",
        model,
        stdin=b"".join(plant(train)),
    )
    reports = map(json.loads, run(TEXTCLF, "explain", "-m", model, "--global", "-j", 1, stdin=rows).splitlines())
    listed = [item["text"] for report in reports if report["label"] == label for item in report["items"]]
    holders = [record for record in map(json.loads, rows.splitlines()) if PLANTED in record["text"]]
    results = textclf_cli.explanations(textclf_cli.load(model), holders)
    return listed.index(PLANTED) + 1, f"{mean(PLANTED in result['explanation'][0]['text'] for result in results):.0%}"


def quality(work):
    train, test = read(work.plain("mr", "train")), read(work.plain("mr", "test"))[:200]
    columns = (
        "Largest gap",
        "Top 3 items",
        "Top 3 words",
        "Random 3",
        "Planted: global rank",
        "Planted: first in its records",
    )
    heading("Explanations of 200 rows of mr", "`--arch`", *columns)
    texts, chance = [record["text"] for record in test], random.Random(0)
    at_random = [chance.sample(sorted(set(words(text))), min(3, len(set(words(text))))) for text in texts]
    for arch, options in OPTIONS.items():
        path = work.folder / f"mr.{arch}.tclf"
        run(TEXTCLF, "train", "-q", "-j", 1, work.plain("mr", "train"), "--arch", arch, *options, "-o", path)
        model = textclf_cli.load(path)
        results = textclf_cli.explanations(model, texts, items=0)
        gaps = [
            (abs(r["base"] + sum(i["weight"] for i in r["explanation"]) - r["margin"]), r["margin"]) for r in results
        ]
        exact = results[0]["method"] == "exact"
        gap = f"{max(gaps)[0]:.0e}" if exact else f"{max(gap / margin for gap, margin in gaps):.1%}"
        drops = (
            f"{confidence_drop(model, texts, chosen):.3f}"
            for chosen in (list(map(top_items, results)), list(map(top_words, results)), at_random)
        )
        row(arch, gap, *drops, *planted_first(work, arch, train, test))
        if arch == "linear":
            row(
                "linear, by LIME",
                "",
                "",
                f"{confidence_drop(model, texts, [lime_words(model, t) for t in texts]):.3f}",
                "",
                "",
                "",
            )

    analysis = json.loads(
        run(TEXTCLF, "explain", "-m", work.folder / "mr.cnn.tclf", "--filters", work.plain("mr", "test"))
    )
    heading("The cnn's filters on mr, at a purity of 0.75", "Under their threshold", "Accuracy", "With them zeroed")
    row(*(f"{analysis[name]:.1%}" for name in ("under_threshold", "accuracy", "accuracy_zeroed")))


def speed(work):
    (path, _), rows = trained(work, "ag_news"), work.spliced("ag_news", "test", 200_000)
    explaining, predicting = seconds(
        [[TEXTCLF, job, "-m", path, rows] for job in ("explain", "predict")], one_core=True
    )
    model, started = textclf_cli.load(path), time.perf_counter()
    for record in read(work.plain("ag_news", "test"))[:20]:
        LimeTextExplainer().explain_instance(record["text"], model.probabilities, top_labels=1)
    heading("`explain` with the linear model, one core, 200,000 AG-News-like rows", "Tool", "Rows a second")
    rates = {
        "explain": 200_000 / explaining,
        "predict": 200_000 / predicting,
        "LIME, on the same model": 20 / (time.perf_counter() - started),
    }
    for tool, rate in rates.items():
        row(tool, f"{rate:,.0f}")
