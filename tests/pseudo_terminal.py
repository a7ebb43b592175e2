"""Runs a command on a pseudo-terminal of its own, and plays the person at its keyboard."""

import fcntl
import os
import pty
import select
import subprocess
import termios
import time

from helpers import COMMAND, ENVIRONMENT

ENTER, LEFT, CTRL_C, CTRL_D = "\r", "\x1b[D", "\x03", "\x04"
NEW_SCREEN = "\x1b[H"


class Terminal:
    """A terminal of 80 columns and 24 rows. `stdin` is the bytes to pipe in."""

    def __init__(self, *arguments, stdin=b"", env=None, program=COMMAND):
        self.keys, self.device = pty.openpty()
        termios.tcsetwinsize(self.device, (24, 80))
        self.first_mode = termios.tcgetattr(self.device)
        self.shown = b""
        self.process = subprocess.Popen(
            [*program, *map(str, arguments)],
            stdin=subprocess.PIPE,
            stdout=self.device,
            stderr=self.device,
            env=ENVIRONMENT | {"TERM": "xterm-256color"} | (env or {}),
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(2, termios.TIOCSCTTY, 0),
        )
        with self.process.stdin as pipe:
            pipe.write(stdin)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.keys)
        os.close(self.device)

    @property
    def screen(self):
        """What was drawn last, with its escape codes."""
        return self.shown.decode(errors="replace").rpartition(NEW_SCREEN)[2]

    def press(self, keys):
        os.write(self.keys, keys.encode())

    def wait_for(self, text, seconds=120):
        ends = time.monotonic() + seconds
        while text not in self.screen:
            assert time.monotonic() < ends, self.screen
            assert self.read(0.05) or self.process.poll() is None or self.read(0), self.screen

    def read(self, seconds):
        """Takes in what the command has written, and returns whether there was anything."""
        if select.select([self.keys], [], [], seconds)[0]:
            self.shown += os.read(self.keys, 65536)
            return True
        return False

    def status(self):
        """Waits for the command to end."""
        ends = time.monotonic() + 60
        while self.process.poll() is None or self.read(0):
            assert time.monotonic() < ends, self.screen
            self.read(0.02)
        return self.process.returncode

    @property
    def is_restored(self):
        return termios.tcgetattr(self.device) == self.first_mode and "\x1b[?25h\x1b[?1049l" in self.screen
