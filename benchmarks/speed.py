"""Run every benchmark behind docs/speed.md. Any arguments are passed to `compare.py`."""

import subprocess
import sys
from pathlib import Path

from peers import peers_python

HERE = Path(__file__).resolve().parent

if __name__ == "__main__":
    for command in (
        [sys.executable, HERE / "compare.py", *sys.argv[1:]],
        [sys.executable, HERE / "limits.py"],
        [sys.executable, HERE / "operations.py"],
        # TorchRL is among the peers of stepping, and Canter is installed beside it.
        [peers_python(), HERE / "stepping.py"],
    ):
        subprocess.run(command, check=True)
        print(flush=True)
