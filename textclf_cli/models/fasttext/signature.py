"""Recognises a fastText file by its first bytes, and tells a user how to import it."""

import os
import shlex

MAGIC = (793712314).to_bytes(4, "little")


def import_line(path: str) -> str:
    """The shell command that makes a model beside this fastText file."""
    if path.startswith("-"):  # it would be taken for an option
        path = os.path.join(os.curdir, path)
    stem, suffix = os.path.splitext(path)
    output = f"{stem}.imported.tclf" if suffix == ".tclf" else f"{stem}.tclf"
    return shlex.join(["textclf", "import", path, "-o", output])
