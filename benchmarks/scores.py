"""Train on each task over several seeds, and print the scores as Markdown tables.

    python benchmarks/scores.py [PATTERN...] [--seeds 3] [--jobs 2] [--out FOLDER]

A score is the mean return of the policy that `canter.load` gives, on new episodes. A pattern is
matched against "TABLE SOURCE ALGORITHM". Runs that `--out` holds already aren't trained again.
"""

import argparse
import fnmatch
import multiprocessing
import os
import re
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import canter

ROOT = Path(__file__).resolve().parent.parent


class Task(NamedTuple):
    source: str
    """An id, which is trained with the defaults, or a spec's file."""
    algorithm: str | None
    goal: float | None
    steps: int | None = None
    episodes: int = 100

    def command(self) -> str:
        options = {"--algo": self.algorithm, "--steps": self.steps}
        return " ".join([self.source, *(f"{key} {x}" for key, x in options.items() if x)])


def hybrid(name: str, goal: float, steps: int) -> list[Task]:
    algorithms = "ppo", "sac", "mpdqn", "pdqn", "ddpg"
    return [Task(f"canter/{name}-v0", x, goal, steps, 1_000) for x in algorithms]


TABLES = {
    "ppo": [
        Task("CartPole-v1", "ppo", 475),
        Task("Acrobot-v1", "ppo", -85),
        Task("Pendulum-v1", "ppo", -170),
        Task("LunarLander-v3", "ppo", 250),
        Task("LunarLanderContinuous-v3", "ppo", 250),
        Task("canter/Moving-v0", "ppo", 1.8, episodes=1_000),
        Task("Hopper-v5", "ppo", 2_400),
        Task("HalfCheetah-v5", "ppo", 3_000),
    ],
    "discrete": [
        *(Task("CartPole-v1", x, 475, 200_000) for x in ("a2c", "reinforce", "sarsa", "pqn")),
        *(Task("CartPole-v1", x, 475, 40_000) for x in ("dqn", "ddpg", "crossq")),
        *(Task("CartPole-v1", x, 475, 120_000) for x in ("sac", "td3")),
        Task("MountainCar-v0", "dqn", -110, 150_000),
        Task("specs/dqn-lunarlander.yaml", None, 250),
        Task("specs/pqn-minatar.yaml", None, 15),
    ],
    "continuous": [
        *(Task("Pendulum-v1", x, -170, 20_000) for x in ("sac", "tqc", "td3", "ddpg")),
        Task("Pendulum-v1", "droq", -170, 4_000),
        Task("Pendulum-v1", "crossq", -170, 60_000),
        *(Task("Pendulum-v1", x, -170) for x in ("a2c", "reinforce")),
        Task("specs/sac-mountaincar.yaml", None, 90),
        Task("specs/sac-lunarlander.yaml", None, 250),
        Task("specs/sac-halfcheetah.yaml", None, 5_000, episodes=10),
    ],
    "hybrid": [
        Task("canter/Moving-v0", "mpdqn", 1.8, episodes=1_000),
        Task("canter/Platform-v0", "mpdqn", 0.987, 200_000, 1_000),
        Task("canter/HardMove-v0", "ppo", 1.9, episodes=1_000),
        Task("specs/ppo-sliding.yaml", None, 1.8, episodes=1_000),
    ],
    "comparison": [
        *hybrid("Moving", 1.8, 600_000),
        *hybrid("Sliding", 1.8, 600_000),
        *hybrid("HardMove", 1.9, 300_000),
        *hybrid("Platform", 0.987, 200_000),
    ],
    "agents": [
        Task("mpe/simple_spread-v4", "mappo", -14, 500_000),
        Task("mpe/simple_spread-v4", "qmix", -18, 150_000),
        Task("mpe/simple_spread-v4", "maddpg", -18),
        Task("mpe/simple_speaker_listener-v4", "mappo", -15, 300_000),
    ],
    "memory": [
        Task("specs/ppo-blind-cartpole.yaml", None, 475),
        Task("specs/dqn-blind-cartpole.yaml", None, 475),
        Task("benchmarks/blind.py:cartpole", "ppo", None, 200_000),
        Task("benchmarks/blind.py:cartpole", "dqn", None, 60_000),
    ],
}


PUBLISHED = {
    "CartPole-v1": "500",
    "Acrobot-v1": "-73.5",
    "MountainCar-v0": "-100.8",
    "Pendulum-v1": "-152 to -172",
    "mountaincar": "94.7",
    "LunarLander-v3": "242",
    "dqn-lunarlander": "266",
    "LunarLanderContinuous": "271",
    "sac-lunarlander": "271",
    "Hopper": "2,410",
    "HalfCheetah-v5": "5,819",
    "sac-halfcheetah": "9,535 at 1M steps",
    "Moving-v0 --algo ppo": "1.7",
    "Moving-v0 --algo mpdqn": "0.6 to 1.0",
    "Platform": "0.987",
    "HardMove": "1.98, scripted",
    "sliding": "1.94, scripted",
    "simple_spread": "-8.7, scripted",
    "speaker": "-7.9, scripted",
}
"""By a part of the command. docs/scores.md says whose each is."""


def score(task: Task, seed: int, out: Path) -> tuple[float, int]:
    settings = {"seed": seed, "workers": 0, "evaluation": {"episodes": task.episodes}}
    settings |= {"steps": task.steps} if task.steps else {}
    folder, began = out / re.sub(r"\W+", "-", f"{task.command()} {seed}"), time.process_time()
    run = canter.train(
        task.source, task.algorithm, out=folder, resume=True, progress=False, **settings
    )
    mean, seconds = run.result.evaluation.mean_return, time.process_time() - began
    print(f"{task.command()}, seed {seed}: {mean:.4g} ({seconds:.0f} s of CPU)", file=sys.stderr)
    return mean, run.result.env_steps


def line(task: Task, results: list[tuple[float, int]]) -> str:
    scores, steps = zip(*results, strict=True)
    each, goal = ", ".join(f"{x:,.4g}" for x in scores), f"{task.goal:,g}" if task.goal else ""
    median = statistics.median(scores)
    published = next((x for part, x in PUBLISHED.items() if part in task.command()), "")
    return (
        f"| `{task.command()}` | {max(steps):,} | {median:,.4g} | {each} | {goal} | {published} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("patterns", nargs="*", default=[""])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=2, help="runs at a time")
    parser.add_argument("--out", type=Path, help="where to keep the runs")
    options = parser.parse_args()
    out = options.out and options.out.absolute()
    os.chdir(ROOT)
    os.environ["PJRT_NPROC"] = "1"
    context = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(options.jobs, context) as pool,
    ):
        runs = {
            task: [
                pool.submit(score, task, seed, out or Path(scratch))
                for seed in range(options.seeds)
            ]
            for table, tasks in TABLES.items()
            for task in tasks
            if any(
                fnmatch.fnmatch(f"{table} {task.source} {task.algorithm}", f"*{x}*")
                for x in options.patterns
            )
        }
        print("| `canter train` | Steps | Median | Each seed | Goal | Published |")
        print("|---" * 6 + "|")
        for task, futures in runs.items():
            print(line(task, [future.result() for future in futures]), flush=True)


if __name__ == "__main__":
    main()
