"""Prediction in a forked process, after its parent has used torch's threads and locks."""

import os
import subprocess
import sys
from pathlib import Path

from helpers import ENVIRONMENT, ROOT

# The scripts run in a fresh interpreter: it needs several OpenMP threads, and a hang must not take pytest with it.
EVERY_MODEL = """
import multiprocessing, os, signal, sys, threading, time
import torch
import textclf_cli
from textclf_cli.models.neural.threads import COMPUTE_LOCK

TEXTS = ["soup and an oven " * 30, "we had a goal " * 30] * 20
PATHS = sys.argv[1:]
MODELS = [textclf_cli.load(path) for path in PATHS]
torch.set_num_threads(2)


def labels(model):
    return [answer["prediction"] for answer in model.predict(TEXTS) + model.predict(TEXTS[:1])]


def inherited_and_loaded(number):
    found = labels(MODELS[number]), labels(textclf_cli.load(PATHS[number]))
    torch.ones(1 << 20).sum()  # large enough to be divided among threads, as a real model's operations are
    return found


def predicting_in_another_thread(started):
    with COMPUTE_LOCK:
        started.set()
        time.sleep(0.2)


expected = [labels(model) for model in MODELS]
torch.ones(1 << 20).sum()
with multiprocessing.get_context("fork").Pool(2) as pool:
    found = pool.map_async(inherited_and_loaded, range(len(MODELS))).get(90)
assert found == [(each, each) for each in expected]

started = threading.Event()
threading.Thread(target=predicting_in_another_thread, args=[started]).start()
started.wait()
cnn = next(number for number, path in enumerate(PATHS) if "cnn" in path)
if os.fork() == 0:
    signal.alarm(60)
    os._exit(0 if inherited_and_loaded(cnn) == found[cnn] else 1)
assert os.wait()[1] == 0
assert labels(MODELS[cnn]) == expected[cnn]
"""

FIRST_LOADED_IN_THE_WORKER = """
import multiprocessing, sys
import torch
import textclf_cli


def predict(path):
    answers = textclf_cli.load(path).predict(["soup and an oven " * 30] * 100)
    torch.ones(1 << 20).sum()
    return answers


torch.set_num_threads(2)
torch.ones(1 << 20).sum()
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert len(pool.apply_async(predict, sys.argv[1:]).get(60)) == 100
"""


def run(script, paths):
    Path("script.py").write_text(script)
    env = {name: value for name, value in ENVIRONMENT.items() if name != "OMP_NUM_THREADS"}
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "script.py", *map(os.fspath, paths)]
    done = subprocess.run(command, capture_output=True, text=True, env=env, timeout=240)
    assert (done.returncode, done.stderr) == (0, "")


def test_every_saved_model_predicts_in_a_forked_worker():
    run(EVERY_MODEL, sorted((ROOT / "tests/saved_models").glob("format1-*.tclf")))


def test_a_worker_can_load_a_network_after_its_parent_has_used_torch_itself():
    run(FIRST_LOADED_IN_THE_WORKER, [ROOT / "tests/saved_models/format1-cnn-char.tclf"])
