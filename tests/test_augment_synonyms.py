"""Synonyms from real WordNet and from other thesauri, and how WordNet is found."""

import os
import sys
import types
import zipfile
from pathlib import Path

import pytest
from helpers import textclf

from textclf_cli.augmentation import wordnet_files
from textclf_cli.augmentation.inflection import Inflections
from textclf_cli.augmentation.wordnet import WordNet

INSTALLED = next(filter(os.path.isdir, wordnet_files.SYSTEM_FOLDERS), None)
needs_wordnet = pytest.mark.skipif(not INSTALLED, reason="needs wordnet-base")

CHANGED = {
    "the big car": "the large automobile",
    "Cars, not CARS": "Automobiles, not AUTOMOBILES",
    "it is bigger, or the biggest": "it is larger, or the largest",
    "she buys, bought and is buying": "she purchases, purchased and is purchasing",
    "we purchased those victories": "we bought those triumphs",
    "the children\n  cancelled it.": "the kids\n  called off it.",
    "it won over us quickly": "it convinced us rapidly",
    "a big car, a car": "a large automobile, a car",
}
UNCHANGED = [
    "it is not in there, never and no",
    "two or 3 dozen, a thousand",
    "we saw Big Car and McCar",
    "Bush is here",
    "the big bang and a cable car",
    "see #car and big.car.com",
    "the price was good",
    "these years and minutes",
]


def copies(texts, *options):
    rows = [{"text": text} for text in texts]
    return textclf("augment", "--synonyms", 1, "--no-original", *options, stdin=rows).column("text")


@needs_wordnet
def test_wordnet_keeps_case_endings_phrases_and_articles():
    assert copies(CHANGED) == list(CHANGED.values())


@needs_wordnet
def test_stop_words_negations_numbers_names_idioms_and_unclear_senses_stay():
    assert copies(UNCHANGED) == UNCHANGED


@needs_wordnet
@pytest.mark.parametrize(
    ("part", "base", "ending", "form"),
    [
        ("noun", "box", "s", "boxes"),
        ("noun", "child", "s", "children"),
        ("noun", "news", "s", None),
        ("verb", "stop", "ing", "stopping"),
        ("verb", "agree", "ing", "agreeing"),
        ("verb", "apply", "ed", "applied"),
        ("verb", "put", "ed", None),
        ("verb", "take", "ed", None),
        ("adj", "happy", "est", "happiest"),
        ("adj", "enormous", "er", None),
    ],
)
def test_a_form_is_made_only_if_it_is_sure(part, base, ending, form):
    forms = Inflections(part, Path(INSTALLED, f"{part}.exc").read_text().splitlines())
    assert forms.inflect(base, ending) == form
    assert form is None or (base, ending) in forms.readings(form)


def test_plain_groups_with_phrases_in_any_script():
    Path("groups.txt").write_text("\ufeff# shop\r\nrefund, money back\r\n好吃\t美味\nnot, never\n", encoding="utf-8")
    texts = ["Refund please", "my money back now", "很好吃", "not money", ["a", "refund"]]
    expected = ["Money back please", "my refund now", "很美味", "not money", ["a", "money", "back"]]
    assert copies(texts, "--thesaurus", "groups.txt") == expected


def test_mythes_in_its_own_encoding_gives_first_senses_and_no_antonyms():
    entries = "ISO8859-1\nschön|2\n-|hübsch|hässlich (Antonym)\n-|gut\nwagen|1\n(Nomen)|Auto\n"
    Path("th.dat").write_bytes(entries.encode("latin-1"))
    assert copies(["der Wagen ist schön"], "--thesaurus", "th.dat", "--language", "de") == ["der Auto ist hübsch"]


@pytest.mark.parametrize(
    ("content", "says"), [(b"one\ntwo\n", "no synonyms"), (b"\xff, a", "not in UTF-8"), (None, "not a whole WordNet")]
)
def test_a_bad_thesaurus_is_named(content, says):
    Path("bad").mkdir() if content is None else Path("bad").write_bytes(content)
    message = textclf("augment", "--synonyms", 1, "--thesaurus", "bad", status=65).stderr
    assert message.startswith("textclf: bad: ") and says in message


@pytest.fixture
def downloads(monkeypatch, tmp_path):
    """A machine with no WordNet, and a stand-in for NLTK's downloader that runs what is put in the list."""
    monkeypatch.setattr(wordnet_files, "SYSTEM_FOLDERS", ())
    monkeypatch.setattr(wordnet_files, "NLTK_FOLDERS", ())
    monkeypatch.delenv("WNSEARCHDIR", raising=False)
    monkeypatch.delenv("NLTK_DATA", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    steps = []
    downloader = types.SimpleNamespace(incr_download=lambda name, folder: [steps.pop()(name, folder)])
    monkeypatch.setitem(sys.modules, "nltk.downloader", types.SimpleNamespace(Downloader=lambda: downloader))
    return steps


def write_zip(name, folder):
    Path(folder, "corpora").mkdir(parents=True)
    with zipfile.ZipFile(Path(folder, "corpora", f"{name}.zip"), "w") as archive:
        for path in filter(Path.is_file, Path(INSTALLED).iterdir()):
            archive.write(path, f"wordnet/{path.name}")


@needs_wordnet
def test_wordnet_is_fetched_once_into_the_cache(downloads, tmp_path, monkeypatch):
    downloads.append(write_zip)
    notices = []
    first, second = (wordnet_files.find_wordnet(notices.append) for _ in range(2))
    assert first == second == str(tmp_path / "cache/textclf/nltk_data/corpora/wordnet.zip") and len(notices) == 1
    assert WordNet(first).synonyms("cars") == ["automobiles"]
    monkeypatch.setenv("XDG_CACHE_HOME", "elsewhere")
    monkeypatch.setenv("NLTK_DATA", str(tmp_path / "cache/textclf/nltk_data"))
    assert wordnet_files.find_wordnet(notices.append) == first


def test_offline_the_error_names_the_install_command(downloads):
    downloads.append(lambda name, folder: "an error message, which is all that NLTK gives")
    with pytest.raises(OSError, match="apt-get install wordnet-base"):
        wordnet_files.find_wordnet(print)
