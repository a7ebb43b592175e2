"""Ordered work on threads. The kernels release the GIL, and all threads share one model."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from itertools import pairwise
from queue import Empty, SimpleQueue
from threading import Event, Lock, Semaphore, Thread
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.cpu_quota import cpu_quotas

Item = TypeVar("Item")
Result = TypeVar("Result")
_JOBS = ContextVar("jobs", default=1)


def cores_for(jobs: int | None) -> int:
    """The number of threads for `--jobs`. By default, and for -1, it is all the cores that the process may use."""
    if jobs and jobs > 0:
        return int(jobs)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cores, *cpu_quotas()])


def jobs_here() -> int:
    """The `jobs` of the `ordered_map` that runs this thread, or 1. It tells a source of items how many it feeds."""
    return _JOBS.get()


@contextmanager
def feeding(jobs: int) -> Iterator[None]:
    """Sets what `jobs_here` returns, for a caller that fetches the first item before it calls `ordered_map`."""
    token = _JOBS.set(jobs)
    try:
        yield
    finally:
        _JOBS.reset(token)


def ordered_map(function: Callable[[Item], Result], items: Iterable[Item], jobs: int) -> Iterator[Result]:
    """Like `map`, on `jobs` threads and a few items ahead. A finished result never waits for the next item."""
    if jobs == 1:
        return (function(item) for item in items)  # `map` would take a stray StopIteration for the end
    return _Pool(function, iter(items), jobs).results()


class _Pool(Generic[Item, Result]):
    """The threads of `ordered_map`. Each fetches its own item, so that a blocked read holds up nobody with work."""

    def __init__(self, function: Callable[[Item], Result], items: Iterator[Item], jobs: int) -> None:
        self.function = function
        self.items = items
        self.jobs = jobs
        self.unstarted = jobs
        self.fetching = Lock()
        self.room = Semaphore(2 * jobs)
        self.stopped = Event()
        # A queue for each item, in the items' order, which gets that item's result or error.
        self.in_order: SimpleQueue[SimpleQueue[tuple[Result] | BaseException]] = SimpleQueue()

    def results(self) -> Iterator[Result]:
        self._add_worker()
        try:
            while True:
                outcome = _take(_take(self.in_order))
                if isinstance(outcome, _End):
                    return
                if isinstance(outcome, BaseException):
                    raise outcome
                self.room.release()
                yield outcome[0]
        finally:
            self.stopped.set()
            self.room.release()

    def _add_worker(self) -> None:
        if self.unstarted:
            self.unstarted -= 1
            Thread(target=self._work, daemon=True).start()  # a daemon, since it may be stuck reading stdin

    def _work(self) -> None:
        _JOBS.set(self.jobs)
        while self.room.acquire() and not self.stopped.is_set():
            outcome: SimpleQueue[tuple[Result] | BaseException] = SimpleQueue()
            try:
                with self.fetching:
                    self.in_order.put(outcome)
                    item = next(self.items, _End())
                    if isinstance(item, _End):
                        raise item
                    self._add_worker()  # one an item, so that a small input starts few
                outcome.put((self.function(item),))
            except BaseException as error:
                outcome.put(error)
                return
        self.room.release()  # passes the stop on


def _take(queue: "SimpleQueue[Item]") -> Item:
    """Waits for an item. It wakes now and then, as a signal that lands on another thread would not end the wait."""
    while True:
        with suppress(Empty):
            return queue.get(timeout=0.2)


class _End(Exception):
    """There are no more items."""


def slices(sizes: NDArray[np.int64], total: int) -> list[slice]:
    """Cuts a sequence into runs whose sizes add up to about `total`."""
    runs = np.cumsum(sizes + 1) // total
    bounds = [0, *(np.flatnonzero(np.diff(runs)) + 1).tolist(), len(sizes)]
    return [slice(start, end) for start, end in pairwise(bounds)]
