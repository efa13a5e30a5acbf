"""Steps per second on the machine's default devices, beside its CPU, as a Markdown table."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from compare import steady_rate

CASES = {
    "PPO, Gymnasium's CartPole": ("CartPole-v1", 100_000, {}),
    "PPO, compiled CartPole, 4,096 copies": ("canter/CartPole-v1", 4_000_000, {"num_envs": 4_096}),
    "SAC, compiled Pendulum": ("canter/Pendulum-v1", 100_000, {"algorithm": "sac"}),
    "PPO, Breakout": ("ALE/Breakout-v5", 20_000, {}),
}


def rate(env: str, steps: int, settings: dict, variables: dict[str, str]) -> float:
    job = {"measure": "rate", "env": env, "steps": steps, "settings": settings}
    job |= {"seed": 0, "target": None, "episodes": 1, "kwargs": {}}
    script = Path(__file__).with_name("runners") / "run_canter.py"
    answer = subprocess.check_output(
        [sys.executable, script, json.dumps(job)], env=os.environ | variables
    )
    return steady_rate(json.loads(answer.splitlines()[-1])["marks"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiply every budget by this")
    scale = parser.parse_args().scale
    subprocess.run(
        [sys.executable, "-c", "import jax; print(jax.devices(), end='\\n\\n')"], check=True
    )
    print("| Steps/s | Default devices | CPU |\n|---|---|---|")
    for title, (env, steps, settings) in CASES.items():
        rates = (rate(env, int(steps * scale), settings, x) for x in ({}, {"JAX_PLATFORMS": "cpu"}))
        print(f"| {title} | " + " | ".join(f"{x:,.0f}" for x in rates) + " |", flush=True)


if __name__ == "__main__":
    main()
