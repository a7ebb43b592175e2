"""What `augment` does to records, whatever the method."""

import json
import subprocess
import sys
from collections import Counter

import pytest
from helpers import COMMAND, FILLER, TOPICS, jsonl, parse, start, textclf, topic_rows, write_jsonl
from hypothesis import given
from hypothesis import strategies as st

from textclf_cli.data.inputs import source_hashes
from textclf_cli.data.shingles import wording_hashes
from textclf_cli.data.sources import format_source
from textclf_cli.io.editing import with_value

ALL = "augment", "--dropout", 1


def source_of(text):
    return format_source(int(source_hashes([text])[0][0]))


def mark(text, *methods):
    wording = format_source(int(wording_hashes([text])[0]))
    return json.dumps({"source": source_of(text), "methods": methods, "wording": wording}, separators=(",", ":"))


def test_a_copy_is_its_source_line_with_another_text():
    line = '{"id": 12345678901234567890, "echo" : "a b",  "text" : "a b", "price": 1.10, "x": NaN, "e": "\\u00e9"}'
    copy = line.replace('"text" : "a b"', '"text" : "<unk> <unk>"')[:-1] + f',"augmented":{mark("a b", "dropout")}}}'
    result = textclf(*ALL, stdin=line.encode())
    assert result.stdout.decode() == f"{line}\n{copy}\n" and result.stderr == ""


@given(st.dictionaries(st.text(max_size=3), st.sampled_from(["a", "é", 1, 11, None, ["a"], {"t": "a"}])), st.booleans())
def test_only_the_named_value_is_replaced(others, nested):
    def record(value):
        return json.dumps(others | ({"outer": others | {"t": value}} if nested else {"t": value}), ensure_ascii=False)

    assert with_value(record("a").encode(), "outer.t" if nested else "t", b'"new"').decode() == record("new")


def test_paths_several_fields_and_other_cases():
    row = {"Ticket": {"Subject ": "é one", "body": "two"}, "n": 1.5, "note": None}
    options = [part for field in ("ticket.subject", "ticket.body", "note", "absent") for part in ("--text", field)]
    _, copy = textclf(*ALL, *options, stdin=[row]).records
    assert copy.pop("augmented")["source"] == source_of("é one\ntwo")
    assert copy == {"Ticket": {"Subject ": "<unk> <unk>", "body": "<unk>"}, "n": 1.5, "note": None}


def test_a_list_of_tokens_stays_one_and_each_token_is_a_word():
    _, copy = textclf(*ALL, stdin=[{"text": ["送餐", "▁fast", "...", "", "it's"]}]).records
    assert copy["text"] == ["<unk>", "<unk>", "...", "", "<unk>"]


def test_short_texts_pass_through_even_without_originals():
    rows = [{"text": text} for text in ("", None, "  ", "Hello!!", 7, [], "https://ex.com/a b")]
    result = textclf(*ALL, "--no-original", "--copies", 3, stdin=[*rows, {"text": "a b"}])
    assert result.records[:7] == rows and result.column("text")[7:] == ["<unk> <unk>"] * 3
    assert "7 records with fewer than two words" in result.stderr


def test_a_copy_that_would_equal_its_source_is_skipped_and_counted():
    rows = [{"text": "same same"}, {"text": "one two"}]
    result = textclf("augment", "--swap", 0.7, "--copies", 2, "--no-original", stdin=rows)
    assert result.column("text") == ["same same", "two one", "two one"] and "skipped 2 copies" in result.stderr


def test_the_mark_names_only_methods_that_changed_the_text_and_keeps_the_first_source():
    first = textclf("augment", "--swap", 1, "--punctuation", 0, "--no-original", stdin=[{"text": "a b c d"}])
    assert first.record["augmented"]["methods"] == ["swap"]
    again = textclf(*ALL, stdin=first.stdout)
    assert again.stdout.startswith(first.stdout) and again.stdout.count(b'"augmented"') == 2
    assert again.records[1]["augmented"] == json.loads(mark("a b c d", "swap", "dropout"))


@pytest.mark.parametrize("own", [True, {"source": "crawl"}])
def test_a_users_own_augmented_field_is_a_collision(own):
    rows = [{"text": "a b", "augmented": own}]
    message = textclf(*ALL, stdin=rows, status=65).stderr
    assert "<stdin>:1" in message and "--into NAME" in message and "--overwrite" in message
    ours = json.loads(mark("a b", "dropout"))
    assert textclf(*ALL, "--overwrite", stdin=rows).column("augmented") == [own, ours]
    nested = textclf(*ALL, "--into", "noise", stdin=rows).records[1]
    assert nested == {"text": "<unk> <unk>", "augmented": own, "noise": {"augmented": ours}}


def test_order_shards_threads_and_hash_seeds_change_nothing_but_the_seed_does():
    rows = topic_rows(9000)  # several blocks
    options = "augment", "--dropout", 0.2, "--swap", 0.1, "--punctuation", 0.1, "--copies", 2
    whole = textclf(*options, "-j", 3, stdin=rows, env={"PYTHONHASHSEED": "1"}).stdout.splitlines()
    shards = [textclf(*options, "-j", 1, stdin=part).stdout.splitlines() for part in (rows[:70], rows[:69:-1])]
    assert whole[:210] == shards[0] and sorted(whole[210:]) == sorted(shards[1])
    assert textclf(*options, "--seed", 5, stdin=rows[:70]).stdout.splitlines() != shards[0]


@pytest.mark.parametrize(
    "options",
    [
        ["--ngrams", 2, "--offsets", "--counts", "--save-vocab", "vocab.txt"],
        ["--tokenizer", "sentencepiece", "--vocab-size", 300, "--save-tokenizer", "sp.model", "--ids"],
    ],
)
def test_token_fields_stay_in_step_with_the_stamped_text(options):
    rows = [{"body": row["text"], "text": "not this"} for row in topic_rows(30)]
    tokenized = textclf("tokenize", "--text", "body", *options, stdin=rows).stdout
    result = textclf("augment", "--dropout", 0.3, stdin=tokenized)
    reuse = ["--tokenizer", "sp.model", "--ids"] if "sp.model" in options else [*options[:-2], "--vocab", "vocab.txt"]
    assert result.records == textclf("tokenize", "--text", "body", *reuse, stdin=result.stdout).records
    for row, copy in zip(rows, result.records[1::2], strict=True):
        changed = {new for old, new in zip(row["body"].split(), copy["body"].split(), strict=True) if old != new}
        assert changed == {"<unk>"} and "<unk>" in copy["tokens"] and copy["text"] == "not this"


def test_stamped_plain_stale_and_broken_records_in_one_block():
    stamped = textclf("tokenize", "--text", "body", "--counts", stdin=[{"body": "a b"}]).record
    data = jsonl([stamped, {"text": "c d e"}, stamped | {"body": "x y"}]) + b"{oops\n" + jsonl([{"other": 1}])
    result = textclf(*ALL, "--no-original", "--rejects", "bad.jsonl", stdin=data)
    assert [record.get("tokens") or record["text"] for record in result.records] == [["<unk>"] * 2, "<unk> <unk> <unk>"]
    with open("bad.jsonl", "rb") as file:
        assert [reject["line"] for reject in parse(file.read())] == [3, 4, 5]
    stopped = textclf(*ALL, stdin=data, status=65)
    assert stopped.stdout.count(b"\n") == 4 and "<stdin>:3: the stamped tokens no longer match" in stopped.stderr
    copy = textclf(*ALL, "--text", "tokens", "--no-original", stdin=[stamped]).record
    assert (copy["body"], copy["tokens"]) == ("a b", ["<unk>"] * 2) and "token_counts" not in copy


@pytest.mark.parametrize(("options", "each"), [(["--copies", 0], 60), ([], 120), (["--no-original"], 60)])
def test_balance_evens_out_the_labels(options, each):
    labels = ["big"] * 59 + ["BIG"] + [1] * 6 + ["1"] * 6 + ["rare"] * 3 + [None] * 2
    rows = [row | {"label": label} for row, label in zip(topic_rows(77), labels, strict=True)]
    result = textclf("augment", "--dropout", 0.3, "--balance", *options, stdin=rows)
    counts = Counter(str(label).lower() for label in result.column("label"))
    assert counts == {"big": each, "1": each, "rare": each, "none": each // 30}


def test_balance_goes_by_the_rarest_label_and_has_a_limit():
    rows = [row | {"label": ["a"]} for row in topic_rows(300)] + [{"text": "x y z", "label": ["a", "b"]}]
    result = textclf(*ALL, "--balance", "--copies", 0, stdin=rows)
    assert result.column("label").count(["a", "b"]) == 101 and "limit of 100" in result.stderr
    assert "--label FIELD" in textclf(*ALL, "--balance", "--label", "tag", stdin=rows, status=65).stderr


def test_random_words_come_from_a_file_a_model_or_the_input(model, tmp_path):
    def drawn(*options):
        rows = [{"text": "Alpha, beta! " * 100}, {"text": "gamma"}]
        copy = textclf(*ALL, "--dropout-with", "random", *options, stdin=rows).records[1]
        return set(copy["text"].replace(",", "").replace("!", "").split())

    (tmp_path / "vocab.txt").write_text("<unk>\n[PAD]\n,\n▁red\t3\n##ing\nblue\n")
    assert drawn("--vocab", "vocab.txt") == {"red", "blue"}
    assert drawn() == {"alpha", "beta", "gamma"}
    assert {"soup", "goal"} < drawn("-m", model) <= {*FILLER, *(word for words in TOPICS.values() for word in words)}
    textclf("train", "-o", "tiny.tclf", stdin=[{"text": "a b", "label": 0}, {"text": "c d", "label": 1}])
    assert "no words to draw from" in textclf(*ALL, "--dropout-with", "random", "-m", "tiny.tclf", status=65).stderr


@pytest.mark.parametrize("options", [[], ["--balance", "--dropout-with", "random"]])
def test_no_records_in_none_out(options):
    assert textclf(*ALL, *options, stdin=b"\n").stdout == b""


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ("", "choose a method"),
        ("--dropout 1.5", "from 0 to 1"),
        ("--dropout nan", "from 0 to 1"),
        ("--swap 0.1 --dropout-with delete", "needs --dropout"),
        ("--dropout 0.1 --vocab v.txt", "--dropout-with random"),
        ("--swap 0.1 --thesaurus t.txt", "needs --synonyms"),
        ("--swap 0.1 --copies 0", "needs --balance"),
        ("--synonyms 0.1 --language fr", "WordNet is English"),
        ("--translator cat --back-translate de", "not both"),
    ],
)
def test_wrong_usage(options, says):
    assert says in textclf("augment", *options.split(), status=2).stderr


def test_each_record_is_answered_as_it_arrives():
    with start(*ALL, "--no-original") as process:
        for count in (2, 3):
            process.stdin.write(jsonl([{"text": "w " * count}]))
            process.stdin.flush()
            assert json.loads(process.stdout.readline())["text"] == "<unk> " * count
        process.stdin.close()


def test_the_cheap_methods_import_nothing_heavy(tmp_path):
    (tmp_path / "groups.txt").write_text("soup, broth\n")
    options = [f"--{name}=0.5" for name in ("dropout", "synonyms", "insert", "swap", "punctuation")]
    command = [sys.executable, "-v", *COMMAND[1:], "augment", *options, "--thesaurus", "groups.txt"]
    done = subprocess.run(command, input=jsonl(topic_rows(3)), capture_output=True, check=True)
    imported = {line.split("'")[1] for line in done.stderr.decode().splitlines() if line.startswith("import '")}
    assert "textclf_cli.augmentation.synonyms" in imported
    assert not imported & {
        "torch",
        "nlpaug",
        "nltk",
        "transformers",
    }


def test_the_pipeline_learns_and_its_held_out_score_does_not_leak():
    rows = [row | {"text": f"{row['text']} id{n}a id{n}b id{n}c"} for n, row in enumerate(topic_rows(400, noise=0.6))]
    tokenized = textclf("tokenize", write_jsonl("rows.jsonl", rows)).stdout
    copies = textclf("augment", "--dropout", 0.1, "--copies", 8, stdin=tokenized).stdout
    held_out = textclf("train", "-o", "m.tclf", stdin=copies).record["held_out"]
    assert held_out["rows"] == 400 and held_out["accuracy"] < 0.65  # the noise allows 0.6; remembering gives 1
    assert textclf("predict", "-m", "m.tclf", stdin=[{"text": "Soup, bread and cheese"}]).record["prediction"] == "food"
