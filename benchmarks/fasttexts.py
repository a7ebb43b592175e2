"""The three runtimes of fastText, and which of them is the fastest at a job."""

import subprocess
import sys
from importlib import import_module
from pathlib import Path

from common import run, seconds

PEER = Path(__file__).with_name("fasttext_peer.py")
PEER_MODULES = {"fasttext-new": "fasttext_new", "fasttext-turbo": "fasttext"}  # the likelier winner first
TIMED_OUT = 124  # the exit status of `timeout`


def runtimes(python, command):
    """By runtime, the command that does what a `fasttext` command does. `python` has both of PEER_MODULES."""
    _check(python)
    return {name: [python, PEER, module, *command[1:]] for name, module in PEER_MODULES.items()} | {"fastText": command}


def modules(python):
    """The two Python runtimes, imported into this process. `python` must be of the same version as this one."""
    _check(python)
    sys.path.append(run(python, "-c", "import site; print(site.getsitepackages()[0])").decode().strip())
    return [import_module(module) for module in PEER_MODULES.values()]


def _check(python):
    if not python:
        sys.exit("this table needs --peers: a Python that has fasttext-turbo and fasttext-new")


def race(work, ours, theirs, repeats=2, one_core=False):
    """The name of the fastest runtime for the `fasttext` command `theirs`, textclf's time, and that runtime's.

    Each runtime gets one run, which is stopped once it is slower than the best so far.
    """
    commands, times = runtimes(work.peers, theirs), {}
    for name, command in commands.items():
        limit = min(times.values(), default=0)  # 0 is none
        try:
            [times[name]] = seconds([["timeout", f"{limit:.3f}", *command]], 1, one_core)
        except subprocess.CalledProcessError as error:
            if error.returncode != TIMED_OUT:
                raise
    fastest = min(times, key=times.get)
    [first] = seconds([ours], 1, one_core)
    our_best, their_best = seconds([ours, commands[fastest]], repeats - 1, one_core)
    return fastest, min(first, our_best), min(times[fastest], their_best)
