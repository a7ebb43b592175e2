import pytest
from helpers import on_terminal, textclf, topic_rows, write_jsonl

NORMAL = topic_rows(600, seed=2)


def drift(model, rows, status, baseline=True):
    options = ["--baseline", write_jsonl("earlier", topic_rows(600, seed=1))] * baseline
    report = textclf("drift", "-m", model, *options, stdin=rows, status=status).record
    tests = report["signals"] + report["labels"] + report["new_words"]
    return report, {next(iter(test.values())) for test in tests if test["drift"]}


@pytest.mark.parametrize("baseline", [True, False])
def test_a_normal_night_passes_and_a_new_subject_is_named(model, baseline):
    assert drift(model, NORMAL, 0, baseline)[1] == set()
    report, found = drift(model, NORMAL + [{"text": f"the crypto wallet was soup {n}"} for n in range(60)], 1, baseline)
    assert {"unknown_words", "crypto", "wallet"} <= found
    assert [example["line"] > 600 for example in report["examples"]] == [True] * 5


@pytest.mark.parametrize(
    ("change", "signal"),
    [
        (lambda text: f"{text} {text}", "long"),
        (lambda text: "", "abstentions"),
        (lambda text: "we was the a and", "low_confidence"),
    ],
)
def test_each_signal(model, change, signal):
    rows = [{"text": change(row["text"])} if n % 5 == 0 else row for n, row in enumerate(NORMAL)]
    assert signal in drift(model, rows, 1)[1]


def test_the_label_mix_is_judged_only_against_earlier_traffic(model):
    rows = NORMAL + [row for row in topic_rows(900, seed=3) if row["label"] == "sport"]
    assert "sport" in drift(model, rows, 1)[1]
    assert drift(model, rows, 0, baseline=False)[0]["labels"][0]["label"] == "sport"


def test_a_significant_but_small_change_passes(model):
    write_jsonl("earlier", topic_rows(30_000, seed=1))
    rows = topic_rows(30_000, seed=2) + topic_rows(4500, seed=3)[::3]
    report = textclf("drift", "-m", model, "--baseline", "earlier", stdin=rows).record
    assert report["labels"][0]["p_value"] < 1e-6
    textclf("drift", "-m", model, "--baseline", "earlier", "--effect", 0.01, stdin=rows, status=1)


def test_no_rows_fail_and_a_terminal_gets_a_table(tagger):
    textclf("drift", "-m", tagger, status=65)
    assert "The oddest records" in on_terminal("drift", "-m", tagger, write_jsonl("in", NORMAL))
