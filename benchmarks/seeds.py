"""Time a whole trial of PPO on CartPole, like for like, against a peer that has every core too.

Everyone has the zoo's settings and 100,000 steps a seed, and each time is of whole processes.
SB3 gets one single-threaded process for each core, which trains its share of the seeds in turn and
evaluates nothing. Rejax trains all the seeds in one `vmap`, and evaluates each once at the end.
Those that compile run twice: with an empty compilation cache, and then with the filled one.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from compare import environment
from peers import peers_python
from rows import ZOO_CARTPOLE, Entry

ROWS = {"stepped": ("CartPole-v1", 8, 20), "compiled": ("canter/CartPole-v1", 32, 128)}
"""The environment, the seeds, and the episodes of each seed's evaluation."""

SB3 = """
import json, sys
sys.path.insert(0, sys.argv[1])
from run_sb3 import run
for job in json.loads(sys.argv[2]):
    run(job)
"""
REJAX = """
import json, math, sys
import jax, optax, rejax
settings, steps, seeds = json.loads(sys.argv[1])
del settings["algorithm"], settings["decays"]
updates = math.ceil(steps / settings["num_envs"] / settings["num_steps"]) * settings["num_epochs"]
updates *= settings["num_minibatches"]
rate = optax.linear_schedule(settings.pop("learning_rate"), 0, updates)
ppo = rejax.PPO.create(
    env="CartPole-v1", total_timesteps=steps, eval_freq=steps, skip_initial_evaluation=True,
    learning_rate=rate, **settings,
)
keys = jax.random.split(jax.random.PRNGKey(0), seeds)
jax.block_until_ready(jax.jit(jax.vmap(ppo.train))(keys))
"""


def timed(commands: list[list], entry: Entry, threads: int | None, cache: Path) -> float:
    """Run the commands side by side, and return the seconds until the last has ended."""
    variables, began = environment(entry, threads, cache), time.perf_counter()
    processes = [subprocess.Popen(x, env=variables, stdout=sys.stderr) for x in commands]
    if any([process.wait() for process in processes]):  # noqa: C419
        sys.exit(f"{entry.library} failed.")
    return time.perf_counter() - began


def canter(row: str, steps: int, scratch: Path) -> float:
    (env, seeds, episodes), settings = ROWS[row], ZOO_CARTPOLE.canter()
    spec = {"env": {"id": env, "num_envs": settings.pop("num_envs")}, "steps": steps, **settings}
    spec["evaluation"] = {"episodes": episodes, "every_steps": 2**40}
    (file := scratch / "spec.json").write_text(json.dumps(spec | {"seeds": seeds}))
    out = tempfile.mkdtemp(dir=scratch)
    command = [sys.executable, "-m", "canter", "train", file, "--out", out]
    return timed([command], Entry("Canter", {}), None, scratch / "canter")


def sb3(row: str, steps: int, scratch: Path) -> float:
    (env, seeds, _), cores = ROWS[row], os.cpu_count() or 1
    job = {"library": "SB3", "settings": ZOO_CARTPOLE.sb3(), "env": env, "steps": steps}
    job |= {"measure": "process", "kwargs": {}, "go_on": False}
    jobs = [job | {"threads": 1, "seed": seed} for seed in range(seeds)]
    start = [peers_python(), "-c", SB3, Path(__file__).with_name("runners")]
    commands = [[*start, json.dumps(jobs[core::cores])] for core in range(min(cores, seeds))]
    return timed(commands, Entry("SB3", {}), 1, scratch)


def rejax(row: str, steps: int, scratch: Path) -> float:
    command = [peers_python(), "-c", REJAX, json.dumps([ZOO_CARTPOLE.rejax(), steps, ROWS[row][1]])]
    return timed([command], Entry("Rejax", {}, "warm"), None, scratch / "rejax")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("row", choices=ROWS, help="8 seeds against SB3, or 32 against Rejax")
    parser.add_argument("--steps", type=int, default=100_000, help="of each seed")
    args = parser.parse_args()
    peers_python()
    with tempfile.TemporaryDirectory() as scratch:
        for library in (canter, sb3 if args.row == "stepped" else rejax):
            for cache in ("no",) if library is sb3 else ("empty", "filled"):
                seconds = library(args.row, args.steps, Path(scratch))
                print(f"{library.__name__}, {cache} cache: {seconds:.1f} s", flush=True)


if __name__ == "__main__":
    main()
