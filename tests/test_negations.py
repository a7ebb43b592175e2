"""No method of augmentation drops, garbles, moves or adds a negation."""

from pathlib import Path

import numpy as np
import pytest
from helpers import textclf

from textclf_cli.augmentation.copies import make_copies
from textclf_cli.augmentation.methods import Settings, make_methods

# Each text, with its negations.
TEXTS = {
    "the parcel is NOT here now": ["NOT"],
    "we didn’t order it and never will": ["didn’t", "never"],
    "it does n't work , you know": ["n't"],
    "a not-so-good lamp I cant return": ["not-so-good", "cant"],
    "das Paket ist nicht angekommen": ["nicht"],
    "ce n'est pas mon colis": ["n'est", "pas"],
    "I want it now you know": [],
}
WATCHED = {word for words in TEXTS.values() for word in words} | {"no", "not", "nor", "wont"}


def copies(method, **settings):
    methods = make_methods(Settings({method: 0.7}, **settings))
    keys = np.arange(len(TEXTS), dtype=np.uint64)
    made = make_copies(methods, [list(TEXTS)], keys, np.full(len(TEXTS), 40))
    return [(list(TEXTS)[row], text) for row, text in zip(made.rows, made.columns[0], strict=True)]


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("dropout", {}),
        ("dropout", {"dropout_with": "delete"}),
        ("dropout", {"dropout_with": "random", "vocabulary": ["not", "lamp"]}),
        ("keyboard", {}),
        ("ocr", {}),
        ("swap", {}),
        ("punctuation", {}),
    ],
)
def test_negations_stay(method, settings):
    made = copies(method, **settings)
    assert {source for source, _ in made} == set(TEXTS)
    for source, copy in made:
        assert [word for word in copy.split() if word in WATCHED] == TEXTS[source], copy


@pytest.mark.parametrize("method", ["swap", "punctuation", "insert"])
def test_a_negation_keeps_the_word_that_it_negates(method):
    Path("groups").write_text("parcel, package\n")
    made = [copy for source, copy in copies(method, thesaurus_path="groups") if "NOT" in source]
    assert made and all("NOT here" in copy for copy in made)


def test_a_translation_that_loses_a_negation_is_no_copy():
    rows = [{"text": "it is not good"}, {"text": "it is good"}]
    result = textclf("augment", "--translator", "sed 's/not //; s/good/fine/'", stdin=rows)
    assert result.column("text") == ["it is not good", "it is good", "it is fine"]


def test_chinese_and_lists_of_tokens():
    rows = [{"text": "很不好"}, {"text": ["▁is", "▁not", "▁good"]}]
    result = textclf("augment", "--dropout", 1, "--no-original", stdin=rows)
    assert result.column("text") == ["<unk>不<unk>", ["<unk>", "▁not", "<unk>"]]
