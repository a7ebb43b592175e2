"""Two processes on this machine, over loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers import ENVIRONMENT, parse, small_variant, topic_rows, write_encoder, write_jsonl

import textclf_cli


def torchrun(*arguments):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = ["--nproc-per-node", 2, "--master-addr", "127.0.0.1", "--master-port", port]
    command = [sys.executable, "-m", "torch.distributed.run", *launch, "-m", "textclf_cli", "train", *arguments]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(list(map(str, command)), env=ENVIRONMENT | {"GLOO_SOCKET_IFNAME": "lo"}, **pipes)


def finished(process, ok=True):
    out, err = process.communicate(timeout=240)
    assert (process.returncode == 0) == ok, err.decode()
    return parse(out), err.decode()


@pytest.mark.parametrize("arch", ["boe", "rnn", "cnn", "vdcnn", "encoder"])
def test_two_processes_write_one_model(arch, tmp_path):
    options = small_variant(arch, tmp_path) | {"batch_size": 16, "epochs": 15 if arch == "vdcnn" else 4}
    if arch == "encoder":
        options["no_freeze"] = True
    flags = [
        word for name, value in options.items() for word in (f"--{name.replace('_', '-')}", value) if word is not True
    ]
    (summary,), _ = finished(torchrun(write_jsonl("in", topic_rows(601)), *flags, "--device", "cpu", "-o", "m"))
    assert summary["rows"] == 601 and textclf_cli.evaluate(textclf_cli.load("m"), topic_rows(90, 1))["accuracy"] > 0.9


def test_two_processes_share_an_encoders_micro_batches(tmp_path):
    rows = [row | {"text": row["text"] + " the" * 200} for row in topic_rows(61)]
    options = ["--arch", "encoder", "--encoder", write_encoder(tmp_path / "tiny"), "--no-freeze", "--epochs", 1]
    finished(torchrun(write_jsonl("in", rows), *options, "--device", "cpu", "-o", "m"))
    assert textclf_cli.evaluate(textclf_cli.load("m"), rows)["accuracy"] > 0.9


def test_two_processes_learn_what_one_does_with_both_batches():
    """Without dropout the steps are the same sums. Batches of one or two rows leave a process idle at times."""
    options = {"arch": "boe", "dim": 8, "epochs": 1, "word_dropout": 0, "layer_dropout": 0, "device": "cpu"}
    flags = [word for name, value in options.items() for word in (f"--{name.replace('_', '-')}", value)]
    rows, dev = topic_rows(61), topic_rows(61, seed=1)
    alone = textclf_cli.train(rows, dev=dev, batch_size=2, **options)
    finished(torchrun(write_jsonl("in", rows), "--dev", write_jsonl("dev", dev), *flags, "--batch-size", 1, "-o", "m"))
    assert textclf_cli.load("m").probabilities(rows) == pytest.approx(alone.probabilities(rows), abs=2e-3)


@pytest.mark.parametrize("lost", [0, 1])
def test_a_lost_worker_fails_the_run_and_the_checkpoint_resumes_it(lost):
    options = [
        write_jsonl("in", topic_rows(3000)),
        "--arch",
        "boe",
        "--epochs",
        20,
        "--patience",
        99,
        "--device",
        "cpu",
    ]
    process = torchrun(*options, "--checkpoint", "state", "-o", "m")
    while not os.path.exists("state") and process.poll() is None:
        time.sleep(0.01)
    workers = sorted(map(int, Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()))
    os.kill(workers[lost], signal.SIGKILL)
    assert "bug in textclf" not in finished(process, ok=False)[1]
    assert not os.path.exists("m") and not any(os.path.exists(f"/proc/{worker}") for worker in workers)
    assert "resuming after epoch" in finished(torchrun(*options, "--checkpoint", "state", "-o", "m"))[1]
    if lost:
        finished(torchrun(*options, "--checkpoint", "other", "-o", "whole"))
        assert Path("m").read_bytes() == Path("whole").read_bytes()


def test_pipes_and_linear_models_are_refused():
    assert "name files" in finished(torchrun("--arch", "boe", "-o", "m"), ok=False)[1]
    assert "without torchrun" in finished(torchrun(write_jsonl("in", topic_rows(9)), "-o", "m"), ok=False)[1]
