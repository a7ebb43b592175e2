"""Reads sizes such as 2GB and times such as 5m."""

import re

from textclf_cli.core.runtime import DEFAULT_MEMORY
from textclf_cli.errors import UsageError, quote

LEAST_MEMORY = 200 * 10**6
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 2**10, "mi": 2**20, "gi": 2**30}


def parse_size(size: str | int | None, option: str = "--max-size") -> int | None:
    """Bytes, from a number with a decimal (MB) or binary (MiB) unit."""
    if size is None:
        return None
    match = re.fullmatch(r"([0-9]{0,15}\.?[0-9]{1,15}) ?([kmg]i?)?b?", str(size).strip().lower())
    if not match or not float(match[1]):
        raise UsageError(f"{option} takes a size such as 500kB, 2MB or 4GB, not {quote(size)}")
    return int(float(match[1]) * _UNITS[match[2] or ""])


def parse_memory(size: str | int | None) -> int:
    """The bytes that `--memory` allows."""
    memory = parse_size(size, "--memory") or DEFAULT_MEMORY
    if memory < LEAST_MEMORY:
        raise UsageError(f"--memory is at least {LEAST_MEMORY // 10**6}MB")
    return memory


def parse_seconds(time: str | float) -> float:
    """Seconds, from a number with an optional unit: s, m, min or h."""
    match = re.fullmatch(r"([0-9]*\.?[0-9]+) ?(s|m|min|h)?", str(time).lower())
    if not match or not float(match[1]):
        raise UsageError(f"--budget takes a time such as 90s, 5m or 1h, not {quote(time)}")
    return float(match[1]) * {"s": 1, "m": 60, "h": 3600}[(match[2] or "s")[0]]
