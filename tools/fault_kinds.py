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

from fault_outputs import CheckpointTrial, FolderTrial, LabelTrial, kind_of_trial
from fault_recipes import RECIPES
from fault_trial import PATIENCE, Trial
from xopen import xopen

MODEL_WRITERS = ("train", "calibrate", "import")  # they need -o, and write a summary to standard output after it


def disk_fills(trial: Trial) -> None:
    room = trial.too_little_room()
    trial.environment["PYTHONDONTWRITEBYTECODE"] = "1"  # Python would keep a cache file that was cut short
    trial.start(before=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    trial.ends([74], ": File too large")


def full_output(trial: Trial) -> None:
    trial.output = "/dev/full"
    if suffix := Path(trial.result_path).suffix:  # it chooses the format
        trial.output = f"full{suffix}"
        os.symlink("/dev/full", trial.output)
    trial.start()
    trial.ends([74], f"{trial.output}: No space left")


def full_rejects(trial: Trial) -> None:
    Path(trial.input).write_bytes(trial.data + b"oops\n")
    trial.start("--rejects", "/dev/full")
    trial.ends([74], "/dev/full: No space left")


def full_stdout(trial: Trial) -> None:
    trial.output = "out" if trial.recipe.command in MODEL_WRITERS else None
    with open("/dev/full", "wb") as full:
        trial.start(stdout=full)
    trial.ends([74], "<stdout>: No space left", may_be_whole=True)


def closed_pipe(trial: Trial) -> None:
    trial.output = "out" if trial.recipe.command in MODEL_WRITERS else None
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


def status_after(number: int) -> int:
    """The exit status of a command that this signal has stopped."""
    return -number if number == signal.SIGKILL else 128 + number


def signal_while_reading(number: int, trial: Trial) -> None:
    process, fifo = start_on_fifo(trial)
    with fifo:
        fifo.write(trial.data[: trial.chance.randrange(len(trial.data))])
        time.sleep(trial.chance.uniform(0, 0.05))
        process.send_signal(number)
        trial.ends([status_after(number)], None)


def signal_while_working(trial: Trial) -> None:
    """A race with the end of the run, which either side may win."""
    process, fifo = start_on_fifo(trial)
    with fifo:
        fifo.write(trial.data)
    time.sleep(trial.recipe.seconds * trial.chance.random() ** 3)
    process.send_signal(number := trial.chance.choice([signal.SIGINT, signal.SIGTERM, signal.SIGHUP]))
    trial.ends([0, status_after(number)], None, may_be_whole=True)


def signal_in_folder(number: int, trial: FolderTrial) -> None:
    """Sends it soon after the command has locked the folder. The run may have ended by then."""
    lock = Path(trial.result_path, ".textclf", "lock")
    lock.unlink()
    process, deadline = trial.start(), time.monotonic() + PATIENCE
    trial.files_before.add(lock)
    while not lock.exists() and process.poll() is None and time.monotonic() < deadline:
        time.sleep(0.001)
    time.sleep(0.05 * trial.chance.random() ** 2)
    process.send_signal(number)
    trial.ends([0, status_after(number)], None)


def signal_between_epochs(number: int, trial: CheckpointTrial) -> None:
    """Sends it soon after the first checkpoint. The run may have ended by then."""
    process, deadline = trial.start(), time.monotonic() + PATIENCE
    while not trial.CHECKPOINT.exists() and process.poll() is None and time.monotonic() < deadline:
        time.sleep(0.001)
    time.sleep(0.1 * trial.chance.random() ** 2)
    process.send_signal(number)
    trial.ends([0, status_after(number)], None, may_be_whole=True)


def signal_while_asking(number: int, trial: LabelTrial) -> None:
    process = trial.start()
    assert trial.asked.wait(PATIENCE), "it never asked"
    time.sleep(trial.chance.uniform(0, 0.05))
    process.send_signal(number)
    trial.ends([0, status_after(number)], None)


def terminal_closed(trial: LabelTrial) -> None:
    trial.start()
    assert trial.asked.wait(PATIENCE), "it never asked"
    time.sleep(trial.chance.uniform(0, 0.05))
    trial.hang_up()
    trial.ends([0, status_after(signal.SIGHUP)], None)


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
    kept = "PYTHONPATH", "XDG_CACHE_HOME"  # without the second, an encoder's run would fill the user's own cache
    trial.environment = {name: value for name, value in trial.environment.items() if name in kept}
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


def input_cut(trial: Trial) -> None:
    os.truncate(trial.input, trial.chance.randrange(8, len(trial.data)))
    trial.start()
    trial.ends([65], f"{trial.input}")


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


Applies = Callable[[str], bool]  # to the recipe of this name


def names(*parts: str) -> Applies:
    """For the recipes that have one of these in their arguments."""
    return lambda name: any(part in RECIPES[name].arguments for part in parts)


def always(name: str) -> bool:
    return True


def writes_one_file(name: str) -> bool:
    return kind_of_trial(name) in (Trial, CheckpointTrial)


def writes_a_folder(name: str) -> bool:
    return kind_of_trial(name) is FolderTrial


def asks_a_person(name: str) -> bool:
    return kind_of_trial(name) is LabelTrial


def names_its_file(name: str) -> bool:
    return not writes_a_folder(name)


def can_write_stdout(name: str) -> bool:
    """False where the output's suffix chooses the format, too."""
    return writes_one_file(name) and RECIPES[name].output == "-o out"


def can_read_a_pipe(name: str) -> bool:
    """Receipts need a regular file, and so do the parts of Parquet to keep its format."""
    return name == "split to a folder" or not writes_a_folder(name)


def both(first: Applies, second: Applies) -> Applies:
    return lambda name: first(name) and second(name)


FAULTS: dict[str, tuple[Callable[..., None], Applies]] = {
    "disk-fills": (disk_fills, always),
    "full-output": (full_output, writes_one_file),
    "full-stdout": (full_stdout, can_write_stdout),
    "full-rejects": (full_rejects, names("rows.jsonl")),
    "closed-pipe": (closed_pipe, can_write_stdout),
    "closed-stdin-and-stderr": (closed_stdin_and_stderr, always),
    "sigint": (partial(signal_while_reading, signal.SIGINT), can_read_a_pipe),
    "sigterm": (partial(signal_while_reading, signal.SIGTERM), can_read_a_pipe),
    "sigkill": (partial(signal_while_reading, signal.SIGKILL), can_read_a_pipe),
    "late-signal": (signal_while_working, can_read_a_pipe),
    "sigterm-in-folder": (partial(signal_in_folder, signal.SIGTERM), writes_a_folder),
    "sigkill-in-folder": (partial(signal_in_folder, signal.SIGKILL), writes_a_folder),
    "sigterm-between-epochs": (partial(signal_between_epochs, signal.SIGTERM), names("--checkpoint")),
    "sigkill-between-epochs": (partial(signal_between_epochs, signal.SIGKILL), names("--checkpoint")),
    "sigterm-while-asking": (partial(signal_while_asking, signal.SIGTERM), asks_a_person),
    "sigkill-while-asking": (partial(signal_while_asking, signal.SIGKILL), asks_a_person),
    "terminal-closed": (terminal_closed, asks_a_person),
    "model-replaced": (model_replaced, both(names(" -m "), can_read_a_pipe)),
    "model-damaged": (model_damaged, names(".tclf")),
    "read-only-home": (read_only_home, always),
    "c-locale": (c_locale, always),
    "empty-environment": (empty_environment, always),
    "output-is-input": (output_is_input, names_its_file),
    "cut-compressed-records": (compressed_and_cut, names("rows.jsonl")),
    "cut-compressed-vectors": (compressed_and_cut, names("words.vec")),
    "cut-binary-input": (input_cut, names("rows.parquet", "rows.xlsx", "fasttext.bin")),
    "invalid-utf8": (invalid_utf8, names("rows.jsonl")),
    "stage-terminated": (stage_terminated, both(names("rows.jsonl"), can_read_a_pipe)),
    "stage-killed": (stage_killed, both(names("rows.jsonl"), can_read_a_pipe)),
}
