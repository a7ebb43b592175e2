"""Single keys from the terminal itself, so that standard input is free to be a pipe."""

import codecs
import os
import re
import select
import termios
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from textclf_cli.errors import UsageError

ESCAPE_SECONDS = 0.05  # after so long, an ESC was the key and not the start of another's code
PASTE_START, PASTE_END = "\x1b[200~", "\x1b[201~"
# The alternate screen, no cursor, and marks round pasted text; then all three undone.
ENTER_SCREEN = "\x1b[?1049h\x1b[?25l\x1b[?2004h"
LEAVE_SCREEN = "\x1b[?2004l\x1b[?25h\x1b[?1049l"

# A key that is not a character has a name in angle brackets.
NAMES = {
    "\r": "<enter>",
    "\n": "<enter>",
    "\t": "<tab>",
    "\x7f": "<backspace>",
    "\x08": "<backspace>",
    "\x1b": "<escape>",
    "\x04": "<ctrl-d>",
    "\x15": "<ctrl-u>",
    "\x1a": "<ctrl-z>",
    "\x1b[5~": "<page-up>",
    "\x1b[6~": "<page-down>",
} | {
    start + letter: name
    for start in ("\x1b[", "\x1bO")
    for letter, name in zip("ABCD", ("<up>", "<down>", "<right>", "<left>"), strict=True)
}
PASTED = "<pasted>"  # the text follows
_KEY = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1bO.|\r\n|.", re.DOTALL)
_UNFINISHED = re.compile(r"\x1b(\[[0-?]*[ -/]*|O)?")


class Keyboard:
    """Reads the keys of a terminal."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.decoder = codecs.getincrementaldecoder("utf-8")("ignore")
        self.unread = ""

    def key(self, seconds: float) -> str | None:
        """A character, or the name of another key. None if there was none in that time, or it has no use."""
        if not self.unread and not self._fill(seconds):
            return None
        while _UNFINISHED.fullmatch(self.unread) and self._fill(ESCAPE_SECONDS):
            pass
        if self.unread.startswith(PASTE_START):  # its digits and line ends must not answer anything
            while PASTE_END not in self.unread and self._fill(1):
                pass
            pasted, _, self.unread = self.unread.removeprefix(PASTE_START).partition(PASTE_END)
            return PASTED + " ".join(pasted.split())
        match = _KEY.match(self.unread)
        if match is None:
            return None
        self.unread = self.unread[match.end() :]
        code = match[0].replace("\r\n", "\r")
        return code if code.isprintable() else NAMES.get(code)

    def _fill(self, seconds: float) -> bool:
        if not select.select([self.descriptor], [], [], seconds)[0]:
            return False
        data = os.read(self.descriptor, 4096)
        if not data:
            raise OSError("the terminal was closed")
        self.unread += self.decoder.decode(data)
        return True


def open_terminal() -> TextIO:
    """The process's terminal, to draw on. Its descriptor can be read too."""
    try:
        descriptor = os.open("/dev/tty", os.O_RDWR)
    except OSError:  # as under setsid, where a standard stream may be a terminal all the same
        streams = [stream for stream in (2, 1, 0) if os.isatty(stream)]
        if not streams:
            advice = "in a script, give the records their labels with jq or the like"
            raise UsageError(f"this command reads keys from a terminal, and there is none; {advice}") from None
        descriptor = os.dup(streams[0])
    return open(descriptor, "w", encoding="utf-8", errors="replace")


@contextmanager
def taking_over(terminal: TextIO) -> Iterator[Keyboard]:
    """Gives the whole screen and each key as it is pressed, and restores the terminal however the block ends.

    Keys that were pressed before are dropped, since they would answer for a record that nobody has seen.
    """
    before = termios.tcgetattr(terminal)
    mode = termios.tcgetattr(terminal)
    mode[tty.IFLAG] &= ~(termios.IXON | termios.ICRNL)
    mode[tty.LFLAG] &= ~(termios.ECHO | termios.ICANON | termios.IEXTEN)
    mode[tty.CC][termios.VMIN], mode[tty.CC][termios.VTIME] = 1, 0
    for signal_key in termios.VSUSP, termios.VQUIT:  # either would leave the terminal as it is now
        mode[tty.CC][signal_key] = os.fpathconf(terminal.fileno(), "PC_VDISABLE")
    try:
        termios.tcsetattr(terminal, termios.TCSAFLUSH, mode)
        terminal.write(ENTER_SCREEN)
        yield Keyboard(terminal.fileno())
    finally:
        with suppress(OSError, termios.error):  # the terminal may be gone
            termios.tcsetattr(terminal, termios.TCSANOW, before)
            termios.tcflush(terminal, termios.TCIFLUSH)  # a key too many is not for the shell
            terminal.write(LEAVE_SCREEN)
            terminal.flush()
