import os
import random
import subprocess
from pathlib import Path

import pytest
from helpers import (
    ENVIRONMENT,
    FILLER,
    on_terminal,
    textclf,
    topic_rows,
    with_textclf_on_the_path,
    write_encoder,
    write_jsonl,
)

import textclf_cli
from textclf_cli.core.deadline import Deadline, OutOfTime
from textclf_cli.core.runtime import Runtime
from textclf_cli.io.batch import object_batches
from textclf_cli.io.rejects import Rejects
from textclf_cli.training import search
from textclf_cli.training.fitting import fit
from textclf_cli.training.options import Invocation, TrainOptions
from textclf_cli.training.plan import read_plan
from textclf_cli.training.recipes import Recipe

QUICK = ["--arch", "auto", "--encoder", "none", "--budget", "6s"]


def shouted(count):
    """Only the case tells the labels apart."""
    chance = random.Random(0)
    texts = [" ".join(chance.choices(FILLER, k=6)) for _ in range(count)]
    return [{"body": text.upper() if n % 2 else text, "label": n % 2} for n, text in enumerate(texts)]


def shell(command):
    env = ENVIRONMENT | with_textclf_on_the_path()
    subprocess.run(command, shell=True, check=True, env=env, capture_output=True)


def test_it_finds_what_the_default_misses_and_its_command_gives_the_same_bytes():
    summary = textclf("train", write_jsonl("my rows", shouted(200)), *QUICK, "--text", "body", "-o", "m").record
    (chosen,) = [trial for trial in summary["leaderboard"] if trial["chosen"]]
    assert "--keep-case" in summary["command"] and chosen["score"] == 1 > summary["leaderboard"][-1]["score"] + 0.3
    found = Path("m").rename("found").read_bytes()
    shell(summary["command"])
    assert Path("m").read_bytes() == found


def test_an_augmented_trial_learns_what_its_pipe_would():
    rows = topic_rows(200, noise=0.2)
    plan, raw = read_plan(object_batches(rows), None, TrainOptions(seed=3), Rejects(), Runtime())
    recipe = Recipe(plan.options).changed(augmented=True)
    shell(recipe.command(Invocation([write_jsonl("in", rows)], {"-o": "m"})))
    tried = fit(recipe.plan(plan, raw, Runtime()), Runtime()).scorer
    assert (textclf_cli.load("m").scorer.weights == tried.weights).all()


def test_a_terminal_gets_the_leaderboard():
    shown = on_terminal("train", write_jsonl("in", topic_rows(60)), *QUICK[:-1], "1s", "-o", "m")
    assert "rows/s" in shown and "textclf train --arch" in shown


def test_no_time_still_gives_the_default_model(caplog):
    summary = textclf_cli.train(topic_rows(60), arch="auto", budget="0.0001s", encoder="none").summary
    assert [trial["options"] for trial in summary["leaderboard"]] == [""] and "longer than --budget" in caplog.text


def test_limits_bind():
    options = {"arch": "auto", "budget": "1s", "encoder": "none", "metric": "macro_f1"}
    assert len(textclf_cli.train(topic_rows(300), max_size="6kB", **options).to_bytes()) <= 6000
    with pytest.raises(textclf_cli.UsageError, match="no model reaches --min-speed"):
        textclf_cli.train(topic_rows(60), min_speed=1e9, **options)


@pytest.mark.parametrize(
    ("cached", "encoder", "tried"),
    [(False, None, False), (True, None, True), (True, "none", False), (False, "tiny", True)],
)
def test_an_encoder_is_tried_only_if_named_or_cached(monkeypatch, cached, encoder, tried):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", os.path.abspath("cache"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr(search, "PATHS", [])
    monkeypatch.setattr(search, "DEFAULT_ENCODER", "nobody/tiny")
    if cached:  # as a download leaves it
        folder, revision = Path("cache/models--nobody--tiny"), "a" * 40
        write_encoder(str(folder / "snapshots" / revision))
        (folder / "refs").mkdir()
        (folder / "refs" / "main").write_text(revision)
    if encoder == "tiny":
        write_encoder("tiny")
    summary = textclf_cli.train(topic_rows(60), arch="auto", encoder=encoder).summary
    trials = [trial["options"] for trial in summary["leaderboard"] if trial["arch"] == "encoder"]
    assert bool(trials) == tried and summary["failed_trials"] == []
    assert all(f"--encoder {encoder or 'nobody/tiny'} " in options for options in trials)


@pytest.fixture
def short_search(monkeypatch):
    monkeypatch.setattr(search, "PATHS", [[{"cost": 2}]])


@pytest.mark.parametrize("metric", ["accuracy", "macro_f1", "micro_f1"])
@pytest.mark.parametrize("none_label", [None, "travel"])
def test_a_trial_scores_what_eval_would(short_search, metric, none_label):
    dev = topic_rows(90, seed=2, noise=0.3) + [{"text": "", "label": label} for label in ("food", "travel")]
    dev += [{"text": "привет мир", "label": label} for label in ("travel", "food", "drink")]
    options = {"arch": "auto", "encoder": "none", "metric": metric, "none_label": none_label}
    summary = textclf_cli.train(topic_rows(90), dev=dev, **options).summary
    (chosen,) = [trial for trial in summary["leaderboard"] if trial["chosen"]]
    assert chosen["score"] == summary["held_out"][metric]


def test_the_command_keeps_the_old_tokenizer_and_the_none_label():
    rows = topic_rows(150, noise=0.2)
    textclf_cli.train(rows, tokenizer="sentencepiece", vocab_size=60, ngrams=3, seed=4).save("old")
    options = ["--like", "old", "--none-label", "travel", "--seed", 0, *QUICK[:-1], "1s"]
    summary = textclf("train", write_jsonl("in", rows), *options, "-o", "m").record
    found = Path("m").rename("found").read_bytes()
    shell(summary["command"])
    assert Path("m").read_bytes() == found and "--none-label travel" in summary["command"]


@pytest.mark.parametrize("error", [RuntimeError("out of memory"), textclf_cli.ModelError("no such encoder")])
def test_a_failed_trial_costs_only_itself(short_search, monkeypatch, caplog, error):
    def failing(plan, *rest):
        if plan.options.arch == "encoder":
            raise error
        return fit(plan, *rest)

    monkeypatch.setattr(search, "fit", failing)
    monkeypatch.setattr(search, "quiet_transformers", lambda: None)
    model = textclf_cli.train(topic_rows(60), arch="auto", encoder="some/name")
    assert [trial["arch"] for trial in model.summary["failed_trials"]] == ["encoder"]
    assert str(error) in caplog.text and model.predict(["bread and soup"])[0]["prediction"] == "food"


def test_a_deadline_foresees_an_overrun_only_if_asked(monkeypatch):
    now = 0
    monkeypatch.setattr("textclf_cli.core.deadline.time.monotonic", lambda: now)
    eager, patient = (Runtime(deadline=Deadline(10, foresee)) for foresee in (True, False))
    for runtime in (eager, patient):
        runtime.advance("Learning", 0)
    now = 4  # a fifth is done, so the stage will take 20
    patient.advance("Learning", 0.2)
    with pytest.raises(OutOfTime):
        eager.advance("Learning", 0.2)
    now = 11
    with pytest.raises(OutOfTime):
        patient.advance("Learning", 0.2)


@pytest.mark.parametrize("arch", ["linear", "nb", "svm", "boe"])
def test_a_fit_stops_at_its_first_step_past_the_deadline(arch):
    plan, _ = read_plan(object_batches(topic_rows(60)), None, TrainOptions(arch=arch), Rejects(), Runtime())
    stages = []
    with pytest.raises(OutOfTime):
        fit(plan, Runtime(progress=lambda stage, _: stages.append(stage), deadline=Deadline(-1)))
    assert len(stages) == 1
