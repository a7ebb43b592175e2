import random

import pytest
from helpers import on_terminal, textclf, topic_rows, write_jsonl

import textclf_cli
from textclf_cli.evaluation.traffic import observe
from textclf_cli.io.batch import object_batches
from textclf_cli.io.rejects import Rejects
from textclf_cli.operations.drift import causes, drift_report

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


def causes_of(model, rows, baseline):
    loaded = textclf_cli.load(model)

    def traffic(records):
        return observe(loaded, ["text"], object_batches(records), Rejects(), 1)

    return causes(drift_report(loaded, traffic(rows), baseline and traffic(baseline), None))


def name(number):
    return "".join(chr(ord("k") + int(digit)) for digit in f"{number:04}")


@pytest.mark.parametrize("baseline", [topic_rows(600, seed=1), None])
@pytest.mark.parametrize(
    "message",
    [
        lambda n: "I am out of office until Monday",
        lambda n: f"Your parcel {n * 7919} has left our depot",
        lambda n: f"Dear {name(n)}, your parcel has left our depot and will be in {name(n + 99)} by noon on Monday",
    ],
)
def test_a_burst_of_one_message_is_no_drift_and_a_flood_is(model, baseline, message):
    assert causes_of(model, NORMAL + [{"text": message(n)} for n in range(35)], baseline) == []
    assert causes_of(model, NORMAL + [{"text": message(n)} for n in range(150)], baseline)


def test_as_many_different_messages_on_a_new_subject_are_drift(model):
    rows = NORMAL + [{"text": f"{row['text']} crypto"} for row in topic_rows(35, seed=3)]
    assert "crypto" in " ".join(causes_of(model, rows, topic_rows(600, seed=1)))


def test_a_night_passes_against_a_month_of_the_same_repetitive_traffic(model):
    chance, common = random.Random(0), [{"text": f"hi {name(n)}"} for n in range(100)] + [{"text": "thanks"}] * 40
    night, month = NORMAL + chance.choices(common, k=400), topic_rows(6000, seed=1) + chance.choices(common, k=4000)
    assert causes_of(model, night, month) == []


def test_training_rows_are_left_out_of_a_baseline_or_refused():
    chance = random.Random(0)
    rows = [row | {"text": f"{row['text']} {name(chance.randrange(600))}"} for row in topic_rows(1500)]
    training, earlier, tonight = rows[:900], rows[900:1200], rows[1200:]
    textclf_cli.train(training).save("m")
    assert causes_of("m", tonight + training[:20], training + earlier) == []
    result = textclf("drift", "-m", "m", "--baseline", write_jsonl("old", training), stdin=tonight, status=65)
    assert "learned from 100% of the baseline" in result.stderr


def test_more_out_of_scope_traffic_is_a_change_in_the_mix_of_labels():
    textclf_cli.train(topic_rows(300), none_label="travel").save("m")
    rows = NORMAL + [row for row in topic_rows(900, seed=3) if row["label"] == "travel"]
    assert causes_of("m", rows, None) == []
    assert 'the label "travel"' in " ".join(causes_of("m", rows, topic_rows(600, seed=1)))


def on_sport(count, seed):
    return [row for row in topic_rows(3 * count, seed=seed) if row["label"] == "sport"]


@pytest.mark.parametrize(("messages", "copies"), [(40, 5), (10, 20), (4, 45)])
def test_a_surge_made_of_repeats_is_drift(model, messages, copies):
    found = causes_of(model, NORMAL + on_sport(messages, seed=3) * copies, topic_rows(600, seed=1))
    share = (200 + messages * copies) / (600 + messages * copies)
    assert f'the label "sport" went from 33.3% to {share:.1%} of rows' in found


def test_the_usual_bursts_are_no_drift(model):
    for seed in range(0, 12, 4):
        month = topic_rows(1500, seed=seed) + on_sport(4, seed=seed + 1) * 25
        night = topic_rows(600, seed=seed + 2) + on_sport(6, seed=seed + 3) * 25
        assert causes_of(model, night, month) == []
    assert causes_of(model, topic_rows(600, seed=2) * 4, topic_rows(600, seed=1)) == []


@pytest.mark.parametrize("baseline", [topic_rows(3000, seed=1), None])
def test_a_few_odd_records_are_no_drift(model, baseline):
    assert causes_of(model, [{"text": "the crypto soup"}], baseline) == []
    assert causes_of(model, [{"text": "crypto"}, {"text": ""}, *NORMAL[:3]], baseline) == []
    assert causes_of(model, [{"text": f"{row['text']} crypto"} for row in NORMAL[:8]], baseline)
