"""Where textclf keeps what it can fetch or compute again."""

import os
from pathlib import Path


def cache_folder() -> Path:
    """textclf's folder under $XDG_CACHE_HOME or else ~/.cache. It may not exist yet."""
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "textclf")
