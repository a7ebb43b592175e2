"""The manual's `--pipepart` recipe, as it is printed there."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ENVIRONMENT, ROOT, jsonl, textclf, topic_rows

(RECIPE,) = re.findall(r"```sh\n(parallel --pipepart.*?)```", (ROOT / "docs/clusters.md").read_text(), re.DOTALL)
ODD_LINES = b'\n{"text": null, "id": 12345678901234567890}\r\n{"text": "soup \xe2\x80\xa8 \\ud83d", "n": 1.10}\n'


def run_recipe(model, data, slots):
    shutil.copy(model, "router.tclf")
    Path("in.jsonl").write_bytes(data)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = ENVIRONMENT | {"PATH": path, "PARALLEL": f"--jobs {slots} --joblog log", "PARALLEL_HOME": os.getcwd()}
    return subprocess.run(["bash", "-c", RECIPE], env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=240)


@pytest.mark.parametrize("slots", [2, 5])
def test_the_same_bytes_as_one_process(model, slots):
    data = b"\xef\xbb\xbf" + ODD_LINES.join(jsonl(topic_rows(500, seed)) for seed in range(10)).rstrip()
    done = run_recipe(model, data, slots)
    assert (done.returncode, done.stderr) == (0, b"")
    assert len(Path("log").read_text().splitlines()[1:]) >= slots
    assert Path("out.jsonl").read_bytes() == textclf("predict", "-m", model, "-j", 1, "in.jsonl").stdout


@pytest.mark.parametrize("place", [0, 1500, 3000])
def test_a_failed_block_fails_the_run(model, place):
    Path("out.jsonl").write_text("old")
    rows = topic_rows(3000)
    done = run_recipe(model, jsonl(rows[:place]) + b'{"no text": 1}\n' + jsonl(rows[place:]), slots=3)
    assert done.returncode == 65 and b'no field "text"' in done.stderr
    assert Path("out.jsonl").read_text() == "old"
