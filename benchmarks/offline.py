"""Learn from recorded episodes and from sparse rewards, and print the scores as Markdown tables.

    python benchmarks/offline.py [TABLE...] [--seeds 3] [--out FOLDER]
    python benchmarks/offline.py --d3rlpy PYTHON

The tables are cloning, mixed, bits, fetch and sea. What `--out` holds already isn't made again.
The second form times IQL against d3rlpy's, given the Python of an environment that has it.
"""

import argparse
import contextlib
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from compare import steady_rate
from gymnasium.spaces import Box

import canter
from canter.recorded.minari_files import folder_of

HERE = Path(__file__).resolve().parent
SPECS = HERE.parent / "specs"
# Each task's id, the algorithm of its expert, and the return at which that stops.
TASKS = {
    "cartpole": ("canter/CartPole-v1", "ppo", 495),
    "pendulum": ("canter/Pendulum-v1", "sac", -165),
    "moving": ("canter/Moving-v0", "ppo", 1.82),
}
RANDOM_EPISODES = {"cartpole": 2_000, "pendulum": 90}
# d3rlpy's defaults.
LIKE_D3RLPY = canter.IQL(
    network={"hidden": [256, 256], "layer_norm": False},
    minibatch_size=256,
    learning_rate=3e-4,
    tau=0.005,
)


def train(label: str, *args, **settings) -> canter.Evaluation:
    began, folder = time.process_time(), re.sub(r"\W+", "-", label)
    run = canter.train(*args, out=folder, resume=True, progress=False, workers=0, **settings)
    mean, seconds = run.result.evaluation.mean_return, time.process_time() - began
    print(f"{label}: {mean:.4g} ({seconds:.0f} s of CPU)", file=sys.stderr)
    return run.result.evaluation


def prepare(task: str) -> tuple[float, float]:
    """Record a task's data sets, and return a random policy's return and the expert's."""
    env, algorithm, target = TASKS[task]
    expert = train(f"{task}-expert", env, algorithm, stop_at=target)
    # Until its warm-up is over, DDPG explores uniformly at random.
    random = train(f"{task}-random", env, "ddpg", steps=1, evaluation={"deterministic": False})
    wanted = [("expert", "expert", 300 if task == "moving" else 50)]
    if task in RANDOM_EPISODES:
        wanted += [("expert", "few", 10), ("random", "random", RANDOM_EPISODES[task])]
    for run, name, episodes in wanted:
        if not folder_of(f"{task}/{name}-v0").exists():
            canter.record(f"{task}-{run}", f"{task}/{name}-v0", episodes)
    return random.mean_return, expert.mean_return


def over_seeds(seeds: int, label: str, *args, **settings) -> list[canter.Evaluation]:
    return [train(f"{label} {seed}", *args, seed=seed, **settings) for seed in range(seeds)]


def cells(scores: list[float], form: str = ",.4g") -> str:
    return f"{statistics.median(scores):{form}} | " + ", ".join(f"{x:{form}}" for x in scores)


def cloning(seeds: int) -> Iterator[str]:
    yield "| Task | Algorithm | Random | Expert | Median | Each seed |\n" + "|---" * 6 + "|"
    for task, name in [*((task, "bc") for task in TASKS), ("moving", "iql")]:
        (low, high), settings = prepare(task), {"dataset": f"{task}/expert-v0", "steps": 10_000}
        found = over_seeds(seeds, f"{task} {name}", TASKS[task][0], name, **settings)
        shares = [(x.mean_return - low) / (high - low) for x in found]
        yield f"| {TASKS[task][0]} | `{name}` | {low:,.4g} | {high:,.4g} | {cells(shares, '.1%')} |"


def mixed(seeds: int) -> Iterator[str]:
    yield "| Task | Algorithm | Median | Each seed |\n" + "|---" * 4 + "|"
    algorithms = [{"name": name} for name in ("bc", "iql", "cql", "td3bc")]
    for task in RANDOM_EPISODES:
        prepare(task)
        for algorithm in [*algorithms, {"name": "td3bc", "q_weight": 25}]:
            label = ", ".join(f"{k}: {x}" for k, x in algorithm.items()).removeprefix("name: ")
            spec = SPECS / "offline" / f"{task}-mixed.yaml"
            found = over_seeds(seeds, f"{task} mixed {label}", spec, algorithm)
            yield f"| {TASKS[task][0]} | `{label}` | {cells([x.mean_return for x in found])} |"


def successes(seeds: int, spec: str, variants: dict[str, dict]) -> Iterator[str]:
    yield "| Spec | Change | Median success | Each seed |\n" + "|---" * 4 + "|"
    for label, changes in variants.items():
        found = over_seeds(seeds, f"{spec} {label}", SPECS / spec, **changes)
        yield f"| `specs/{spec}` | {label} | {cells([x.success_rate for x in found], '.0%')} |"


def bits(seeds: int) -> Iterator[str]:
    variants = {"": {}, "no hindsight": {"algorithm": {"hindsight": None}}}
    return successes(seeds, "dqn-bit-flipping.yaml", variants)


def fetch(seeds: int) -> Iterator[str]:
    return successes(seeds, "sac-fetch-reach.yaml", {"": {}})


def sea(seeds: int) -> Iterator[str]:
    variants = {"no distillation": {"algorithm": {"distillation": False}}}
    variants["size 20"] = {"kwargs": {"size": 20}, "steps": 200_000}
    return successes(seeds, "ppo-deep-sea.yaml", {"": {}} | variants)


def speed(python: str, repeats: int) -> Iterator[str]:
    """Time updates on random episodes of HalfCheetah's size."""
    shapes = {"observations": (1_001, 17), "actions": (1_000, 6), "rewards": (1_000,)}
    rng = np.random.default_rng(0)
    arrays = {key: np.float32(rng.uniform(-1, 1, (100, *x))) for key, x in shapes.items()}
    np.savez("episodes.npz", **arrays)
    flags = {"terminations": np.zeros(1_000), "truncations": np.arange(1_000) == 999}
    episodes = [{key: x[i] for key, x in arrays.items()} | flags for i in range(100)]
    dataset = canter.Dataset(episodes, Box(-1, 1, (17,)), Box(-1, 1, (6,)))

    def ours() -> list:
        marks = []
        callbacks = [lambda progress: marks.append((progress.updates, time.perf_counter()))]
        raw = {"normalize_observations": False, "normalize_rewards": False, "progress": False}
        canter.train(None, LIKE_D3RLPY, dataset=dataset, steps=1_600, callbacks=callbacks, **raw)
        return marks

    def theirs(threads: int) -> list:
        job = json.dumps({"file": "episodes.npz", "threads": threads, "updates": 400})
        command = [python, HERE / "runners" / "run_d3rlpy.py", job]
        return json.loads(subprocess.check_output(command).splitlines()[-1])["marks"]

    readings = [[steady_rate(x) for x in (ours(), theirs(1), theirs(2))] for _ in range(repeats)]
    yield "| IQL | Median updates/s | Each reading |\n" + "|---" * 3 + "|"
    labels = "Canter", "d3rlpy, one thread", "d3rlpy, two threads"
    for label, rates in zip(labels, zip(*readings, strict=True), strict=True):
        yield f"| {label} | {cells(rates, ',.0f')} |"


def main() -> None:
    tables = {table.__name__: table for table in (cloning, mixed, bits, fetch, sea)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", default=list(tables), metavar="TABLE")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--out", type=Path, help="where to keep the runs and the data sets")
    parser.add_argument("--d3rlpy", type=os.path.abspath, metavar="PYTHON")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        out = (options.out or Path(scratch)).absolute()
        out.mkdir(exist_ok=True)
        os.environ["MINARI_DATASETS_PATH"] = str(out / "datasets")
        with contextlib.chdir(out):
            if options.d3rlpy:
                print(*speed(options.d3rlpy, options.seeds), sep="\n")
                return
            os.environ["PJRT_NPROC"] = "1"
            for name in options.tables:
                print(*tables[name](options.seeds), sep="\n", end="\n\n", flush=True)


if __name__ == "__main__":
    main()
