"""Kill training at random moments, and check that the folder resumes and nothing is left behind.

A round starts one command five times in one folder, with `--resume` and a checkpoint after every
collection, and sends SIGKILL to that process alone. After each kill a copy of the folder is resumed
to its end. After the last, that copy must equal a run that was never stopped.
"""

import argparse
import collections
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

import canter
from canter.training import checkpoint
from canter.training.spec_file import merge

KILLS_IN_A_ROUND, PATIENCE_SECONDS, MARK = 5, 60, "CANTER_KILLED_IN"
COMMON = {
    "env": {"id": "CartPole-v1", "num_envs": 4},
    "algorithm": {"rollout_steps": 8, "network": {"hidden": [32]}},
    "schedule_steps": 10_000,
    "workers": 0,
    "evaluation": {"episodes": 2, "every_steps": 256, "periodic_episodes": 2},
}
KINDS = {
    "on-policy": {},
    "replay": {"algorithm": {"name": "dqn", "replay_size": 500, "warm_up_steps": 64}},
    "workers": {"workers": 2},
    "actors": {"algorithm": "impala", "workers": 1},
    "trial": {"seeds": 1},
}
ORDER = ["on-policy", "replay", "workers"] * 2 + ["on-policy", "replay", "actors", "trial"]
MOMENTS = {
    "start-up": (None, 3.0),
    "taking the lock": (".lock", 0.5),
    "writing the spec": ("spec.yaml", 0.01),
    "training": ("last.safetensors", 0.3),
}
"""The file whose writing is waited for, and the most seconds after that."""


def stamps(folder: Path, name: str) -> list[int]:
    return [path.stat().st_mtime_ns for path in folder.rglob(name)]


def kill(spec: dict, scratch: Path, cue: str | None, delay: float) -> None:
    (file := scratch / "spec.json").write_text(json.dumps(spec | {"checkpoint_every_seconds": 0}))
    out, log = scratch / "run", scratch / "log"
    for lock in out.rglob(".lock") if cue == ".lock" else ():
        lock.unlink()
    command = [sys.executable, "-m", "canter", "train", file, "--steps", "1e9", "--resume"]
    before, variables = cue and stamps(out, cue), os.environ | {MARK: str(scratch)}
    with log.open("w") as errors:
        process = subprocess.Popen([*command, "--out", out], env=variables, stderr=errors)
    try:
        while cue and stamps(out, cue) == before and process.poll() is None:
            time.sleep(0.005)
        time.sleep(delay)
        if process.poll() is not None:
            sys.exit(f"The command ended by itself:\n{log.read_text()}")
    finally:
        process.kill()
        process.wait()


def await_strays(scratch: Path) -> float:
    """Return how long the killed command's processes outlived it."""
    began = time.perf_counter()
    while strays := [
        process
        for process in psutil.process_iter(["environ"])
        if (process.info["environ"] or {}).get(MARK) == str(scratch)
    ]:
        if time.perf_counter() > began + PATIENCE_SECONDS:
            for process in strays:
                process.kill()
            sys.exit(f"These processes were left: {strays}")
        time.sleep(0.05)
    return time.perf_counter() - began


def rows(folder: Path) -> list[dict]:
    """Return the whole rows of the folder's one run, without their times."""
    lines = (x for path in folder.rglob("metrics.jsonl") for x in path.read_text().split("\n")[:-1])
    return [json.loads(line) | {"seconds": 0} for line in lines]


def finish(spec: dict, scratch: Path) -> int:
    """Resume a copy of the folder for a little more than it has done, and return the total."""
    shutil.rmtree(copy := scratch / "copy", ignore_errors=True)
    if (scratch / "run").exists():
        shutil.copytree(scratch / "run", copy)
    total = max((row["env_steps"] for row in rows(copy)), default=0) + 256
    canter.train(spec, out=copy, resume=True, steps=total, progress=False)
    steps = [row["env_steps"] for row in rows(copy)]
    assert steps == sorted(set(steps)), "A row of metrics is there twice"
    assert steps[-1] >= total and not list(copy.rglob("*.partial"))
    return total


def require_same_as_unbroken(spec: dict, scratch: Path, total: int) -> None:
    folders = scratch / "copy", scratch / "whole"
    canter.train(spec | {"seeds": None}, out=folders[1], steps=total, progress=False)
    assert rows(folders[0]) == rows(folders[1]), "The metrics differ"
    for name in ("last.safetensors", "best.safetensors"):
        np.testing.assert_equal(*(checkpoint.load(next(x.rglob(name))).arrays for x in folders))


def play_round(number: int, scratch: Path, counts: collections.Counter) -> None:
    kind, rng = ORDER[number % len(ORDER)], random.Random(number)
    spec, longest = merge(COMMON, KINDS[kind]) | {"seed": number}, 0.0
    for moment in rng.choices(list(MOMENTS), (1, 1, 1, 4), k=KILLS_IN_A_ROUND):
        (cue, spread), shared = MOMENTS[moment], set(Path("/dev/shm").glob("*"))
        began = time.time_ns()
        kill(spec, scratch, cue, rng.uniform(0, spread))
        longest = max(longest, await_strays(scratch))
        assert set(Path("/dev/shm").glob("*")) <= shared, "Shared memory was left"
        writing = any(stamp > began for stamp in stamps(scratch / "run", "*.partial"))
        counts.update([kind, moment, *["in the middle of a write"] * writing])
        total = finish(spec, scratch)
    if kind != "actors":  # No two asynchronous runs are the same.
        require_same_as_unbroken(spec, scratch, total)
    print(
        f"Round {number}, {kind}: {total:,} steps; no process left after {longest:.1f} s.",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=20, help="of five kills each")
    parser.add_argument("--first", type=int, default=0, help="the first round's number and seed")
    args, counts = parser.parse_args(), collections.Counter()
    for number in range(args.first, args.first + args.rounds):
        with tempfile.TemporaryDirectory() as scratch:
            play_round(number, Path(scratch), counts)
    print(f"All {args.rounds * KILLS_IN_A_ROUND} kills resumed: {dict(counts)}")


if __name__ == "__main__":
    main()
