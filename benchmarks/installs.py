"""Install Canter as users do, outside the checkout, and use it there.

python benchmarks/installs.py                   # every Python, origin and extra; it needs uv
python benchmarks/installs.py --python 3.12 --origin git --extra search --pip

Each fresh environment trains and evaluates with no extras. Every command that needs an extra must
then be refused with status 2, and must work once the install command in that refusal has been run.
The git URL installs the last commit, and the other origins the working tree.
"""

import argparse
import itertools
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTHONS = ("3.11", "3.12", "3.13")
ORIGINS = ("wheel", "git", "clone", "editable")
TRAIN = "CartPole-v1 --steps 2048 --workers 0 --set evaluation.episodes=4"
CHECK = "--seconds 0.3 --set time_limit=20"
SEARCH = "--trials 1 --seeds 1 --jobs 1 --set search.final_seeds=1"
NEEDS = {
    "report": ["report run"],
    "search": [f"search {TRAIN} {SEARCH}"],
    "onnx": ["export run policy.onnx"],
    "minari": ["record run mine-v0 --episodes 1", f"train {TRAIN} --algo bc --set dataset=mine-v0"],
    "play": ["play run --video run.mp4"],
    "tensorboard": [f"train {TRAIN} --tensorboard", f"train {TRAIN} --tensorboard --seeds 1"],
    "atari": [f"check ALE/Pong-v5 {CHECK}"],
    "box2d": [f"check LunarLander-v3 {CHECK}"],
    "mujoco": [f"check Hopper-v5 {CHECK}"],
    "pettingzoo": [f"check classic/tictactoe-v3 {CHECK}", f"check mpe/simple_spread-v4 {CHECK}"],
    "ray": ["train CartPole-v1 --cluster 127.0.0.1:6379"],
}
ONLY_REFUSED = {"ray"}
"""Working would take a cluster, which `tests/distributed` has."""
# With these, the checkout could stand in for the install, or each command would compile JAX anew.
UNSET = ("PYTHONPATH", "VIRTUAL_ENV", "PYTHONDONTWRITEBYTECODE", "UV_COMPILE_BYTECODE")


class Failure(Exception):
    pass


def run(folder: Path, *words: object, status: int = 0) -> str:
    """Run a command in `folder`, and return its standard error."""
    variables = {name: value for name, value in os.environ.items() if name not in UNSET}
    variables |= {"MINARI_DATASETS_PATH": str(folder / "datasets"), "PIP_COMPILE": "0"}
    command = [str(word) for word in words]
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    if done.returncode != status:
        raise Failure(
            f"{shlex.join(command)} ended with {done.returncode}, not {status}:\n"
            f"{done.stdout}{done.stderr}"
        )
    return done.stderr


def try_install(folder: Path, python: str, source: list[str], extras: list[str], pip: bool) -> None:
    own_python, canter = folder / "venv/bin/python", folder / "venv/bin/canter"
    run(folder, "uv", "venv", "--python", python, *["--seed"] * pip, "venv")
    run(folder, "uv", "pip", "install", "--python", own_python, *source)
    if pip:  # The dependencies stay, as pip would take a minute over them.
        run(folder, own_python, "-m", "pip", "install", "--force-reinstall", "--no-deps", *source)
    run(folder, canter, "train", *TRAIN.split(), "--out", "run")
    run(folder, canter, "eval", "run", "--episodes", 2)
    print("  trains and evaluates")
    # Every refusal comes first, since one extra may bring another's packages.
    cures = {}
    for extra in extras:
        for command in NEEDS[extra]:
            said = run(folder, canter, *command.split(), status=2)
            if not (cure := re.search(rf"needs the {extra} extra\. Run: (.+)", said)):
                raise Failure(f"canter {command} doesn't say how to get {extra}:\n{said}")
            cures[extra] = cure[1]
    for extra, cure in cures.items():
        run(folder, "sh", "-c", cure)
        for command in () if extra in ONLY_REFUSED else NEEDS[extra]:
            run(folder, canter, *command.split())
        print(f"  {extra}: {cure}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--python", nargs="+", default=PYTHONS, help="versions for uv, or paths")
    parser.add_argument("--origin", nargs="+", default=ORIGINS, choices=ORIGINS)
    parser.add_argument("--extra", nargs="+", default=list(NEEDS), choices=list(NEEDS))
    parser.add_argument("--pip", action="store_true", help="install with pip in place of uv")
    asked, failed = parser.parse_args(), False
    with tempfile.TemporaryDirectory() as built:
        run(Path(built), "uv", "build", "--wheel", "--out-dir", built, ROOT)
        sources = {
            "wheel": [str(next(Path(built).glob("*.whl")))],
            "git": [f"git+{ROOT.as_uri()}"],
            "clone": [str(ROOT)],
            "editable": ["-e", str(ROOT)],
        }
        for python, origin in itertools.product(asked.python, asked.origin):
            print(f"Python {python}, {origin}", flush=True)
            with tempfile.TemporaryDirectory() as folder:
                try:
                    try_install(Path(folder), python, sources[origin], asked.extra, asked.pip)
                except Failure as failure:
                    print(f"  FAILED: {failure}")
                    failed = True
    sys.exit(failed)


if __name__ == "__main__":
    main()
