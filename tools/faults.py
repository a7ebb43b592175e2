"""Injects seeded faults into every command. The result must be right, or a clear error that leaves nothing behind."""

# ruff: noqa: T201
import argparse
import sys
import traceback
from contextlib import chdir
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from fault_kinds import FAULTS
from fault_outputs import kind_of_trial
from fault_recipes import RECIPES, prepare

from textclf_cli.commands.app import COMMANDS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--commands", nargs="+", choices=RECIPES, default=list(RECIPES), metavar="NAME")
    parser.add_argument("--faults", nargs="+", choices=FAULTS, default=list(FAULTS), metavar="NAME")
    parser.add_argument("--once", action="store_true", help="inject each fault into just one of the commands")
    options = parser.parse_args()
    assert set(COMMANDS) <= set(RECIPES), "a command has no recipe in fault_recipes.py"
    trials = failures = 0
    with TemporaryDirectory() as shared:
        prepare(Path(shared, "inputs"), [RECIPES[command] for command in options.commands])
        for name in options.faults:
            inject, applies = FAULTS[name]
            commands = [command for command in options.commands if applies(command)]
            if options.once and commands:
                commands = [Random(f"{options.seed} {name}").choice(commands)]
            for command in commands:
                trials += 1
                with TemporaryDirectory() as folder, chdir(folder):
                    try:
                        chance = Random(f"{options.seed} {name} {command}")
                        with kind_of_trial(command)(command, Path(shared), chance) as trial:
                            inject(trial)
                    except Exception:
                        failures += 1
                        again = f"--seed {options.seed} --faults {name} --commands '{command}'"
                        print(f"FAILED {again}\n{traceback.format_exc(-1)}", flush=True)
    print(f"{trials:,} faults, {failures:,} failures")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
