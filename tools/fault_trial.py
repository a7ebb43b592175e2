"""One run of a command for faults.py, in a scratch folder, and the checks that hold after any fault."""

import os
import shutil
import signal
import subprocess
from collections.abc import Callable, Collection
from contextlib import chdir, suppress
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any, Self

from fault_recipes import RECIPES, TEXTCLF

PATIENCE = 120  # seconds; more is a hang


class Trial:
    """A run whose output is one file, which replaces an old one whole or not at all."""

    OLD = b"an earlier result\n"

    def __init__(self, name: str, shared: Path, chance: Random) -> None:
        self.name, self.shared, self.chance = name, shared, chance
        self.recipe = RECIPES[name]
        *self.options, self.input = self.recipe.arguments.split()
        self.output_option, self.result_path = self.recipe.output.split()
        self.output: str | None = self.result_path  # a fault may send the output elsewhere
        shutil.copytree(shared / "inputs", ".", dirs_exist_ok=True)
        self.data = Path(self.input).read_bytes()
        for folder in ("home", "tmp"):
            os.mkdir(folder)
        self.environment = os.environ | {"HOME": os.path.abspath("home"), "TMPDIR": os.path.abspath("tmp")}
        if "--encoder encoder" in self.recipe.arguments:  # its caches are meant to stay
            self.environment["XDG_CACHE_HOME"] = str(shared / "cache")
        self.environment.pop("PYTHONUNBUFFERED", None)  # it would hide a failure of the last flush
        self.processes: list[subprocess.Popen[bytes]] = []
        self.write_old_result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.processes:
            with process:
                process.kill()

    def write_old_result(self) -> None:
        Path(self.result_path).write_bytes(self.OLD)

    def result(self) -> bytes:
        return Path(self.result_path).read_bytes()

    def expected(self) -> bytes:
        """The result of a run with no fault."""
        path = self.shared / self.name
        if not path.exists():
            with TemporaryDirectory() as folder, chdir(folder), type(self)(self.name, self.shared, Random(0)) as clean:
                process = clean.start()
                said = process.communicate(timeout=PATIENCE)[1]
                assert process.returncode == 0, f"it fails with no fault: {said!r}"
                path.write_bytes(clean.result())
        return path.read_bytes()

    def too_little_room(self) -> int:
        """A limit on the size of files that the run is sure to reach."""
        return self.chance.randrange(len(self.expected()))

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
        self.files_before = self.files()
        output = [self.output_option, self.output] if self.output else []
        return self.spawn([*self.options, self.input, *output, *more], **options)

    def files(self) -> set[Path]:
        """All that is in the scratch folder, but for the cache folder that torch makes and leaves empty."""
        return set(Path().rglob("*")) - set(Path("tmp").glob("torchinductor_*"))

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
        if process.returncode:
            self.check_after_failure(may_be_whole)
        else:
            assert self.result() == self.expected(), "the output is wrong"
        assert not (left := self.files() - self.files_before), f"left behind: {left}"
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
            raise AssertionError("a process outlived the command")

    def check_after_failure(self, may_be_whole: bool) -> None:
        if self.result() != self.OLD:
            assert may_be_whole, "the old output is gone"
            assert self.result() == self.expected(), "the output is wrong"
