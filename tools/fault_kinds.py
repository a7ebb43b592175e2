"""The faults of faults.py. Each starts a trial's command, does it harm, and says how it must end."""

import errno
import os
import resource
import select
import signal
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import BinaryIO

from fault_trial import PATIENCE, Trial
from xopen import xopen

MODEL_WRITERS = ("train", "calibrate")  # they need -o, and write a summary to standard output after it


def disk_fills(trial: Trial) -> None:
    room = trial.chance.randrange(len(trial.expected()))
    trial.environment["PYTHONDONTWRITEBYTECODE"] = "1"  # Python would keep a cache file that was cut short
    trial.start(before=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    trial.ends([74], ": File too large")


def full_output(trial: Trial) -> None:
    trial.output = "/dev/full"
    trial.start()
    trial.ends([74], "/dev/full: No space left")


def full_rejects(trial: Trial) -> None:
    Path(trial.input).write_bytes(trial.data + b"oops\n")
    trial.start("--rejects", "/dev/full")
    trial.ends([74], "/dev/full: No space left")


def full_stdout(trial: Trial) -> None:
    trial.output = "out" if trial.name in MODEL_WRITERS else None
    with open("/dev/full", "wb") as full:
        trial.start(stdout=full)
    trial.ends([74], "<stdout>: No space left", may_be_whole=True)


def closed_pipe(trial: Trial) -> None:
    trial.output = "out" if trial.name in MODEL_WRITERS else None
    reader, writer = os.pipe()
    os.close(reader)
    trial.start(stdout=writer)
    os.close(writer)
    trial.ends([141], None, may_be_whole=True)


def closed_stdin_and_stderr(trial: Trial) -> None:
    trial.start(before=lambda: (os.close(0), os.close(2)))
    trial.ends([0], None)


def start_on_fifo(trial: Trial) -> tuple[subprocess.Popen[bytes], BinaryIO]:
    """Returns once the command has opened its input, and so has set everything else up."""
    os.unlink(trial.input)
    os.mkfifo(trial.input)
    process, deadline = trial.start(), time.monotonic() + PATIENCE
    while process.poll() is None and time.monotonic() < deadline:
        try:
            descriptor = os.open(trial.input, os.O_WRONLY | os.O_NONBLOCK)
        except OSError as error:
            assert error.errno == errno.ENXIO  # no reader yet
            time.sleep(0.01)
        else:
            os.set_blocking(descriptor, True)
            return process, open(descriptor, "wb", buffering=0)
    raise AssertionError("the command never opened its input")


def signal_while_reading(number: int, trial: Trial) -> None:
    process, fifo = start_on_fifo(trial)
    with fifo:
        fifo.write(trial.data[: trial.chance.randrange(len(trial.data))])
        time.sleep(trial.chance.uniform(0, 0.05))
        process.send_signal(number)
        trial.ends([-number if number == signal.SIGKILL else 128 + number], None)


def signal_while_working(trial: Trial) -> None:
    """A race with the end of the run, which either side may win."""
    process, fifo = start_on_fifo(trial)
    with fifo:
        fifo.write(trial.data)
    time.sleep(0.1 * trial.chance.random() ** 3)
    process.send_signal(number := trial.chance.choice([signal.SIGINT, signal.SIGTERM, signal.SIGHUP]))
    trial.ends([0, 128 + number], None, may_be_whole=True)


def model_replaced(trial: Trial) -> None:
    _, fifo = start_on_fifo(trial)
    with fifo:
        fifo.write(trial.data[: (cut := trial.chance.randrange(len(trial.data)))])
        Path(trial.options[trial.options.index("-m") + 1]).write_bytes(b"half a new model")
        fifo.write(trial.data[cut:])
    trial.ends([0], None)


def model_damaged(trial: Trial) -> None:
    path = Path(next(name for name in [*trial.options, trial.input] if name.endswith(".tclf")))
    data = path.read_bytes()
    at = trial.chance.randrange(len(data))
    path.write_bytes(trial.chance.choice([data[:at], data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :]]))
    trial.start()
    trial.ends([65], f"{path}: cannot use this model")


def read_only_home(trial: Trial) -> None:
    os.chmod("home", 0o555)  # root could write all the same, but a file there would count as left behind
    trial.start()
    trial.ends([0], None)


def c_locale(trial: Trial) -> None:
    trial.environment |= {"LANG": "C", "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    trial.start()
    trial.ends([0], None)


def empty_environment(trial: Trial) -> None:
    trial.environment = {name: value for name, value in os.environ.items() if name == "PYTHONPATH"}
    trial.start()
    trial.ends([0], None)


def output_is_input(trial: Trial) -> None:
    os.symlink(trial.input, "link")
    trial.output = trial.chance.choice([trial.input, f"home/../{trial.input}", "link"])
    trial.start()
    trial.ends([2], "this run also uses")
    assert Path(trial.input).read_bytes() == trial.data


def compressed_and_cut(trial: Trial) -> None:
    data, trial.input = trial.data, f"{trial.input}.{trial.chance.choice(['gz', 'bz2', 'xz', 'zst'])}"
    with xopen(trial.input, "wb", threads=0) as file:
        file.write(data)
    size = os.path.getsize(trial.input)
    os.truncate(trial.input, trial.chance.choice([size - 1, trial.chance.randrange(8, size)]))
    trial.start(*["--rejects", "bad"] * ("rows" in trial.input))
    trial.ends([65], f"{trial.input}: ")


def invalid_utf8(trial: Trial) -> None:
    lines, row = trial.data.split(b"\n"), trial.chance.randrange(600)
    lines[row] = lines[row].replace(b" the", b" \xff")
    Path(trial.input).write_bytes(b"\n".join(lines))
    trial.start()
    trial.ends([65], f"{trial.input}:{row + 1}: ")


def read_from_dead_stage(trial: Trial, written: bytes, saying: str) -> None:
    trial.input = "-"
    trial.start("--rejects", "bad", stdin=subprocess.PIPE)
    trial.ends([65], saying, stdin=written)


def stage_terminated(trial: Trial) -> None:
    stage = trial.spawn(["convert"], stdin=subprocess.PIPE, bufsize=0)
    stage.stdin.write(trial.data)
    assert select.select([stage.stdout], [], [], PATIENCE)[0]
    stage.terminate()
    read_from_dead_stage(trial, stage.stdout.read(), "an earlier stage")


def stage_killed(trial: Trial) -> None:
    """It dies in the middle of writing a record that is too long for the pipe."""
    Path("long.jsonl").write_bytes(trial.data + b'{"label":"food","text":"' + b"soup " * 500_000 + b'"}\n')
    stage = trial.spawn(["convert", "long.jsonl"])
    written = stage.stdout.read(len(trial.data) + trial.chance.randrange(100_000))
    stage.kill()
    read_from_dead_stage(trial, written + stage.stdout.read(), "ends in the middle")


# Each with what a command's recipe must hold for the fault to apply.
FAULTS: dict[str, tuple[Callable[[Trial], None], str]] = {
    "disk-fills": (disk_fills, ""),
    "full-output": (full_output, ""),
    "full-stdout": (full_stdout, ""),
    "full-rejects": (full_rejects, "rows.jsonl"),
    "closed-pipe": (closed_pipe, ""),
    "closed-stdin-and-stderr": (closed_stdin_and_stderr, ""),
    "sigint": (partial(signal_while_reading, signal.SIGINT), ""),
    "sigterm": (partial(signal_while_reading, signal.SIGTERM), ""),
    "sigkill": (partial(signal_while_reading, signal.SIGKILL), ""),
    "late-signal": (signal_while_working, ""),
    "model-replaced": (model_replaced, " -m "),
    "model-damaged": (model_damaged, ".tclf"),
    "read-only-home": (read_only_home, ""),
    "c-locale": (c_locale, ""),
    "empty-environment": (empty_environment, ""),
    "output-is-input": (output_is_input, ""),
    "cut-compressed-records": (compressed_and_cut, "rows.jsonl"),
    "cut-compressed-vectors": (compressed_and_cut, "words.vec"),
    "invalid-utf8": (invalid_utf8, "rows.jsonl"),
    "stage-terminated": (stage_terminated, "rows.jsonl"),
    "stage-killed": (stage_killed, "rows.jsonl"),
}
