import subprocess
import sys

from helpers import ENVIRONMENT

PROGRAM = """
import signal, time
from textclf_cli.commands import main

class Interrupted:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)

def run():
    Interrupted()
    time.sleep(20)
    return 0

main._run = run
main.main()
"""


def test_a_signal_that_arrives_in_a_finalizer_still_stops_the_command():
    result = subprocess.run([sys.executable, "-c", PROGRAM], env=ENVIRONMENT, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (143, "")
