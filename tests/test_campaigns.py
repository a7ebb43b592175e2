"""A slice of each campaign in tools/. docs/developing.md tells how to run them whole."""

import subprocess
import sys

import pytest
from helpers import ENVIRONMENT, ROOT


def campaign(name, *options):
    done = subprocess.run([sys.executable, ROOT / "tools" / name, *options], capture_output=True, env=ENVIRONMENT)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
    return done.stdout.decode().splitlines()[-1]


def test_fuzzed_inputs():
    assert campaign("fuzz.py", "--inputs", "2000") == "2,000 inputs, 0 failures"


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and nameless drafts")
def test_injected_faults():
    commands = ["train", "predict", "split", "convert to CSV", "vectors nearest"]
    assert campaign("faults.py", "--once", "--commands", *commands) == "21 faults, 0 failures"
