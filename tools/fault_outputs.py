"""Trials of the commands whose output is not one file that appears whole: `--output-dir`, a checkpoint, `label`."""

import fcntl
import os
import pty
import select
import signal
import subprocess
import termios
from collections.abc import Callable, Collection
from pathlib import Path
from threading import Event, Thread
from typing import Any

from fault_recipes import RECIPES, TEXTCLF
from fault_trial import PATIENCE, Trial

NEW_SCREEN = b"\x1b[H"
BETWEEN_FILES = b"\0next file\0"
KEYS = b"\r" * 20 + b"\x04"  # accepts the label of twenty records, then Ctrl-D


class FolderTrial(Trial):
    """A run with `--output-dir`. After a failure each file is the old one or the new, and a rerun finishes the job."""

    def write_old_result(self) -> None:
        """Only textclf's own files may be replaced, so it writes the old ones too, with another option."""
        other = ["--top", "2"] if self.recipe.command == "predict" else ["--seed", "1"]
        self.run_unharmed(*other)
        self.old_files = self.contents()

    def run_unharmed(self, *more: str) -> None:
        arguments = [*self.recipe.arguments.split(), *self.recipe.output.split(), *more]
        subprocess.run([*TEXTCLF, *arguments], capture_output=True, check=True, timeout=PATIENCE)

    def contents(self) -> list[bytes]:
        return [path.read_bytes() for path in sorted(Path(self.result_path).glob("[!.]*"))]

    def result(self) -> bytes:
        return BETWEEN_FILES.join(self.contents())

    def too_little_room(self) -> int:
        return self.chance.randrange(max(map(len, self.expected().split(BETWEEN_FILES))))

    def check_after_failure(self, may_be_whole: bool) -> None:
        new_files = self.expected().split(BETWEEN_FILES)
        for found, old, new in zip(self.contents(), self.old_files, new_files, strict=True):
            assert found in (old, new), "a file is neither the old one nor the new"
        if self.processes[-1].returncode != -signal.SIGKILL:  # its drafts stay until the next run
            assert not (left := self.files() - self.files_before), f"left behind: {left}"
        for original in (self.shared / "inputs").iterdir():
            if original.is_file():
                Path(original.name).unlink()  # it may have become a FIFO
                Path(original.name).write_bytes(original.read_bytes())
        self.run_unharmed()
        assert self.contents() == new_files, "the rerun is wrong"


class CheckpointTrial(Trial):
    """A run with `--checkpoint`, which may leave that file. After a failure, a rerun gives the same model."""

    CHECKPOINT = Path("run.ckpt")

    def files(self) -> set[Path]:
        return super().files() - {self.CHECKPOINT}

    def check_after_failure(self, may_be_whole: bool) -> None:
        super().check_after_failure(may_be_whole)
        if self.CHECKPOINT.exists():
            Path(self.input).unlink()  # it may have become a FIFO
            Path(self.input).write_bytes(self.data)
            self.output = self.result_path
            self.start()
            self.ends([0], None)


class LabelTrial(Trial):
    """A run of `label` on a pseudo-terminal, at which a thread types. A failure keeps each earlier answer whole."""

    OLD = b'{"text":"an earlier answer","label":"food"}\n'

    def start(self, *more: str, before: Callable[[], object] = bool, **options: Any) -> subprocess.Popen[bytes]:
        self.keyboard, self.terminal = pty.openpty()
        self.first_mode = termios.tcgetattr(self.terminal)
        self.asked, self.stop_typing = Event(), Event()
        self.typist = Thread(target=self.type_keys)

        def take_terminal() -> None:
            fcntl.ioctl(self.terminal, termios.TIOCSCTTY, 0)
            before()

        process = super().start(*more, before=take_terminal, **options)
        self.typist.start()
        return process

    def type_keys(self) -> None:
        """Types at the first screen, since earlier keys are dropped. It reads on, or the command would block."""
        shown = b""
        while not self.stop_typing.is_set():
            if select.select([self.keyboard], [], [], 0.02)[0]:
                shown += os.read(self.keyboard, 65536)
            if NEW_SCREEN in shown and not self.asked.is_set():
                os.write(self.keyboard, KEYS)
                self.asked.set()

    def hang_up(self) -> None:
        """Closes the terminal, as when its window or connection goes."""
        if not self.stop_typing.is_set():
            self.stop_typing.set()
            self.typist.join()
            os.close(self.keyboard)
            os.close(self.terminal)

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        if self.processes:
            self.hang_up()

    def too_little_room(self) -> int:
        return self.chance.randrange(len(self.OLD), len(self.expected()))

    def ends(self, statuses: Collection[int], *more: Any, **options: Any) -> None:
        super().ends(statuses, *more, **options)
        if not self.stop_typing.is_set() and self.processes[-1].returncode != -signal.SIGKILL:
            assert termios.tcgetattr(self.terminal) == self.first_mode, "the terminal is not restored"

    def check_after_failure(self, may_be_whole: bool) -> None:
        answers = self.result()
        assert answers.startswith(self.OLD), "the earlier answers are gone"
        assert self.expected().startswith(answers) and answers.endswith(b"\n"), "an answer is wrong or cut short"


def kind_of_trial(name: str) -> type[Trial]:
    if RECIPES[name].command == "label":
        return LabelTrial
    if "--checkpoint" in RECIPES[name].arguments:
        return CheckpointTrial
    return FolderTrial if RECIPES[name].output.startswith("--output-dir") else Trial
