"""Feeds seeded, damaged inputs to the parsers and kernels. Each must give a right answer or a clear refusal."""

# ruff: noqa: T201
import argparse
import faulthandler
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import traceback
import warnings
from collections import Counter
from contextlib import chdir, redirect_stderr
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

from fuzz_targets import TARGETS

from textclf_cli.core.keywords import UnknownKeywordError
from textclf_cli.errors import TextclfError

ROOT = Path(__file__).resolve().parent.parent
HANG_SECONDS = 60
MEMORY_MB = 4000
SANITIZER_OPTIONS = "detect_leaks=0:malloc_context_size=0:quarantine_size_mb=32"  # the last two only save time


def run_target(name: str, cases: range, seed: int, verbose: bool) -> int:
    """Counts the failures, and shows the first of each kind."""
    outcomes, seen = Counter[str](), set()
    for case in cases:
        again = f"--seed {seed} --only {name} --case {case}"
        if verbose:
            print(again, flush=True)
        signal.alarm(HANG_SECONDS)
        try:
            with redirect_stderr(StringIO()):
                TARGETS[name].run(random.Random(f"{seed} {name} {case}"))
            outcomes["accepted"] += 1
        except UnknownKeywordError:  # the target is out of date, and would seem to refuse every input
            raise
        except TextclfError:
            outcomes["refused"] += 1
        except Exception as error:
            outcomes["failed"] += 1
            frame = traceback.extract_tb(error.__traceback__)[-1]
            if (kind := (type(error), frame.filename, frame.lineno)) not in seen:
                seen.add(kind)
                print(f"FAILED {again}\n{traceback.format_exc(-3)}", flush=True)
    signal.alarm(0)
    print(f"{name}: " + ", ".join(f"{outcomes[o]:,} {o}" for o in ("accepted", "refused", "failed")), flush=True)
    return outcomes["failed"]


def run_sanitized(arguments: list[str]) -> int:
    """Builds the kernels in a copy of the tree, with bounds checks and AddressSanitizer, and runs there."""
    with TemporaryDirectory() as copy:
        ignored = shutil.ignore_patterns(".*", "*.so", "__pycache__", "build", "dist", "wheelhouse")
        shutil.copytree(ROOT, copy, ignore=ignored, dirs_exist_ok=True)
        setup = Path(copy, "setup.py")
        setup.write_text(setup.read_text().replace('"-O3"', '"-O1"').replace('"-g0"', '"-g"'))
        build = {"CC": "gcc", "CFLAGS": "-fsanitize=address", "TEXTCLF_BOUNDSCHECK": "1"}
        command = [sys.executable, "setup.py", "--quiet", "build_ext", "--inplace"]
        built = subprocess.run(command, cwd=copy, env=os.environ | build, capture_output=True, text=True)
        if built.returncode:  # otherwise it has only hundreds of hints against bounds checks
            sys.exit(built.stderr)
        libraries = [
            subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
            for name in ("libasan.so", "libstdc++.so")  # the sanitizer needs the second when C++ code throws
        ]
        sanitized = {
            "LD_PRELOAD": " ".join(libraries),
            "ASAN_OPTIONS": f"{SANITIZER_OPTIONS}:max_allocation_size_mb={MEMORY_MB}",
            "PYTHONMALLOC": "malloc",
            "PYTHONPATH": copy,
        }
        return subprocess.call([sys.executable, "tools/fuzz.py", *arguments], cwd=copy, env=os.environ | sanitized)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--inputs", type=int, default=100_000, help="shared out among all targets")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", choices=TARGETS, default=list(TARGETS))
    parser.add_argument("--case", type=int, help="run just this input")
    parser.add_argument("--verbose", action="store_true", help="name each input first, to find one that crashes")
    parser.add_argument("--sanitize", action="store_true", help=run_sanitized.__doc__)
    options = parser.parse_args()
    if options.sanitize:
        return run_sanitized([argument for argument in sys.argv[1:] if argument != "--sanitize"])
    if "ASAN_OPTIONS" not in os.environ:  # the sanitizer reserves terabytes, and has a limit of its own
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_MB << 20, MEMORY_MB << 20))
        faulthandler.enable()
    faulthandler.register(signal.SIGALRM, chain=True)  # a hang ends with a stack, even inside a kernel
    warnings.simplefilter("error", RuntimeWarning)  # NumPy's, about overflow and NaN
    # A kernel that has released the GIL cannot raise: it only reports a failed bounds check here.
    unraised = []
    sys.unraisablehook = lambda report: unraised.append(f"{report.exc_value!r} in {report.object}")
    inputs = failures = 0
    with TemporaryDirectory() as folder, chdir(folder):
        for name in options.only:
            count = -(-options.inputs * TARGETS[name].per_mille // 1000)
            cases = range(count) if options.case is None else range(options.case, options.case + 1)
            failures += run_target(name, cases, options.seed, options.verbose)
            inputs += len(cases)
    for report in set(unraised):
        print(f"FAILED {report}")
    print(f"{inputs:,} inputs, {failures + len(unraised):,} failures")
    return bool(failures or unraised)


if __name__ == "__main__":
    sys.exit(main())
