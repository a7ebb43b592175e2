"""What `predict`, `eval` and `explain` do with a numeric model."""

import random
from pathlib import Path

import numpy as np
import pytest
from helpers import FILLER, on_terminal, textclf, write_jsonl
from scipy.stats import spearmanr
from sklearn.metrics import mean_absolute_error, root_mean_squared_error

import textclf_cli
from textclf_cli.errors import DataError, GateError, UsageError

WORDS = ["awful", "poor", "fair", "good", "superb"]


def rated_rows(count, seed=0, noise=0.2):
    chance, rows = random.Random(seed), []
    for index in range(count):
        stars = chance.randrange(5) if chance.random() < noise else index % 5
        words = [WORDS[index % 5], *chance.choices(FILLER, k=6)]
        rows.append({"text": " ".join(chance.sample(words, 7)), "label": stars + 1, "shop": "ab"[index % 2]})
    return rows


def rater_of(rows, **options):
    return textclf_cli.train(rows, numeric=True, **options)


GOLD = rated_rows(100, seed=1)


@pytest.fixture(scope="module")
def rater():
    return rater_of(rated_rows(300))


def test_the_prediction_is_the_expectation(rater):
    answers = textclf_cli.predict(rater, [*GOLD, {"text": ""}])
    expected = rater.probabilities(GOLD) @ np.array(rater.labels)
    assert [answer["prediction"] for answer in answers] == [*(pytest.approx(one, abs=1e-5) for one in expected), None]
    assert textclf_cli.predict(rater, answers) == answers  # it knows its own fields
    assert textclf_cli.predict(rater, [*GOLD, {"text": ""}], min_score=3.3) == [
        a for a in answers[:-1] if a["prediction"] >= 3.3
    ]


def test_a_threshold_on_another_scale_is_refused(rater):
    with pytest.raises(UsageError, match="no record can pass --min-score 70: the model predicts from 1 to 5"):
        textclf_cli.predict(rater, GOLD, min_score=70)


@pytest.mark.parametrize(
    "call",
    [
        *(
            lambda m, o=o: textclf_cli.predict(m, [], **o)
            for o in ({"top": 1}, {"keep": 5}, {"score": 5}, {"min_confidence": 0.5})
        ),
        *(lambda m, o=o: textclf_cli.explain(m, [], **o) for o in ({"label_for": "5"}, {"versus": "5"}, {"top": 1})),
        *(lambda m, o=o: textclf_cli.evaluate(m, GOLD, **o) for o in ({"none_label": 0}, {"min": {"accuracy": 0.5}})),
        lambda m: textclf_cli.predict(m, [], fallback=m),
        lambda m: m.predict(["good"], top=1),
    ],
)
def test_what_needs_labels_says_so(rater, call):
    with pytest.raises(UsageError, match=r"does not apply to (a )?numeric"):
        call(rater)


def test_errors_agree_with_scikit_learn_and_scipy(rater):
    truth, predicted = [row["label"] for row in GOLD], [answer["prediction"] for answer in rater.predict(GOLD)]
    report = textclf_cli.evaluate(rater, GOLD, by="shop", max={"each.rmse": 2}, min={"spearman": -0.5})
    assert report["mae"] == pytest.approx(mean_absolute_error(truth, predicted))
    assert report["rmse"] == pytest.approx(root_mean_squared_error(truth, predicted))
    assert report["spearman"] == pytest.approx(spearmanr(truth, predicted).statistic)
    assert report["groups"][1]["mae"] == pytest.approx(mean_absolute_error(truth[1::2], predicted[1::2]))
    as_from_csv = textclf_cli.predict(rater, [row | {"label": str(row["label"])} for row in GOLD])
    assert textclf_cli.evaluate(None, as_from_csv, by="shop") == report | {"in_training": None}


def test_an_abstention_counts_as_the_mean_prediction():
    rows = [{"label": gold, "prediction": guess} for gold, guess in [(1, 1.5), (3, 2.5), (7, None)]]
    report = textclf_cli.evaluate(None, rows)
    assert (report["mae"], report["abstained"]) == (2, 1)  # (0.5 + 0.5 + 5) / 3
    with pytest.raises(DataError, match='"five" is not a number'):
        textclf_cli.evaluate(None, [*rows, {"label": "five", "prediction": 4.5}])


def test_a_classifiers_numbers_are_labels_unless_asked():
    rows = [{"label": 0.5, "prediction": 0.5}, {"label": 1, "prediction": 2}]
    assert textclf_cli.evaluate(None, rows)["accuracy"] == textclf_cli.evaluate(None, rows, numeric=True)["mae"] == 0.5


def test_against_an_old_model(rater):
    weak = rater_of(rated_rows(100, seed=2, noise=0.9))
    for new, old in (rater, weak), (rater, rater):
        assert not textclf_cli.evaluate(new, GOLD, against=old)["against"]["worse"]
    with pytest.raises(GateError, match="mae went from"):
        textclf_cli.evaluate(weak, GOLD, against=rater)
    classifier = rater.with_header(numeric=False)
    with pytest.raises(UsageError, match="--numeric"):
        textclf_cli.evaluate([rater, classifier], GOLD)
    changes = textclf_cli.evaluate([rater, classifier], GOLD, numeric=True)["models"][1]["changes"]
    assert [change["metric"] for change in changes] == ["mae", "rmse", "spearman"]


@pytest.mark.parametrize("options", [{}, {"arch": "nb"}, {"feature": "shop"}])
def test_explanations_add_up_to_the_number(options):
    texts = [{"text": text, "shop": "a"} for text in ("the superb new", "really awful today", "good and poor zzz")]
    results = textclf_cli.explain(rater_of(rated_rows(300), **options), texts, items=0, running=True)
    for result in results:
        total = result["base"] + sum(item["weight"] for item in result["explanation"])
        assert total == pytest.approx(result["prediction"], abs=1e-4) == result["running"][-1]["margin"]
        assert result["base"] == pytest.approx(3, abs=0.5)  # so the words account for the rest
    strongest = [result["explanation"][0] for result in results]
    assert "superb" in strongest[0]["text"] and strongest[0]["weight"] > 0.5
    assert "awful" in strongest[1]["text"] and strongest[1]["weight"] < -0.5


@pytest.mark.parametrize("records", [GOLD, []])
def test_what_raises_and_lowers_the_number_overall(rater, records):
    reports = textclf_cli.explain(rater, records, overall=True)
    assert {report["label"]: report["items"][0]["text"] for report in reports} == {"higher": "superb", "lower": "awful"}


def test_on_a_terminal_and_on_a_page(rater):
    rater.save("m")
    shown = on_terminal("eval", "-m", "m", "--against", "m", "--by", "shop", "--html", "page", write_jsonl("in", GOLD))
    assert "RMSE went from" in shown and "Spearman" in Path("page").read_text()
    textclf(
        "explain", "-m", "m", "--html", "page", stdin=[{"text": "superb", "label": 1}, {"text": "superb", "label": 5}]
    )
    assert Path("page").read_text().count("should be") == 1 and "from a base of" in Path("page").read_text()
