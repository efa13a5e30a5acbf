"""Install the peers in an environment of their own, and print the path of its Python."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

REQUIREMENTS = Path(__file__).resolve().with_name("peers.txt")
ROOT = REQUIREMENTS.parents[1]
VENV = ROOT / ".venv-peers"


def peers_python() -> Path:
    """Return the peers' interpreter, installing them first unless `peers.txt` is installed."""
    python = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    installed = VENV / REQUIREMENTS.name
    if not installed.exists() or installed.read_text() != REQUIREMENTS.read_text():
        print(f"Installing the peers in {VENV}", file=sys.stderr)
        if not python.exists():
            subprocess.run([_system_python(), "-m", "venv", VENV], check=True)
        install = [python, "-m", "pip", "install", "--quiet", "-r", REQUIREMENTS, "-e", ROOT]
        subprocess.run(install, check=True, stdout=sys.stderr)
        shutil.copy(REQUIREMENTS, installed)
    return python


def _system_python() -> str:
    """Look past the active environment: the system's pip may know of a CPU build of PyTorch."""
    outside = [x for x in os.get_exec_path() if Path(x) != Path(sys.executable).parent]
    return shutil.which("python3", path=os.pathsep.join(outside)) or sys.executable


if __name__ == "__main__":
    print(peers_python())
