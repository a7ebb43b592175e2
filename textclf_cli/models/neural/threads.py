"""torch's CPU threads: how many there are, who may use them, and what becomes of them in a forked process.

torch's OpenMP thread pool does not survive a fork: a child that starts a parallel operation waits for ever for
threads that only its parent has. So in a forked process torch computes on one thread, as in its own DataLoader.
"""

import multiprocessing
import os
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

import torch

# Held while a network predicts. One caller at a time gets all of torch's threads; the others tokenize meanwhile.
COMPUTE_LOCK = RLock()

_forked_since_import = False


def _after_fork_in_child() -> None:
    global _forked_since_import
    _forked_since_import = True
    torch.set_num_threads(1)
    COMPUTE_LOCK.release()


if hasattr(os, "register_at_fork"):
    # A fork waits for a prediction in another thread to end. Otherwise the child would inherit this lock, and any
    # inside torch, held by a thread that it does not have.
    os.register_at_fork(
        before=COMPUTE_LOCK.acquire, after_in_parent=COMPUTE_LOCK.release, after_in_child=_after_fork_in_child
    )


def _is_forked() -> bool:
    """Whether this process is a fork. A worker may first import this module after its parent has used torch."""
    is_worker = multiprocessing.parent_process() is not None
    return _forked_since_import or (is_worker and multiprocessing.get_start_method(allow_none=True) == "fork")


def set_threads(jobs: int) -> None:
    """Gives torch `jobs` threads, or fewer where more would hang or take more than this process was allotted."""
    if _is_forked():
        torch.set_num_threads(1)
    elif "OMP_NUM_THREADS" in os.environ:  # a cluster engine sets it to divide a machine among processes
        torch.set_num_threads(min(jobs, torch.get_num_threads()))
    else:
        torch.set_num_threads(jobs)


@contextmanager
def one_thread_a_batch(wanted: bool) -> Iterator[int]:
    """If `wanted`, makes torch single-threaded for a while. Gives the number of batches to run side by side.

    A batch for each thread is twice as fast as dividing every small operation among them.
    """
    if not wanted:
        yield 1
        return
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield threads
    finally:
        torch.set_num_threads(threads)
