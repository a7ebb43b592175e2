"""One run of a command for faults.py, in a scratch folder, and the checks that hold after any fault."""

import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from random import Random
from typing import Any, Self

ROOT = Path(__file__).resolve().parent.parent
TEXTCLF = [sys.executable, "-m", "textclf_cli"]
PATIENCE = 120  # seconds; more is a hang
OLD = b"an earlier result\n"
TOPICS = {"food": "soup cheese crème oven", "sport": "goal coach match 足球", "travel": "ferry hotel visa airport"}

# Each also gets `-o out`. The last argument is the input that faults tamper with.
RECIPES = {
    "train": "train rows.jsonl",
    "predict": "predict -m linear.tclf rows.jsonl",
    "explain": "explain -m linear.tclf rows.jsonl",
    "eval": "eval -m linear.tclf rows.jsonl",
    "calibrate": "calibrate -q -m linear.tclf rows.jsonl",
    "drift": "drift -m linear.tclf --effect 3 rows.jsonl",
    "audit": "audit rows.jsonl",
    "inspect": "inspect linear.tclf",
    "tokenize": "tokenize rows.jsonl",
    "augment": "augment --dropout 0.2 --balance rows.jsonl",
    "convert": "convert rows.jsonl",
    "convert to CSV": "convert --to csv rows.jsonl",
    "split": "split rows.jsonl",
    "vectors train": "vectors train --dim 8 --epochs 1 --jobs 1 rows.jsonl",
    "vectors nearest": "vectors nearest soup --vectors words.vec",
    "vectors plot": "vectors plot soup goal ferry --vectors words.vec",
    "vectors embed": "vectors embed --device cpu -m network.tclf rows.jsonl",
}


def prepare(shared: Path) -> None:
    """Makes the files that the recipes read."""
    chance, inputs = Random(0), shared / "inputs"
    inputs.mkdir()
    with open(inputs / "rows.jsonl", "w", encoding="utf-8") as file:
        for index in range(600):
            topic, other = chance.choices(list(TOPICS), k=2)
            words = [*chance.choices(TOPICS[topic].split(), k=4), f"word{index}", "the"]
            row = {"text": " ".join(words), "label": topic if index % 20 else other}
            file.write(json.dumps(row, ensure_ascii=False) + "\n")
    words = " ".join(TOPICS.values()).split()
    rows = (f"{word} {chance.gauss():.4f} {chance.gauss():.4f} {chance.gauss():.4f}\n" for word in words)
    (inputs / "words.vec").write_text("".join(rows), encoding="utf-8")
    shutil.copy(ROOT / "tests/saved_models/format1-boe.tclf", inputs / "network.tclf")
    subprocess.run([*TEXTCLF, "train", "rows.jsonl", "-o", "linear.tclf"], cwd=inputs, capture_output=True, check=True)


class Trial:
    def __init__(self, name: str, shared: Path, chance: Random) -> None:
        self.name, self.shared, self.chance = name, shared, chance
        *self.options, self.input = RECIPES[name].split()
        self.output: str | None = "out"
        shutil.copytree(shared / "inputs", ".", dirs_exist_ok=True)
        self.data = Path(self.input).read_bytes()
        Path("out").write_bytes(OLD)
        for folder in ("home", "tmp"):
            os.mkdir(folder)
        self.environment = os.environ | {"HOME": os.path.abspath("home"), "TMPDIR": os.path.abspath("tmp")}
        self.environment.pop("PYTHONUNBUFFERED", None)  # it would hide a failure of the last flush
        self.processes: list[subprocess.Popen[bytes]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.processes:
            with process:
                process.kill()

    def expected(self) -> bytes:
        """The output of a run with no fault."""
        path = self.shared / self.name
        if not path.exists():
            command = [*TEXTCLF, *RECIPES[self.name].split(), "-o", str(path)]
            subprocess.run(command, cwd=self.shared / "inputs", capture_output=True, check=True)
        return path.read_bytes()

    def spawn(self, arguments: list[str], before: Callable[[], object] = bool, **pipes: Any) -> subprocess.Popen[bytes]:
        """`before` runs in the child. A session of its own shows whether the command leaves any process."""

        def set_up() -> None:
            for number in (signal.SIGINT, signal.SIGHUP):  # ignored in a background job, and under nohup
                signal.signal(number, signal.SIG_DFL)
            before()

        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | pipes
        command = [*TEXTCLF, *arguments]
        self.processes.append(
            subprocess.Popen(command, env=self.environment, preexec_fn=set_up, start_new_session=True, **pipes)
        )
        return self.processes[-1]

    def start(self, *more: str, **options: Any) -> subprocess.Popen[bytes]:
        self.files = set(Path().rglob("*"))
        output = ["-o", self.output] if self.output else []
        return self.spawn([*self.options, self.input, *output, *more], **options)

    def ends(
        self, statuses: Collection[int], saying: str | None, may_be_whole: bool = False, stdin: Any = None
    ) -> None:
        """A failure must say `saying`, or nothing if that is None, and leave the old output."""
        process = self.processes[-1]
        said = process.communicate(stdin, PATIENCE)[1].decode(errors="replace")
        assert process.returncode in statuses, f"status {process.returncode}: {said}"
        assert all(line.startswith("textclf: ") for line in said.splitlines()), f"not a plain message: {said}"
        if process.returncode:
            assert saying in said if saying else not said, f"the wrong message: {said}"
        result = Path("out").read_bytes()
        if not process.returncode or (may_be_whole and result != OLD):
            assert result == self.expected(), "the output is wrong"
        else:
            assert result == OLD, "the old output is gone"
        assert not (left := set(Path().rglob("*")) - self.files), f"left behind: {left}"
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
            raise AssertionError("a process outlived the command")
