"""What to raise when a library cannot use a part of an encoder."""

from collections.abc import Iterator
from contextlib import contextmanager

from textclf_cli.errors import DeviceError, ModelError, UsageError


@contextmanager
def building() -> Iterator[None]:
    """Turns a failure to build a part of an encoder into a ModelError. No library here has one type for that."""
    try:
        yield
    except (MemoryError, ImportError, DeviceError, ModelError, UsageError):
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(f"its encoder cannot be built ({cause})") from None
