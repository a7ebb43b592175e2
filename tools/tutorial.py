"""Runs the commands of docs/tutorial.md on a terminal. As a script, it rewrites the page with their output."""

import re
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).parent.parent
sys.path.insert(0, str(ROOT / "tests"))

from helpers import run_on_terminal, with_textclf_on_the_path  # noqa: E402

PAGE = ROOT / "docs/tutorial.md"
# A line that starts with a prompt, and the output shown under it.
STEP = re.compile(r"^\$ (.*)\n(?:(?!\$ |```).*\n)*", re.MULTILINE)
STYLE = re.compile(r"\x1b\[[0-9;]*m")


def with_fresh_output(page, folder):
    """The page, with what each command prints now when they are run in order in an empty folder."""
    shutil.copytree(ROOT / "examples", Path(folder, "examples"))

    def run(step):
        shown = run_on_terminal(["bash", "-o", "pipefail", "-c", step[1]], with_textclf_on_the_path(), folder)
        lines = [f"$ {step[1]}", *STYLE.sub("", shown).splitlines()]
        return "".join(line.rstrip() + "\n" for line in lines)

    return STEP.sub(run, page)


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        PAGE.write_text(with_fresh_output(PAGE.read_text(), temporary))
