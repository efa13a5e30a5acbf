"""Compare settings by what it takes them to reach a score, on the tasks that defaults are tuned on.

    python benchmarks/defaults.py "{}" "{epochs: 4}" "{name: sac}" [--seeds 3] [--tasks A* B*]

Each argument is an `algorithm` section, which may hold `num_envs` too. A cell is the median over
seeds of thousands of steps, then of seconds of CPU. A miss counts at the limit, and is marked.
"""

import argparse
import fnmatch
import os
import statistics
import tempfile
import time
from pathlib import Path

from ruamel.yaml import YAML

import canter

TASKS = {
    "CartPole-v1": (475, 100_000),
    "Acrobot-v1": (-90, 200_000),
    "Pendulum-v1": (-200, 200_000),
    "LunarLander-v3": (200, 500_000),
    "LunarLanderContinuous-v3": (200, 500_000),
    "Hopper-v5": (1_000, 300_000),
    "InvertedPendulum-v5": (950, 100_000),
    "InvertedDoublePendulum-v5": (9_000, 200_000),
    "Reacher-v5": (-7, 300_000),
    "FrozenLake-v1": (0.6, 200_000),
    "problems.py:door_key": (0.9, 200_000),
}
"""The score, and the most steps. None of `feature_rows.UNSEEN` may be among them."""


def reach(env: str, settings: dict, seed: int) -> tuple[int, float, bool]:
    (target, steps), marks, algorithm = TASKS[env], [], dict(settings)
    with tempfile.TemporaryDirectory() as folder:
        result = canter.train(
            str(Path(__file__).parent / env) if ".py:" in env else env,
            num_envs=algorithm.pop("num_envs", None),
            algorithm=algorithm,
            seed=seed,
            steps=steps,
            schedule_steps=1_000_000,
            stop_at=target,
            evaluation={"episodes": 20},
            workers=0,
            out=f"{folder}/run",
            callbacks=[lambda _: marks.append(time.process_time())],
            progress=False,
        ).result
    return result.env_steps, marks[-1] - marks[0], result.stopped_by != "stop_at"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("settings", nargs="+")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--tasks", nargs="+", default=["*"])
    options = parser.parse_args()
    os.environ["PJRT_NPROC"] = "1"
    tasks = [x for x in TASKS if any(fnmatch.fnmatch(x, pattern) for pattern in options.tasks)]
    print("| Settings |", *(f"{x} |" for x in tasks), "Geometric mean |")
    print("|---" * (len(tasks) + 2) + "|")
    for text in options.settings:
        settings, cells, everything = YAML(typ="safe").load(text), [], []
        for env in tasks:
            runs = [reach(env, settings, seed) for seed in range(options.seeds)]
            cells.append(cell(runs, statistics.median))
            everything += runs
        cells.append(cell(everything, statistics.geometric_mean))
        print(f"| `{text}` |", *(f"{x} |" for x in cells), flush=True)


def cell(runs: list[tuple[int, float, bool]], middle) -> str:
    steps, seconds, misses = zip(*runs, strict=True)
    return f"{middle(steps) / 1e3:.0f}k, {middle(seconds):.1f} s{' ✗' * sum(misses)}"


if __name__ == "__main__":
    main()
