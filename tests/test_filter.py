"""Behaviour among other processes: pipes, signals, files and exit statuses."""

import os
import resource
import shutil
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import COMMAND, ROOT, jsonl, parse, start, textclf, topic_rows, write_jsonl

from textclf_cli import DataError, load
from textclf_cli.core.threads import ordered_map
from textclf_cli.explanation.explainer import Explainer
from textclf_cli.io.batch import FastSchema, LineBatch
from textclf_cli.io.blocks import LineBlock
from textclf_cli.io.filtering import run_filter
from textclf_cli.io.rejects import Rejects

SOUP = b'{"text":"cheese soup"}\n'


def answer(process):
    process.stdin.write(SOUP)
    process.stdin.flush()
    return parse(process.stdout.readline())[0]["prediction"]


@pytest.mark.parametrize("jobs", [1, 3])
def test_a_coprocess_answers_at_once_even_if_its_model_is_overwritten(model, jobs):
    shutil.copy(model, "m.tclf")
    with start("predict", "-m", "m.tclf", "-j", jobs) as process:
        assert answer(process) == "food"
        Path("m.tclf").write_bytes(b"gone")
        assert [answer(process) for _ in range(9)] == ["food"] * 9
        assert process.communicate() == (b"", b"") and process.returncode == 0


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_marks_the_pipe(model, number, status):
    with start("predict", "-m", model, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        answer(process)
        process.send_signal(number)
        assert process.wait(20) == status
        assert process.communicate() == (b'{"textclf_failed":', b"")


def test_a_signal_leaves_the_old_output_and_no_draft(model):
    Path("out").write_text("old")
    os.mkfifo("in")
    with start("predict", "-m", model, "in", "-o", "out") as process, open("in", "wb"):
        process.terminate()
        assert process.wait(20) == 143
    assert sorted(os.listdir()) == ["in", "out"] and Path("out").read_text() == "old"


def test_a_closed_pipe_is_silent(model):
    Path("in").write_bytes(SOUP * 200_000)
    with start("predict", "-m", model, "in") as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(20), process.stderr.read()) == (141, b"")


def test_a_failed_stage_fails_the_next_even_under_rejects(model):
    half = textclf("predict", "-m", model, stdin=jsonl(topic_rows(50)) + b"oops\n", status=65).stdout
    for command in (["train", "-o", "new.tclf"], ["eval"], ["predict", "-m", model]):
        assert "earlier stage" in textclf(*command, "--rejects", "bad", stdin=half, status=65).stderr
    assert os.listdir() == []


def test_output_permissions_and_links(model):
    textclf("predict", "-m", model, "-o", "out", stdin=SOUP, umask=0o027)
    assert stat.S_IMODE(os.stat("out").st_mode) == 0o640
    os.chmod("out", 0o600)
    os.symlink("out", "link")
    textclf("predict", "-m", model, "-o", "link", stdin=SOUP * 2)
    assert stat.S_IMODE(os.stat("out").st_mode) == 0o600 and len(parse(Path("out").read_bytes())) == 2


def test_an_output_may_not_be_an_input(model):
    rows = jsonl(topic_rows(30))
    Path("in").write_bytes(rows)
    shutil.copy(model, "m")
    os.link("in", "alias")
    textclf("train", "in", "-o", "alias", status=2)
    for options in (["-o", "in"], ["-o", "m"], ["--rejects", "./in"], ["-o", "new", "--rejects", "new"]):
        textclf("predict", "-m", "m", "in", *options, status=2)
    with open("in", "rb") as source, open("in", "ab") as appended:
        assert start("predict", "-m", "m", "-o", "in", stdin=source).wait() == 2
        assert start("predict", "-m", "m", "in", stdout=appended).wait() == 2
    assert Path("in").read_bytes() == rows and sorted(os.listdir()) == ["alias", "in", "m"]


def test_an_unwritable_output_is_found_before_the_input_ends():
    with start("train", "-o", "missing/m.tclf") as process:
        assert process.wait(20) == 74 and b"missing/m.tclf" in process.stderr.read()


def test_a_missing_input_is_found_before_any_output(model):
    result = textclf("predict", "-m", model, write_jsonl("in", topic_rows(3)), "typo", status=74)
    assert result.stdout == b"" and "typo: No such file" in result.stderr


def test_a_full_disk_keeps_the_old_file(model):
    Path("out").write_text("old")

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    result = textclf("predict", "-m", model, "-o", "out", stdin=SOUP * 999, status=74, preexec_fn=limit)
    assert "out:" in result.stderr and os.listdir() == ["out"] and Path("out").read_text() == "old"


def test_fifos_are_read_and_written_directly():
    os.mkfifo("in")
    os.mkfifo("out")
    with start("train", "in", "-o", "out") as process, open("out", "rb") as out:
        write_jsonl("in", topic_rows(30))
        assert len(out.read()) == parse(process.stdout.read())[0]["bytes"]
    assert stat.S_ISFIFO(os.stat("out").st_mode)


def test_the_model_variable_stands_in_only_where_a_model_is_required(model):
    env = {"TEXTCLF_MODEL": str(model)}
    assert textclf("predict", stdin=SOUP, env=env).record["prediction"] == "food"
    assert (
        textclf("eval", stdin=[{"text": "soup", "label": "food", "prediction": "x"}], env=env).record["accuracy"] == 0
    )


def test_messages_hold_no_escape_codes(model):
    assert "\x1b" not in textclf("predict", "-m", model, "\x1b[2J", status=74).stderr


def test_predict_imports_nothing_heavy(model):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "predict", "-m", model]
    lines = subprocess.run(command, input=SOUP, capture_output=True, check=True).stderr.decode().splitlines()
    imported = {line.split("|")[-1].strip() for line in lines}
    assert "numpy" in imported and not imported & {"rich", "torch", "nlpaug", "sentencepiece", "sklearn"}


@pytest.mark.parametrize("jobs", [1, 2, 7])
def test_ordered_map_keeps_the_order_up_to_an_error(jobs):
    results = []
    with pytest.raises(ZeroDivisionError):
        for result in ordered_map(lambda n: (n, 1 / (500 - n)), range(1000), jobs):
            results.append(result[0])
    assert results == list(range(500))


@pytest.mark.parametrize("saved", ["encoder", "cnn-char", "linear"])
def test_explain_takes_the_empty_batch_before_a_bad_first_record(saved):
    model = load(ROOT / "tests" / "saved_models" / f"format1-{saved}.tclf", device="cpu")
    batch, written = LineBatch(LineBlock.of(b'{"body":"soup"}\n', "in"), FastSchema(["text"])), []
    with pytest.raises(DataError, match='in:1: no field "text"'):
        run_filter([batch], lambda one: Explainer(model, ["text"]).explain(one)[0], written.extend, Rejects(), jobs=1)
    assert written == []
