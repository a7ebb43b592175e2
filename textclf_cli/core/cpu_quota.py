"""How much CPU time Linux's control groups allow this process.

A container that is limited to two CPUs still sees all of its host's, and a thread for each would only be throttled.
"""

import math
from contextlib import suppress
from pathlib import Path

OWN_GROUPS = Path("/proc/self/cgroup")
GROUPS = Path("/sys/fs/cgroup")


def cpu_quotas() -> list[int]:
    """The limits of this process's group and of those above it, each rounded up to whole CPUs."""
    quotas = []
    for folder in _group_folders():
        with suppress(OSError, ValueError):  # no such group here, or "max" for no limit
            allowed, period = map(int, _quota_and_period(folder))
            if allowed > 0 and period > 0:  # version 1 has -1 for no limit
                quotas.append(math.ceil(allowed / period))
    return quotas


def _group_folders() -> list[Path]:
    """The folders of this process's groups up to the root, which is where a container finds its own group."""
    folders = []
    with suppress(OSError, ValueError):  # not Linux
        for line in OWN_GROUPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):  # version 2 names no controllers
                group = Path(path.lstrip("/"))
                folders += [GROUPS / controllers / each for each in (group, *group.parents)]
    return folders


def _quota_and_period(folder: Path) -> list[str]:
    if (folder / "cpu.max").exists():  # version 2
        return (folder / "cpu.max").read_text().split()
    return [(folder / name).read_text() for name in ("cpu.cfs_quota_us", "cpu.cfs_period_us")]
