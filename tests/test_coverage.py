"""Texts that a model knows only in part. test_architectures.py has the cases that every architecture must pass."""

import random

import numpy as np
import pytest
from helpers import FILLER, tagged_rows, textclf, topic_rows
from hypothesis import given
from hypothesis import strategies as st

import textclf_cli
from textclf_cli.data.inputs import Inputs
from textclf_cli.data.labelled_rows import Task
from textclf_cli.explanation.explainer import Explainer
from textclf_cli.io.batch import ObjectBatch
from textclf_cli.models.coverage import Coverage, WordCounts
from textclf_cli.models.scripts import ScriptCoverage
from textclf_cli.text.tokenizer import WORDS
from textclf_cli.text.tokens_kernel import word_flags

FOREIGN = "где моя посылка жду уже неделю"
THREE_LABELS = Task(WORDS, 3, multi_label=False)


@pytest.fixture(scope="module")
def loaded(model):
    return textclf_cli.load(model)


def predictions(model, texts):
    return [answer["prediction"] for answer in model.predict(texts)]


def test_words_have_a_letter_or_an_emoji():
    words, others = (
        ["a", "mp3", "2nd", "жду", "中", "한", "👍🏽", "🇩🇪"],
        ["12", "٣٤", "४", "?", "。", "_", "$", "<unk>"],
    )
    assert word_flags(WORDS.scanner([" ".join(words + others)])).tolist() == [True] * 8 + [False] * 8


@pytest.mark.parametrize(
    ("symbols", "trust", "known"),
    [
        ("never", [1, 0.5, 0, 1], [2, 2, 0, 0]),
        ("alone", [1, 0.5, 0, 1], [2, 2, 0, 2]),
        ("always", [1, 20 / 27, 0.5, 1], [2, 2, 2, 2]),
    ],
)
def test_trust_worked_on_paper(symbols, trust, known):
    """An unknown word weighs half, so one known word of three is a share of 1/2; with the symbols, of 2/3."""
    counts = WordCounts(words=np.array([2, 3, 2, 0]), known=np.array([2, 1, 0, 0]))
    discount = Coverage(symbols, 0.5).discount(THREE_LABELS, np.full(4, 2), counts, blank=None)
    assert discount.trust == pytest.approx(trust) and discount.known.tolist() == known


@given(st.text(st.sampled_from("aZ7_?' ж中。٣👍\u0301@[`{"), max_size=12))
def test_the_linear_scorer_finds_the_same_words(loaded, text):
    def counted(text):
        scoring = loaded.scorer.scoring(Inputs([text]))
        scoring.scores(3)
        return scoring.words["all"]

    flags = word_flags(WORDS.scanner([text]))
    words = {token for token, is_word in zip(WORDS.tokens([text])[0], flags, strict=True) if is_word}
    assert counted("unseenword " + text) == len(words) + 1
    assert bool(counted(text)) == bool(words)  # where every token is known, the count may stop at one


def test_an_encoder_knows_the_words_of_its_scripts():
    texts = ["soup 1", "soup жду", "жду 1 👍", "👍", "1 ?"]
    discount = ScriptCoverage("never", 1, ("LATIN",)).discount_texts(THREE_LABELS, texts, np.ones(5), blank=None)
    assert discount.trust.tolist() == [1, 0.5, 0, 1, 1] and discount.known.tolist() == [1, 1, 0, 1, 0]


def test_one_known_word_in_a_foreign_text_is_not_trusted(model):
    texts = [{"text": text} for text in ("visa", f"{FOREIGN} visa", f"{FOREIGN} 1?")]
    alone, among, without = textclf("predict", "-m", model, stdin=texts).records
    assert alone["confidence"] > 0.9 > 0.5 > among["confidence"] and without["abstained"] == "unknown"


def test_unknown_words_add_no_label_to_a_multi_label_answer(tagger):
    loaded = textclf_cli.load(tagger)
    assert predictions(loaded, ["soup and bread", f"{FOREIGN} the"]) == [["food"], []]
    alone, among = loaded.probabilities(["soup", f"{FOREIGN} soup"])[:, 0]
    assert alone > 0.9 > among


@pytest.mark.parametrize("rows", [topic_rows(300), tagged_rows(300)], ids=["one label", "several"])
@pytest.mark.parametrize("arch", ["linear", "nb"])
def test_a_discounted_explanation_adds_up(rows, arch):
    explainer = Explainer(textclf_cli.train(rows, arch=arch), ["text"], items=0)
    (result,), _ = explainer.explain(ObjectBatch([{"text": "soup жду уже bread где"}], 1))
    weights = [item["weight"] for item in result["explanation"]]
    assert weights and result["base"] + sum(weights) == pytest.approx(result["margin"], abs=1e-3)


def test_an_emoji_is_a_word():
    rows = [{"text": f"{word} {emoji}", "label": emoji} for word in FILLER for emoji in "👍👎"]
    assert predictions(textclf_cli.train(rows), ["👍", "👎 !"]) == ["👍", "👎"]


def test_emoticons_are_answered_by_a_model_that_met_some():
    rows = topic_rows(300) + [{"text": text, "label": "food"} for text in (":)", ":) :)", ":))")]
    assert predictions(textclf_cli.train(rows), [":)", f"{FOREIGN} :)"]) == ["food", None]


@pytest.mark.parametrize("form", ["{}{:07}", "AB{}{:07}", "call {}{:07}", "{} {:07}"])
def test_texts_that_are_numbers_are_learned(form):
    chance = random.Random(0)
    rows = [{"text": form.format(area, chance.randrange(10**7)), "label": area} for area in [212, 415, 907] * 120]
    assert textclf_cli.evaluate(textclf_cli.train(rows[:300]), rows[300:])["accuracy"] >= 0.95


@pytest.mark.parametrize("form", ["{}", "the server returned status {} for this request"])
def test_a_few_codes_that_repeat_are_learned(form):
    rows = [{"text": form.format(code), "label": code // 100} for code in [200, 204, 403, 404, 500, 503] * 10]
    assert predictions(textclf_cli.train(rows), [form.format(code) for code in (204, 404, 503)]) == [2, 4, 5]
