"""A time limit for work that can be given up, such as one trial of a search."""

import time
from threading import Lock

STEADY_FRACTION = 0.15  # once so much of a stage is done, its pace can be trusted


class OutOfTime(Exception):
    """The work has passed its deadline, or is sure to."""


class Deadline:
    """Stops work after so many seconds.

    With `foresee`, it also stops a stage whose pace so far shows that it will overrun. That is wrong for work that
    keeps to a budget of its own.
    """

    def __init__(self, seconds: float, foresee: bool = False) -> None:
        self._ends = time.monotonic() + seconds
        self._foresee = foresee
        self._lock = Lock()
        self._stage = ""
        self._stage_started = 0.0
        self._done = 0.0

    def check(self, stage: str, fraction: float) -> None:
        """Notes that a further `fraction` of the stage is done, and raises OutOfTime if the work must stop."""
        with self._lock:
            now = time.monotonic()
            if stage != self._stage:
                self._stage = stage
                self._stage_started = now
                self._done = 0.0
            self._done += fraction
            needed = 0.0
            if self._foresee and self._done > STEADY_FRACTION:
                needed = (now - self._stage_started) * max(1 - self._done, 0) / self._done
            if now + needed > self._ends:
                raise OutOfTime
