"""Train on each task over several seeds, and print the scores as a Markdown table.

    python benchmarks/scores.py [PATTERN...] [--seeds 3] [--jobs 2]

A score is the mean return of the policy that `canter.load` gives, on new episodes.
"""

import argparse
import fnmatch
import multiprocessing
import statistics
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import canter

SPECS = Path(__file__).parent.parent / "specs"


class Task(NamedTuple):
    source: str
    """An id, which is trained with the defaults, or a file in `specs/`."""
    goal: float
    episodes: int = 100


TASKS = [
    Task("CartPole-v1", 475),
    Task("Acrobot-v1", -85),
    Task("Pendulum-v1", -170),
    Task("LunarLander-v3", 250),
    Task("LunarLanderContinuous-v3", 250),
    Task("canter/Moving-v0", 1.8, 1_000),
    Task("Hopper-v5", 2_400),
    Task("HalfCheetah-v5", 3_000),
]


def score(task: Task, seed: int) -> tuple[float, int]:
    source = SPECS / task.source if task.source.endswith(".yaml") else task.source
    with tempfile.TemporaryDirectory() as folder:
        settings = {"seed": seed, "workers": 0, "evaluation": {"episodes": task.episodes}}
        result = canter.train(source, "ppo", out=folder, progress=False, **settings).result
    print(f"{task.source}, seed {seed}: {result.evaluation.mean_return:.4g}", file=sys.stderr)
    return result.evaluation.mean_return, result.env_steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("patterns", nargs="*", default=["*"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=2, help="runs at a time")
    options = parser.parse_args()
    tasks = [x for x in TASKS if any(fnmatch.fnmatch(x.source, p) for p in options.patterns)]
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        runs = {x: [pool.submit(score, x, seed) for seed in range(options.seeds)] for x in tasks}
        print("| Task | Steps | Median | Each seed | Goal |\n|---|---|---|---|---|")
        for task, futures in runs.items():
            scores, steps = zip(*(future.result() for future in futures), strict=True)
            each = ", ".join(f"{score:,.4g}" for score in scores)
            median = f"{statistics.median(scores):,.4g}"
            print(f"| {task.source} | {max(steps):,} | {median} | {each} | {task.goal:,g} |")


if __name__ == "__main__":
    main()
