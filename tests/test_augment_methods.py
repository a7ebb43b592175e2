"""One suite for every line of the table of methods, and then what is particular to each."""

import re
import sys
from collections import Counter
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np
import pytest
from helpers import textclf
from hypothesis import given, settings
from hypothesis import strategies as st

from textclf_cli.augmentation.copies import make_copies
from textclf_cli.augmentation.hash_rng import branch
from textclf_cli.augmentation.methods import METHODS, Settings, make_methods
from textclf_cli.augmentation.words import Words
from textclf_cli.data.inputs import source_hashes
from textclf_cli.errors import ModelError, UsageError

SENTENCE = "The little dog really likes a big garden because people often play there"
ADDRESSES = ["https://ex.com/big/dog?a=1&little=北京", "big.dog@little.org", "www.big-dog.com"]
WORDS = [*SENTENCE.split(), "Café", "cafe\u0301", "don't", "हिन्दी", "好", "3.50", "İ"]
GAPS = [" ", "  ", "\n", "\r\n", "\t", "\u2028", "\xa0", " 👩‍👩‍👧 ", " (", ") ", " \ud83d ", " \0 "]
PROSE = st.lists(
    st.tuples(st.sampled_from(WORDS + [f" {a} " for a in ADDRESSES]), st.sampled_from(GAPS)), max_size=9
).map(lambda pairs: "".join(word + gap for word, gap in pairs))


def methods(rate, *names, **options):
    try:
        return make_methods(Settings(dict.fromkeys(names, rate), **options))
    except ModelError as error:
        pytest.skip(str(error))


@cache
def ready(name):
    with NamedTemporaryFile("w") as groups:
        groups.write("little, small\nbig, very large, huge\ndog, hound\ngarden, yard\n")
        groups.flush()
        return methods(0.4, name, thesaurus_path=groups.name, translator="tr a-z A-Z")


def copies_of(method, texts, copies=1):
    made = make_copies(method, [texts], source_hashes(texts)[0], np.full(len(texts), copies))
    return [[new for row, new in zip(made.rows, made.columns[0], strict=True) if row == at] for at in range(len(texts))]


def copy_of(method, text):
    return next(iter(copies_of(method, [text])[0]), None)


@pytest.mark.parametrize("name", METHODS)
class TestEveryMethod:
    def test_it_changes_a_sentence_and_a_list_of_tokens(self, name):
        (text,), (tokens,) = copies_of(ready(name), [SENTENCE, SENTENCE.split()])
        assert isinstance(text, str) and text.strip() and text != SENTENCE
        assert tokens != SENTENCE.split() and all(token and " " not in token for token in tokens)

    def test_all_but_words_is_untouched_and_neighbours_do_not_matter(self, name):
        def skeleton(text):
            return re.findall(r"[^\w <>.;?:!,'\u0300-\u036f\u0900-\u097f]", text)

        @settings(max_examples=4 if ready(name)[name].serial else 60)
        @given(st.lists(PROSE, min_size=1, max_size=3))
        def check(texts):
            for text, copies in zip(texts, copies_of(ready(name), texts), strict=True):
                assert copies == copies_of(ready(name), [text])[0]
                for copy in copies:
                    assert copy != text and all(copy.count(address) == text.count(address) for address in ADDRESSES)
                    assert skeleton(copy) == skeleton(text) or (name == "back_translation" and "\ud83d" in text)

        check()

    def test_texts_with_no_words_are_no_trouble(self, name):
        assert copies_of(ready(name), ["", " ", "!?", [], [""]]) == [[]] * 5


@given(st.lists(st.text() | st.lists(st.text()), max_size=4))
def test_words_lie_within_their_texts_and_putting_them_back_changes_nothing(texts):
    words = Words(texts)
    every = np.arange(len(words.starts))
    assert words.spell(every) == [word for text in texts for word in spelt(text)]
    assert words.edit(words.starts, words.starts, [""] * len(every)) == texts


def spelt(text):
    words = Words([text])
    return words.spell(np.arange(len(words.starts)))


def test_what_a_word_is():
    text = "Don't e-mail a@b.org (or @me) $3.50, 1,000 <unk> हिन्दी 好吃。😀 see:https://x.org/a-b_c. ok"
    assert spelt(text) == ["Don't", "e-mail", "or", "3.50", "1,000", "हिन्दी", "好", "吃", "ok"]


@pytest.mark.parametrize("rate", [0.05, 0.5])
def test_dropout_chooses_each_word_with_its_probability(rate):
    copy = copy_of(methods(rate, "dropout"), "word " * 20_000).split()
    assert len(copy) == 20_000 and copy.count("<unk>") / 20_000 == pytest.approx(rate, rel=0.1)


def test_deleting_takes_one_space_with_it_and_never_all_words():
    (copies,) = copies_of(methods(0.5, "dropout", dropout_with="delete"), ["a b, c\nd"], 300)
    assert set(copies) == {f"{a}, c\n{d}" for a in ("a b", "a", "b", "") for d in ("d", "")} - {"a b, c\nd"} | {
        f"{a},\n{d}" for a in ("a b", "a", "b", "") for d in ("d", "")
    } - {",\n"}
    (lists,) = copies_of(methods(0.5, "dropout", dropout_with="delete"), [["a", "b", "c"]], 100)
    assert {"".join(tokens) for tokens in lists} == {"a", "b", "c", "ab", "ac", "bc"} and all(map(all, lists))


def test_swap_keeps_the_words():
    for copy in copies_of(ready("swap"), [SENTENCE], 20)[0]:
        assert Counter(copy.split()) == Counter(SENTENCE.split())


def test_punctuation_and_insertion_only_add():
    assert re.fullmatch(r"[.;?:!,] pay \$5 [.;?:!,] now", copy_of(methods(1, "punctuation"), "pay $5 now"))
    assert set(copies_of(ready("insert"), ["my dog"], 30)[0]) == {"hound my dog", "my hound dog"}


def test_typos_are_the_right_kind():
    def slips(method, word):
        return {new for copy in copies_of(method, [f"{word} {word}"], 200)[0] for new in copy.split()} - {word}

    assert slips(ready("keyboard"), "Q") == {"W", "A", "S"}
    assert "z" in slips(methods(1, "keyboard", language="de"), "t") - slips(ready("keyboard"), "t")
    assert slips(ready("ocr"), "so") >= {"s0"} and all(len(word) == 2 for word in slips(ready("ocr"), "so"))
    assert {"Becuase", "Becouse"} < slips(ready("misspell"), "Because")
    with pytest.raises(UsageError, match="it has de, en"):
        methods(1, "keyboard", language="xx")


def test_nlpaugs_methods_give_the_same_in_another_process():
    names = "misspell", "keyboard", "ocr"
    options = [f"--{name}=0.5" for name in names]
    copy = textclf("augment", *options, "--no-original", stdin=[{"text": SENTENCE}], env={"PYTHONHASHSEED": "7"}).record
    keys = branch(source_hashes([SENTENCE])[0], 0)
    assert [[copy["text"]]] == make_copies(methods(0.5, *names), [[SENTENCE]], keys, np.array([1])).columns
    assert copy["augmented"]["methods"] == list(names)


def test_a_masked_model_fills_in_what_fits_and_keeps_case_and_negations():
    (copies,) = copies_of(ready("contextual"), ["It is not open on Monday ([MASK] 😀)."], 6)
    assert all(" not " in copy and copy.endswith("😀).") and copy[0].isupper() for copy in copies)
    assert any(re.search("(Tues|Wednes|Thurs|Fri|Satur|Sun)day|Weekends", copy) for copy in copies)


def test_models_need_transformers(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(UsageError, match=re.escape("pip install 'textclf-cli[transformers]'")):
        methods(1, "back_translation", pivots=["de"])


def test_a_folder_that_is_no_model_is_named(tmp_path):
    with pytest.raises(ModelError, match="--translation-model"):
        make_methods(Settings({"back_translation": 1}, pivots=["de"], translation_models=[str(tmp_path)]))


def test_a_real_round_trip_for_each_pivot():
    t5 = methods(1, "back_translation", pivots=["de", "fr"], translation_models=["google/flan-t5-small"])
    (copies,) = copies_of(t5, ["The delivery was late and the box arrived damaged.\n https://ex.com/a "], 3)
    assert len(copies) == len(set(copies)) == 2
    assert all(re.fullmatch(r"The delivery .* box .*\.\n https://ex.com/a ", copy) for copy in copies)


def test_a_translator_gets_whole_lines_and_no_shell_sees_them():
    texts = ["one $(touch hit) `touch hit`", " two\r\nlines\u2028 here www.ex.com now", "", "LOUD ALREADY"]
    result = textclf("augment", "--translator", "tr a-z A-Z | cat", "--no-original", stdin=[{"text": t} for t in texts])
    assert result.column("text") == [texts[0].upper(), " TWO\r\nLINES\u2028 HERE www.ex.com NOW", "", "LOUD ALREADY"]
    assert not Path("hit").exists()


def test_a_translator_may_hold_back_more_than_a_pipe_takes():
    rows = [{"text": f"row {number} " + "x" * 300} for number in range(4000)]
    result = textclf("augment", "--translator", "tac | tac | sed s/row/line/", "--no-original", stdin=rows)
    assert result.column("text") == [row["text"].replace("row", "line") for row in rows]


@pytest.mark.parametrize(
    ("command", "status", "says"),
    [
        ("head -n 1", 65, "wrote 1 lines for 2"),
        ("sed p", 65, "wrote 4 lines for 2"),
        ("cat; exit 3", 74, "failed with status 3"),
        (r"printf '\377\n\377\n'", 65, "UTF-8"),
    ],
)
def test_a_translator_that_fails_stops_the_run(command, status, says):
    result = textclf("augment", "--translator", command, stdin=[{"text": "a b"}, {"text": "c d"}], status=status)
    assert says in result.stderr and result.stdout == b""
