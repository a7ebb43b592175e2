import re
import unicodedata

import numpy as np
import pytest
from helpers import FILLER
from hypothesis import given
from hypothesis import strategies as st

import textclf_cli
from textclf_cli.data.inputs import Inputs, source_hashes
from textclf_cli.data.sources import format_source
from textclf_cli.models.linear.feature_spec import FeatureSpec
from textclf_cli.text.tokenizer import WORDS, TokenizerSettings, make_tokenizer
from textclf_cli.text.tokens_kernel import fingerprints

FAMILY = "👨\u200d👩\u200d👧"
# Characters that every supported Python knows.
KNOWN = st.characters().filter(lambda char: unicodedata.ucd_3_2_0.category(char) != "Cn")
TRICKY = st.sampled_from("aeßİǅ'’<unk> \u0323\u0302\u0301\u0345ệᾷ한\u1112\u1161が\u3099中กำि्\u200d\u00ad🇩🇪👍🏽≠")


def keys(text):
    return sorted(
        FeatureSpec(positional=True).features(WORDS, np.zeros(0, np.uint32), Inputs([text])).all_keys()[1].tolist()
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Hello, World!!", ["hello", ",", "world", "!", "!"]),
        ("don't 'quote' l’été", ["don't", "'", "quote", "'", "l'été"]),
        ("a\u00a0b\u2003c\u3000d\u2028e\x00f\u200bg\th", list("abcdefgh")),
        ("STRAßE ΟΔΟΣ οδος", ["strasse", "οδοσ", "οδοσ"]),
        ("ｆｕｌｌ，ﬁne 𝐛𝐨𝐥𝐝 Brand™", ["full", ",", "fine", "bold", "brand", "™"]),
        ("soft\u00adhyphen \ufeffmark\u200f", ["softhyphen", "mark"]),
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("我爱ai模型", ["我", "爱", "ai", "模", "型"]),
        ("น้ำดี", ["น้", "ำ", "ดี"]),
        ("한국어 문장", ["한국어", "문장"]),
        (f"ok{FAMILY}👍🏽❤️x", ["ok", FAMILY, "👍🏽", "❤️", "x"]),
        ("🇩🇪🇫🇷🇮", ["🇩🇪", "🇫🇷", "🇮"]),
        ("a<unk>b <UNK> <unknown>", ["a", "<unk>", "b", "<unk>", "<", "unknown", ">"]),
        ("cut \ud83d", ["cut", "\ud83d"]),
        (["New York", "", "e-mail"], ["new york", "e-mail"]),
        (" \n", []),
    ],
)
def test_cases_worked_by_hand(text, expected):
    assert WORDS.tokens([text])[0] == expected


@pytest.mark.parametrize("text", ["İADE İSTİYORUM", "İade istiyorum", "I\u0307ade i\u0307stiyorum"])
def test_a_turkish_dotted_capital_folds_to_a_plain_i(text):
    assert WORDS.tokens([text]) == [["iade", "istiyorum"]]
    assert [text[start:end] for start, end in WORDS.spans([text])[0]] == text.split()


def test_other_dots_stay_and_so_does_version_1():
    assert WORDS.tokens(["Żółć Ė"]) == [["żółć", "ė"]]
    assert make_tokenizer(TokenizerSettings(keep_case=True)).tokens(["İade"]) == [["İade"]]
    first = make_tokenizer(TokenizerSettings(version=1))
    assert (first.tokens(["İade"]), first.latest().tokens(["İade"])) == ([["i\u0307ade"]], [["iade"]])


@given(st.text(st.sampled_from("İIiz \u0307\u0323\u0301\u00ad"), max_size=12))
def test_dropped_dots_keep_forms_alike_and_spans_true(text):
    assert keys(unicodedata.normalize("NFC", text)) == keys(unicodedata.normalize("NFD", text)) == keys(text)
    pieces = [text[start:end] for start, end in WORDS.spans([text])[0]]
    assert [token for tokens in WORDS.tokens(pieces) for token in tokens] == WORDS.tokens([text])[0]


def test_a_source_hash_is_that_of_the_first_release():
    assert format_source(int(source_hashes(["İade istiyorum"])[0][0])) == "f3343ede42a0a6d5"


def test_old_stamps_are_good_and_train_a_model_with_the_new_rules():
    def stamped(text, tokens, version):
        stamp = {"name": "word", "keep_case": False, "version": version, "text": ["text"]}
        return {"text": text, "tokens": tokens, "tokenizer": stamp}

    old = [stamped(f"İade {word}", ["i\u0307ade", word], 1) | {"label": "refund"} for word in FILLER]
    new = [stamped(f"kargo {word}", ["kargo", word], 2) | {"label": "delivery"} for word in FILLER]
    model = textclf_cli.train(old + new)
    assert model.header.tokenizer.version == 2
    upper, lower, record = model.predict(["İADE", "iade", old[0]])
    assert upper == lower and lower["prediction"] == record["prediction"] == "refund"


def test_case_can_be_kept():
    assert make_tokenizer(TokenizerSettings(keep_case=True)).tokens(["Straße É"]) == [["Straße", "É"]]


@given(st.text(st.characters(min_codepoint=32, max_codepoint=126, exclude_characters="<")))
def test_ascii_agrees_with_a_regular_expression(text):
    assert WORDS.tokens([text])[0] == re.findall(r"\w+(?:'\w+)*|\S", text.lower())


@given(st.text(KNOWN | TRICKY, max_size=25))
def test_composed_and_decomposed_forms_are_alike(text):
    assert keys(unicodedata.normalize("NFC", text)) == keys(unicodedata.normalize("NFD", text)) == keys(text)


@given(st.text(KNOWN | TRICKY, max_size=25))
def test_its_own_tokens_have_the_features_of_the_text(text):
    assert keys(WORDS.tokens([text])[0]) == keys(text)


def test_no_character_makes_two_tokens():
    """Scratch space is sized on this."""
    _, counts = fingerprints(WORDS.scanner([chr(code) for code in range(0x110000)]))
    assert counts.max() == 1


@given(st.lists(st.sampled_from(["a", "b", "cc", "dd", "!", "<unk>"]), max_size=40))
def test_features_are_the_distinct_words_bigrams_and_opening_words(tokens):
    grams = {(t,) for t in tokens} | set(zip(["^", *tokens], tokens, strict=False)) | {(0, t) for t in tokens[:5]}
    found = keys(" ".join(tokens))
    assert len(set(found)) == len(found) == sum("<unk>" not in gram for gram in grams)


def test_hashes_collide_no_more_than_chance():
    letters = "abcdefghijklmnopqrstuvwxyz0123456789"
    words = [a + b + c + d for a in letters for b in letters for c in letters for d in letters[:8]]
    assert len(set(fingerprints(WORDS.scanner(words))[0].tolist())) == len(words)
    odd = {key for key in keys(" ".join(words)) if key & 1}
    assert len(words) - len(odd) < 2 * len(words) ** 2 / 2**32
