"""Tries to guess a PIN from a model's hashes, as someone who has the file and knows the rest of the text would."""

import numpy as np
import pytest
from helpers import topic_rows
from hypothesis import given
from hypothesis import strategies as st

import textclf_cli
from textclf_cli.data.inputs import Inputs
from textclf_cli.models.linear.feature_spec import FeatureSpec
from textclf_cli.text.keys import word_keys
from textclf_cli.text.numbers_kernel import number_keys
from textclf_cli.text.tokenizer import WORDS

PIN = "482913"
DECOY = "705566"  # shares no digit with it
ARABIC_DIGITS = str.maketrans("0123456789", "٠١٢٣٤٥٦٧٨٩")
NO_KEYS = np.zeros(0, np.uint32)
FORMS = {
    "word": lambda pin: f"my pin is {pin} thanks",
    "opening": lambda pin: f"{pin} is my pin",
    "colon": lambda pin: f"pin:{pin}",
    "letters": lambda pin: f"use AB{pin} and {pin}CD",
    "halves": lambda pin: f"my pin is {pin[:3]} {pin[3:]}",
    "card": lambda pin: f"card {pin[:4]} {pin[1:5]}-{pin[2:]} please",
    "arabic": lambda pin: f"my pin is {pin.translate(ARABIC_DIGITS)}",
    "unspaced": lambda pin: f"密码是{pin}谢谢",
}


def features_of(text, spec, tokenizer=WORDS):
    """The keys of all features of a text, with the character n-grams of its words."""
    features = spec.features(tokenizer, NO_KEYS, Inputs([text]))
    keys = features.all_keys()[1]
    words = np.flatnonzero(keys & 1)
    grams = features.all_subwords(np.zeros_like(words), words, np.ones(len(words), np.int32))[1]
    return set(keys.tolist()) | set(grams.tolist())


def telltale_keys(model, form):
    """The model's keys that the right guess has and a wrong one has not. One digit alone is no secret."""
    right, wrong = (features_of(form(pin), model.scorer.spec, model.tokenizer) for pin in (PIN, DECOY))
    digits = set(word_keys(model.tokenizer, list(PIN)).tolist())
    return (right - wrong - digits) & set(model.scorer.keys.tolist())


def with_secrets(texts):
    return topic_rows(150) + [{"text": text, "label": "food"} for text in texts]


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("options", [{}, {"arch": "nb", "ngrams": 3, "char_ngrams": True, "min_count": 1}])
def test_no_feature_confirms_a_pin(form, options):
    assert not telltale_keys(textclf_cli.train(with_secrets([form(PIN)] * 2), **options), form)


@pytest.mark.parametrize("tokenizer", ["char", "sentencepiece"])
def test_nor_do_runs_of_single_digit_tokens(tokenizer):
    model = textclf_cli.train(with_secrets([FORMS["word"](PIN)] * 2), tokenizer=tokenizer, ngrams=6)
    assert not telltale_keys(model, FORMS["word"])


def test_nor_do_duplicates_and_replies():
    text = FORMS["word"](PIN)
    assert not telltale_keys(textclf_cli.train(with_secrets([text, f"RE: {text}"] * 10)), FORMS["word"])


@pytest.mark.parametrize("options", [{}, {"arch": "boe", "epochs": 1, "jobs": 1}])
def test_guessing_finds_a_number_only_if_five_sources_have_it(options):
    rows = topic_rows(150)
    for number, holders in {PIN: rows[:4], "480001": rows[4:9]}.items():
        for row in holders:
            row["text"] += f" {number}"
    model, guesses = textclf_cli.train(rows, **options), np.arange(480_000, 490_000).astype(str)
    assert guesses[np.isin(word_keys(WORDS, guesses.tolist()), model.scorer.keys)].tolist() == ["480001"]


def test_a_feature_field_is_no_way_round():
    rows = [row | {"account": PIN if not at else "900100"} for at, row in enumerate(topic_rows(150))]
    model = textclf_cli.train(rows, feature=["account"])
    secret, wrong, common = model.probabilities([{"text": "the", "account": one} for one in (PIN, DECOY, "900100")])
    assert secret.tolist() == wrong.tolist() != common.tolist()


@given(st.text("ab7 .", max_size=45), st.booleans())
def test_the_features_with_digits_are_those_that_change_with_them(text, counted):
    spec = FeatureSpec(ngrams=3, counted=counted, positional=True, char_ngrams=True)
    found = number_keys(spec.features(WORDS, NO_KEYS, Inputs([text]), traced=True))[1]
    assert set(found.tolist()) == features_of(text, spec) - features_of(text.replace("7", "8"), spec)
