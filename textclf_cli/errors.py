"""What can go wrong through no fault of the program. Each kind carries its exit status."""

import json
from typing import Any


class TextclfError(Exception):
    status = 70


class GateError(TextclfError):
    """A gate such as `--min` was not met."""

    status = 1
    report: dict[str, Any]  # from `eval`: the record that the gates judged


class UsageError(TextclfError, ValueError):
    """Options that are wrong whatever the data."""

    status = 2


class DataError(TextclfError, ValueError):
    """Records that cannot be read or learned from."""

    status = 65


class ModelError(TextclfError, ValueError):
    """A file that is not a whole model, or that is too new."""

    status = 65


class DeviceError(TextclfError):
    """A GPU that is missing or failed, or too little memory."""

    status = 74


def quote(value: object, limit: int = 60) -> str:
    """A user's value for a message: as JSON, and short. A long list is cut between its items if it can be."""
    text = _as_json(value)
    if len(text) <= limit:
        return text
    if isinstance(value, list):
        for count in range(min(len(value) - 1, limit // 3), 0, -1):
            start = f"{_as_json(value[:count])} and {len(value) - count:,} more"
            if len(start) <= limit:
                return start
    return text[: limit - 3] + "..."


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=repr)
